import torch

from mlpt.config import ObjectivesConfig
from mlpt.data.batching.batch import BatchReader, Needs, View
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import Kind
from tests.model.padded import unpack
from tests.toy import random_table, toy_planner, toy_store


def batches(store, needs, steps, *settings):
    planner, reader = (
        toy_planner(store, *settings),
        BatchReader(store, store.vocabulary, ObjectivesConfig(), torch.device("cpu")),
    )
    cursors = planner.first_cursors()
    for step in range(1, steps + 1):
        plan, cursors = planner.plan(step, needs.kinds, cursors)
        yield reader.read(plan, *share_out(plan, 0, 1, 10**6), needs)


def test_a_pair_is_laid_out_for_teacher_forcing_with_the_language_on_the_decoder_only(tmp_path):
    table = random_table("en de fr", 20)
    store = toy_store(tmp_path, table)
    vocabulary, (batch,) = (
        store.vocabulary,
        batches(store, Needs.of(View.SOURCE, decoded=True) | Needs.of(View.TARGET), 1, "train.batch_tokens=1000"),
    )
    examples = batch.parts[Kind.PAIRS].examples
    sources, targets = (
        [table.rows[row][column] for row, column in zip(examples.rows, batch.languages(view), strict=True)]
        for view in (View.SOURCE, View.TARGET)
    )
    tags = [vocabulary.tag(table.languages[column]) for column in batch.languages(View.TARGET)]
    assert len(set(tags)) == 3
    assert unpack(batch.views[View.SOURCE]) == [[vocabulary.bos, *ids, vocabulary.eos] for ids in sources]
    assert unpack(batch.views[View.TARGET]) == [[vocabulary.bos, *ids, vocabulary.eos] for ids in targets]
    assert unpack(batch.forced[View.SOURCE].inputs) == [[tag, *ids] for tag, ids in zip(tags, targets, strict=True)]
    assert batch.forced[View.SOURCE].targets.tolist() == [index for ids in targets for index in [*ids, vocabulary.eos]]
    assert examples.tokens.sum() == len(batch.views[View.SOURCE].ids) + len(batch.forced[View.SOURCE].targets)


def test_a_sentence_is_masked_afresh_each_time_it_is_read(tmp_path):
    store = toy_store(tmp_path, random_table("en", 1, lengths=(60, 60)))
    read = batches(store, Needs.of(View.MASKED), 5, "train.batch_tokens=250")
    shown = [tuple(ids) for batch in read for ids in unpack(batch.views[View.MASKED])]
    assert len(set(shown)) == len(shown) == 20
