"""Texts that are longer than the model reads in one pass."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlpt.inference.embedding import embed_pieces
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.mask_filling import fill_masks
from mlpt.model.sequences import Sequences
from mlpt.model.stored import Model
from mlpt.text.windows import is_own, windows_of
from tests.toy import random_sentences, toy_transformer, toy_vocabulary


def toy_encoder(**changes) -> ModelEncoder:
    return ModelEncoder(Model(toy_transformer(**changes).eval().requires_grad_(False), toy_vocabulary()))


@given(st.lists(st.integers(0, 200), max_size=4), st.integers(1, 60))
def test_each_piece_is_answered_for_once_with_context_on_both_sides(lengths, limit):
    vocabulary, texts = toy_vocabulary(), random_sentences(lengths)
    windows, frame = windows_of(texts, limit, vocabulary.split), vocabulary.source_frame
    framed = np.array([index for window in windows for index in frame.around(window.ids, 0, 0)])
    assert framed[is_own(windows, frame)].tolist() == [index for ids in texts for index in ids]
    for place, ids in enumerate(texts):
        own, start = [window for window in windows if window.text == place], 0
        assert (len(own) == 1) == (len(ids) <= limit)
        for window in own:
            end = start + len(window.own)
            assert len(window.ids) <= limit and window.ids == ids[max(0, start - limit // 8) : end + limit // 8]
            start = end


def test_a_long_texts_vector_is_the_mean_of_each_piece_once_and_of_the_marks():
    encoder, (ids,) = toy_encoder(max_length=34), random_sentences([100])
    states = []
    for window in encoder.windows([ids]):
        (first, *inner, last) = encoder.states(Sequences.of([encoder.framed(window.ids)]))[-1].numpy()
        states += [first, *inner[window.before :][: len(window.own)], last]
    np.testing.assert_allclose(embed_pieces(encoder, [ids[:5], ids], [None])[0, 1], np.mean(states, 0), atol=1e-5)


def test_masks_are_filled_once_each_and_in_a_batch_as_alone():
    encoder, texts = toy_encoder(max_length=34), ["kana <mask>", "lori mino <mask> " * 30, "<mask> tena <mask>"]
    together = fill_masks(encoder, texts, 3)
    assert list(map(len, together)) == [1, 30, 2]
    for text, masks in zip(texts, together, strict=True):
        for found, alone in zip(masks, *fill_masks(encoder, [text], 3), strict=True):
            assert [each.piece for each in found] == [each.piece for each in alone] and len(found) == 3
