import pytest

from mlpt.text.vocabulary.trimming import trim_vocabulary
from tests.text.helpers import GREEK, KINDS, LATIN, cut, learned, made_up

pytestmark = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.parametrize("byte_fallback", [True, False])
@pytest.mark.parametrize("sentences", [1, 300])
def test_the_text_keeps_its_pieces_and_other_text_survives(kind, byte_fallback, sentences):
    whole, own, other = learned(kind, True, byte_fallback), made_up(GREEK, sentences), made_up(LATIN, 20)
    trimmed = trim_vocabulary(whole, own)
    assert cut(trimmed, own) == cut(whole, own)
    assert not any(len(piece) > 1 and set(piece) & set("".join(LATIN)) for piece in _learned_pieces(trimmed))
    assert [trimmed.decode(ids) for ids in trimmed.encode(other)] == other
    assert [trimmed.pieces[index] for index in (trimmed.bos, trimmed.eos, trimmed.mask)] == ["<s>", "</s>", "<mask>"]


def test_a_piece_that_looks_like_the_language_is_spared(kind):
    whole = learned(kind, with_greek=True)
    word = max((piece for piece in _learned_pieces(whole) if piece[-1] in GREEK[1] and piece[0] == "▁"), key=len)[1:]
    # The text holds each part of the word, but never the word.
    text = [f"{word[:-1]} {word[1:]}", *made_up(LATIN, 3)]
    assert cut(trim_vocabulary(whole, text), [word]) == [[f"▁{word}"]]


def _learned_pieces(vocabulary):
    return [vocabulary.pieces[index] for index in vocabulary.text_ids if not vocabulary.is_byte[index]]
