"""Denoising and back-translation: teacher forcing on monolingual text, from a source that is made from it."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mlpt.data.batching.streams import MONO, Streams
from mlpt.inference.translation.translator import Translator
from mlpt.objectives.backtranslation import unpaired
from tests.model.padded import Padded, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients, random_table, toy_store

UNPAIRED = unpaired(zero_shot=False)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    tables = random_table("de", 300), random_table("sw", 300), random_table("en de", 300)
    return toy_store(tmp_path_factory.mktemp("data"), *tables, random_table("en sw", 300, one_way=True))


def originals(bench, batch, kind):
    sentences = bench.sentences(kind, -1)
    return [sentences[index][1:-1] for index in batch.parts[kind].indexes]


@pytest.mark.parametrize(("name", "kind"), [("denoising", MONO), ("backtranslation", UNPAIRED)])
def test_the_decoder_learns_the_original_in_its_own_language(store, name, kind):
    bench, vocabulary = Bench(store, kinds=[kind], tokens=200), store.vocabulary
    update, gradients = bench.run({name: 1})
    (batch,) = update.batches
    texts, languages = originals(bench, batch, kind), batch.parts[kind].examples.languages[:, -1]
    prefixes = [[vocabulary.piece_count + code, *ids] for code, ids in zip(languages, texts, strict=True)]
    logits = Padded(bench.model).translation_logits(unpack(batch.views[bench.objectives[name].source]), prefixes)
    wanted = torch.tensor([index for ids in texts for index in [*ids, vocabulary.eos]])
    loss = F.cross_entropy(logits, wanted, label_smoothing=0.1)
    torch.testing.assert_close(update.losses[name], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))


def test_only_unpaired_text_with_a_way_back_is_back_translated_and_into_its_partner(store):
    bench, vocabulary = Bench(store, kinds=[UNPAIRED], tokens=200), store.vocabulary
    (batch,) = bench.update({"backtranslation": 1}).batches
    assert set(bench.plan[UNPAIRED].shards) == {0}
    texts = originals(bench, batch, UNPAIRED)
    english = Translator(bench.teacher, beam=1).translate_ids(texts, [vocabulary.tag("en")] * len(texts))
    sources = [ids[1:-1] for ids in unpack(batch.views[bench.objectives["backtranslation"].source])]
    assert sources == [whole[: 3 * len(text) // 2 + 5] for whole, text in zip(english, texts, strict=True)]


def test_zero_shot_back_translation_serves_just_the_directions_without_pairs(tmp_path):
    store = toy_store(tmp_path, random_table("en de", 20), random_table("en sw", 20), random_table("sw", 20))

    def directions(zero_shot):
        streams = Streams(store, "train", unpaired(zero_shot), store.vocabulary)
        examples, _ = streams.examples(np.arange(len(streams)), *np.zeros((2, len(streams)), int), 512)
        named = np.array(store.vocabulary.languages)[examples.languages].tolist()
        stored = [
            store.shards[at].languages[cell] for at, cell in zip(examples.shards, examples.cells[:, 1], strict=True)
        ]
        assert stored == [target for _, target in named]
        return sorted(map("-".join, named))

    assert directions(False) == ["en-sw"]
    assert directions(True) == ["de-sw", "de-sw", "en-sw", "sw-de"]


def test_a_source_for_an_untrained_direction_is_written_from_the_side_that_was_trained_into_it(tmp_path):
    store, kind = toy_store(tmp_path, random_table("en de", 50), random_table("fr en", 50)), unpaired(zero_shot=True)
    bench = Bench(store, kinds=[kind], tokens=200, objectives={"backtranslation": {"zero_shot": True}})
    (batch,) = bench.update({"backtranslation": 1}).batches
    examples, tags = batch.parts[kind].examples, store.vocabulary.tag_ids
    rows = zip(examples.shards, examples.rows, strict=True)
    english = [store.cell(shard, 2 * row + shard).tolist() for shard, row in rows]
    limits = [3 * len(text) // 2 + 5 for text in english]
    expected = Translator(bench.teacher, beam=1).translate_ids(english, tags[examples.languages[:, 0]].tolist(), limits)
    assert {*examples.shards} == {0, 1}
    assert [ids[1:-1] for ids in unpack(batch.views[bench.objectives["backtranslation"].source])] == expected
