from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.model.sequences import Sequences
from mlpt.objectives.denoising import DenoisingConfig, corrupt
from tests.model.padded import unpack
from tests.toy import random_sentences, toy_vocabulary

VOCABULARY = toy_vocabulary()


def corrupted(sentences, keys=None, **settings):
    text = Sequences.of([[VOCABULARY.bos, *ids, VOCABULARY.eos] for ids in sentences])
    keys = np.array(keys or range(len(sentences)), np.uint64)
    return unpack(corrupt(text, keys, DenoisingConfig(**settings), VOCABULARY))


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_a_sentence_keeps_its_ends_gains_only_single_masks_and_ignores_its_neighbours(lengths):
    sentences = random_sentences(lengths)
    for key, (ids, noised) in enumerate(zip(sentences, corrupted(sentences), strict=True)):
        assert (noised[0], noised[-1]) == (VOCABULARY.bos, VOCABULARY.eos)
        assert (Counter(noised[1:-1]) - Counter(ids)).keys() <= {VOCABULARY.mask}
        assert not any(one == other == VOCABULARY.mask for one, other in zip(noised, noised[1:]))  # noqa: B905, RUF007
        assert [noised] == corrupted([ids], [key])


def test_the_rate_is_the_share_of_hidden_pieces():
    noised = corrupted(random_sentences([20] * 2000), rate=0.35)
    shown = sum(len(ids) - 2 - ids.count(VOCABULARY.mask) for ids in noised)
    assert shown / 40_000 == pytest.approx(0.65, abs=0.015)


def test_words_move_whole_and_not_far():
    words = [f"{first}{vowel}na" for first in "klmst" for vowel in "aeiou"]
    (noised,) = corrupted(VOCABULARY.encode([" ".join(words)]), rate=0, shuffle_words=2)
    places = [words.index(word) for word in VOCABULARY.decode(noised).split()]
    assert sorted(places) == list(range(25))
    assert 0 < max(abs(place - old) for place, old in enumerate(places)) <= 2
