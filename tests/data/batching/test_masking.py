import numpy as np
import pytest

from mlpt.data.batching.masking import mask, mask_counts
from mlpt.data.batching.shuffle import mix
from mlpt.model.sequences import Sequences, positions_in
from tests.toy import random_sentences, toy_vocabulary

VOCABULARY = toy_vocabulary()


def framed(lengths):
    return [[VOCABULARY.bos, *ids, VOCABULARY.eos] for ids in random_sentences(lengths)]


def keys_of(count):
    return mix(np.arange(count), 0)


@pytest.mark.parametrize("length", [1, 3, 50])
@pytest.mark.parametrize("rate", [0.15, 0.4, 1])
def test_the_rate_holds_at_every_length_and_place(length, rate):
    count = 30_000 // length**0.5
    sequences, keys = Sequences.of(framed([length]) * int(count)), keys_of(int(count))
    masked = mask(sequences, keys, rate, VOCABULARY)
    by_place = np.bincount(positions_in(sequences.lengths)[masked.positions], minlength=length + 2) / count
    assert by_place[1:-1].mean() == pytest.approx(rate, abs=0.006)
    assert by_place[1:-1].tolist() == pytest.approx([rate] * length, abs=0.03)
    assert by_place[0] == by_place[-1] == 0
    assert len(masked.positions) == mask_counts(sequences.lengths - 2, keys, rate).sum()


def test_chosen_pieces_are_masked_replaced_or_kept_at_80_10_10():
    sequences = Sequences.of(framed([100] * 2000))
    original = sequences.ids.copy()
    masked = mask(sequences, keys_of(2000), 0.15, VOCABULARY)
    shown = masked.sequences.ids[masked.positions]
    hidden, kept = shown == VOCABULARY.mask, shown == masked.targets
    assert [hidden.mean(), (~hidden & ~kept).mean(), kept.mean()] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    assert set(shown[~hidden & ~kept]) == set(VOCABULARY.text_ids)
    assert np.array_equal(masked.targets, original[masked.positions])
    assert np.array_equal(np.delete(masked.sequences.ids, masked.positions), np.delete(original, masked.positions))
    assert np.array_equal(sequences.ids, original)


def test_a_mask_does_not_depend_on_the_rest_of_the_batch():
    sentences, keys = framed([30, 1, 55, 8, 21]), keys_of(5)
    together = mask(Sequences.of(sentences), keys, 0.3, VOCABULARY)
    alone = [mask(Sequences.of([ids]), keys[[row]], 0.3, VOCABULARY) for row, ids in enumerate(sentences)]
    assert np.array_equal(together.sequences.ids, np.concatenate([each.sequences.ids for each in alone]))
    assert np.array_equal(together.targets, np.concatenate([each.targets for each in alone]))
