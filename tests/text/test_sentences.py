import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.text.normalize import normalize
from mlpt.text.sentences import sentence_gap, split_sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Prof. Lee met J. R. Okoye in the U.S. at 3.30 p.m. on Friday.", "Why?", "See example.com now!"]),
        ("en", ["1. Open the box.", "2. Close it."]),
        ("de", ["Am 3. Oktober kam z. B. der 2. Sieger.", "Gut."]),
        ("qaa", ["Dr. Kana lori.", "Mino."]),
        (None, ["Mrs. Lee came.", "She left."]),
        ("zh-Hant", ["你好。", "今天很好！"]),
        ("hi", ["यह घर है।", "वह जाता है।"]),
        ("am", ["ሰላም ነው።", "ደህና ነኝ፡፡", "አዎ"]),
        ("ar", ["كيف حالك؟", "أنا بخير."]),
        ("el", ["Τι κάνεις;", "Καλά."]),
        ("hy", ["Բարեւ։", "Լավ եմ։"]),
        ("th", ["วันนี้อากาศดี" * 8 + " " + "วันนี้อากาศดี" * 8, "สวัสดีครับ วันนี้อากาศดี"]),
    ],
)
def test_paragraphs_fall_into_their_sentences(language, sentences):
    assert split_sentences(sentence_gap(language or "en").join(sentences), language) == sentences


@given(
    st.text(st.sampled_from([*"Ab1 ..!?\"'“”()…。।፡ก"]) | st.characters(codec="utf-8"), max_size=80).map(normalize),
    st.sampled_from(["en", "de", "ja", "my", "ru"]),
)
def test_nothing_but_spaces_is_lost(text, language):
    sentences = split_sentences(text, language)
    assert all(sentences) and "".join(sentences).replace(" ", "") == text.replace(" ", "")
