from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.text.normalize import normalize
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.growth import grow_vocabulary
from mlpt.text.vocabulary.pieces import count_pieces
from tests.text.helpers import ACCENTED, GREEK, KINDS, LATIN, learned, made_up

pytestmark = pytest.mark.parametrize("kind", KINDS)


@cache
def _grown(kind: str) -> Vocabulary:
    return grow_vocabulary(learned(kind), {"cs": made_up(ACCENTED, 500), "el": made_up(GREEK, 500)})


@pytest.mark.parametrize("letters", [ACCENTED, GREEK])
def test_unseen_text_of_a_new_language_takes_far_fewer_pieces(kind, letters):
    parent, grown, text = learned(kind), _grown(kind), made_up(letters, 100, seed=1)
    assert grown.is_extension_of(parent) and not parent.is_extension_of(grown)
    assert count_pieces(grown, text).sum() < count_pieces(parent, text).sum() / 3


@given(st.text("klmnprstaeioučřšvzáěyβγαε .,▁€", max_size=60))
def test_text_survives_and_keeps_its_tokens_where_no_new_piece_applies(kind, text):
    parent, grown = learned(kind), _grown(kind)
    assert grown.decode(grown.encode([text])[0]) == normalize(text)
    for before, after in zip(parent.encode(text.split()), grown.encode(text.split()), strict=True):
        assert after == before or max(after) >= parent.piece_count


def test_a_language_that_is_written_well_adds_nothing(kind):
    parent = learned(kind)
    assert grow_vocabulary(parent, {"en": made_up(LATIN, 2000, 1), "en-Latn": made_up(LATIN, 2000, 2)}) is parent


def test_a_known_language_gets_pieces_if_it_is_spelled_in_bytes(kind):
    parent = learned(kind).with_languages(["el"])
    assert grow_vocabulary(parent, {"el": made_up(GREEK, 100)}).piece_count > parent.piece_count


def test_more_text_gets_more_pieces_and_the_same_text_the_same(kind):
    few, many, again = (grow_vocabulary(learned(kind), {"el": made_up(GREEK, count)}) for count in (30, 1000, 1000))
    assert learned(kind).piece_count < few.piece_count < many.piece_count
    assert many.proto == again.proto


def test_without_byte_fallback_a_character_seen_once_gets_a_piece(kind):
    parent, text = learned(kind, byte_fallback=False), [*made_up(LATIN, 100), "kᚠ 😀"]
    grown = grow_vocabulary(parent, {"en": text})
    assert grown.pieces[parent.piece_count :] == ["ᚠ", "😀"]
    assert [grown.decode(ids) for ids in grown.encode(text)] == text


def test_runs_of_one_letter_and_text_without_spaces(kind):
    text = ["ααααααααααααααααααααααααααααααααααααααααα", "ααα αα", "\0▁"] * 20
    text += [sentence.replace(" ", "") for sentence in made_up(GREEK, 50)]
    grown = grow_vocabulary(learned(kind), {"el": text})
    assert [grown.decode(ids) for ids in grown.encode(text)] == text
    assert len(grown.encode(text)[0]) < 10
