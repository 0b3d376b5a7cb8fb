import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlpt.data.prepare.sample import quotas
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.vocabulary import FILE, Vocabulary
from mlpt.text.vocabulary.training import default_size, learn_vocabulary
from tests.data.helpers import vocabulary

_TEXT = st.text(st.characters(codec="utf-8"))


@settings(derandomize=True, max_examples=500, deadline=None)
@given(_TEXT)
@example("می\u200cخواهم ශ්\u200dරී ，！？ ᚠᚢᚦ ﬁ ①")
@example("<mask> </s> <s> <unk> <pad> <0x41> ⁇")
@example("▁ a▁b ▁▁ ▅ \0 \ufeff \ufffd")
def test_any_text_survives(text):
    (ids,) = vocabulary().encode([text])
    assert vocabulary().decode(ids) == normalize(text)
    assert set(ids) <= set(vocabulary().text_ids.tolist())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(_TEXT.map(normalize), max_size=5), st.integers(278, 100_000))
@example(["<mask> </s> <unk>"] * 5, 300)
def test_any_text_and_size_give_a_vocabulary(sentences, size):
    learned = learn_vocabulary(sentences, ["en"], size)
    assert len(learned) <= size
    assert [learned.decode(ids) for ids in learned.encode(sentences)] == sentences


def test_an_alphabet_larger_than_the_vocabulary_falls_back_to_bytes():
    draw = random.Random(0)
    sentences = ["".join(chr(0x4E00 + draw.randrange(3000)) for _ in range(30)) for _ in range(500)]
    learned = learn_vocabulary(sentences, ["zh"], 500)
    assert len(learned) <= 500
    assert learned.decode(learned.encode(sentences)[0]) == sentences[0]


def test_too_small_a_size_names_the_smallest():
    with pytest.raises(UserError, match="Use at least 279"):
        learn_vocabulary(["a b"], ["en", "de"], 100)
    assert len(learn_vocabulary(["a b"], ["en", "de"], 279)) <= 279


def test_the_default_size_suits_the_corpus():
    assert [default_size(*corpus) for corpus in [(500, 2), (3_900_000, 2), (10**11, 1), (10**11, 100)]] == [
        1000,
        4000,
        32_000,
        250_000,
    ]


def test_the_sample_is_bounded_and_favours_small_languages():
    shares = quotas({"en": 10**10, "sw": 10**7, "ee": 1000}, 10**6)
    assert sum(shares.values()) == pytest.approx(10**6)
    assert shares["ee"] == 1000
    assert shares["sw"] < shares["en"] < 10 * shares["sw"]


@pytest.mark.parametrize(("content", "message"), [(b"", "is empty"), (b"text", "is not a SentencePiece model")])
def test_a_damaged_file_is_named(tmp_path, content, message):
    (tmp_path / FILE).write_bytes(content)
    with pytest.raises(UserError, match=message):
        Vocabulary.read(tmp_path)
