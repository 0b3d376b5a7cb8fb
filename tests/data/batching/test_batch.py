import torch

from mlpt.data.batching.batch import SOURCE, TARGET, BatchReader, Needs
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import PAIRS
from tests.data.batching.planners import MASKED, toy_planner
from tests.model.padded import unpack
from tests.toy import random_table, toy_store


def batches(store, needs, steps, *settings):
    planner, reader = (
        toy_planner(store, *settings),
        BatchReader(store, store.vocabulary, torch.device("cpu")),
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
        batches(store, Needs.of(SOURCE, decoded=True) | Needs.of(TARGET), 1, "train.batch_tokens=1000"),
    )
    examples = batch.parts[PAIRS].examples
    sources, targets = (
        [table.rows[row][column] for row, column in zip(examples.rows, batch.languages(view), strict=True)]
        for view in (SOURCE, TARGET)
    )
    tags = [vocabulary.tag(table.languages[column]) for column in batch.languages(TARGET)]
    assert len(set(tags)) == 3
    assert unpack(batch.views[SOURCE]) == [[vocabulary.bos, *ids, vocabulary.eos] for ids in sources]
    assert unpack(batch.views[TARGET]) == [[vocabulary.bos, *ids, vocabulary.eos] for ids in targets]
    assert unpack(batch.forced[SOURCE].inputs) == [[tag, *ids] for tag, ids in zip(tags, targets, strict=True)]
    assert batch.forced[SOURCE].targets.tolist() == [index for ids in targets for index in [*ids, vocabulary.eos]]
    assert examples.tokens.sum() == len(batch.views[SOURCE].ids) + len(batch.forced[SOURCE].targets)


def test_a_sentence_is_masked_afresh_each_time_it_is_read(tmp_path):
    store = toy_store(tmp_path, random_table("en", 1, lengths=(60, 60)))
    read = batches(store, Needs.of(MASKED), 5, "train.batch_tokens=250")
    shown = [tuple(ids) for batch in read for ids in unpack(batch.views[MASKED])]
    assert len(set(shown)) == len(shown) == 20
