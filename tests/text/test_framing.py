import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceTrainer

from mlpt.support.errors import UserError
from mlpt.text.framing import Framing
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.growth import grow_vocabulary
from mlpt.text.vocabulary.trimming import trim_vocabulary
from tests.text.framings import FRAMINGS, Letters
from tests.text.helpers import GREEK, LATIN, learned, made_up

LETTERS = Letters().with_tags(["en", "de"])


@pytest.mark.parametrize(
    ("name", "source", "target", "most_pieces"),
    [
        ("mlpt", "<s>ka</s>", "Dka</s>", 510),
        ("nllb", "Eka</s>", "</s>Dka</s>", 509),
        ("mbart-25", "ka</s>E", "Dka</s>", 510),
        ("marian", "ka</s>", "<pad>ka</s>", 510),
        ("marian-many", "Dka</s>", "<pad>ka</s>", 510),
        ("t5", "tEoD.ka</s>", "<pad>ka</s>", 506),
    ],
)
def test_each_family_is_a_value(name, source, target, most_pieces):
    tokenizer = LETTERS.with_framing(FRAMINGS[name])
    given = *tokenizer.encode(["ka"]), tokenizer.tag("en"), tokenizer.tag("de")
    frames = tokenizer.source_frame, tokenizer.target_frame
    assert [tokenizer.decode(frame.around(*given)) for frame in frames] == [source, target]
    assert tokenizer.most_pieces(512) == most_pieces


@pytest.mark.parametrize(("name", "joined"), [("mlpt", "ka</s><s>mi"), ("t5", "ka</s>mi")])
def test_a_pair_has_marks_only_between_its_sides(name, joined):
    tokenizer = LETTERS.with_framing(FRAMINGS[name])
    assert [tokenizer.decode(tokenizer.encode_joined(texts)) for texts in (["ka", "mi"], ["ka"])] == [joined, "ka"]


@given(st.sampled_from(sorted(FRAMINGS)), st.lists(st.lists(st.integers(0, 13), max_size=4), min_size=1, max_size=5))
def test_a_packed_batch_is_framed_as_its_texts_are(name, texts):
    tokenizer, tags = LETTERS.with_framing(FRAMINGS[name]), 100 + np.arange(2 * len(texts)).reshape(2, -1)
    flat = [index for ids in texts for index in ids]
    for frame in (tokenizer.source_frame, tokenizer.target_frame):
        apart = list(map(frame.around, texts, *tags))
        ids, lengths = frame.around_packed(np.array(flat, np.uint16), np.array(list(map(len, texts))), *tags)
        assert [part.tolist() for part in np.split(ids, lengths.cumsum()[:-1])] == apart
        assert ids[frame.is_text(lengths)].tolist() == flat


def test_a_mark_that_is_no_piece_is_named():
    with pytest.raises(UserError, match=r"\[CLS\]"):
        LETTERS.with_framing(Framing(before_source=("[CLS]",))).most_pieces(512)


def test_a_sentencepiece_model_may_spell_its_marks_otherwise():
    proto, marks = io.BytesIO(), {"bos_piece": "[CLS]", "bos_id": 2, "eos_piece": "[SEP]", "eos_id": 1}
    sentences = iter(made_up(LATIN, 50))
    SentencePieceTrainer.train(sentence_iterator=sentences, model_writer=proto, vocab_size=30, minloglevel=2, **marks)
    assert Vocabulary(proto.getvalue()).source_frame.around([7], 0, 0) == [2, 7, 1]


def test_growing_and_trimming_keep_the_framing_and_its_pieces():
    whole = learned("bpe", with_greek=True)
    word = max((piece for piece in whole.pieces if piece[-1] in GREEK[1]), key=len)
    trimmed = trim_vocabulary(whole.with_framing(Framing(before_source=(word,))), made_up(LATIN, 200))
    grown = grow_vocabulary(trimmed, {"ru": made_up(("бвгджз", "аеиоу"), 200)})
    assert len(trimmed) < len(whole) and len(grown) > len(trimmed) and trimmed.id_of(word) != whole.id_of(word)
    assert [each.pieces[each.source_frame.before[0]] for each in (trimmed, grown)] == [word, word]
