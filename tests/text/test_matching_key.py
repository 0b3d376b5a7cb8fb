import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.text.normalize import keys_of_normalized, matching_key, matching_keys, normalize


@pytest.mark.parametrize(
    "texts",
    [
        ("Don't go, Tom!", "don’t go tom", "DO N'T GO , TOM .", "«Don`t\u00a0go\n— Tom…»", "Ｄｏｎ＇ｔ ｇｏ Ｔｏｍ"),
        ("Die Straße", "DIE STRASSE", "die Stra\u00adße."),
        ("İyi ışık", "İYİ IŞIK", "iyi ışık"),
        ("οδός ΐ", "ΟΔΌΣ Ϊ́"),
        ("你好，世界。", "你 好 , 世界"),
        ("यह घर है।", "यह घर है"),
        ("می\u200cروم؟", "می روم", "میـــروم"),
        ("It is 1.5 m", "it is 1 . 5m.", "It is 1,5 m"),
        ("COVID-19", "Covid 19", "covid - 19"),
        ("It is -5.", "it is −5"),
        ("* * *", "***"),
        ("", " \u200b"),
    ],
)
def test_case_spacing_and_punctuation_do_not_count(texts):
    assert len(set(matching_keys(texts))) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ("1.5", "15", "-15", ".15", "15%", "$15", "€15", "1⁵"),
        ("१.५", "१५"),
        ("कम", "काम", "किम", "क्म"),
        ("ไม่", "ไม้", "ไม"),
        ("ọkọ", "ọkọ̀", "ọkọ́", "oko"),
        ("かき", "かぎ"),
        ("?", "!", "...", "🙂", "🙁", ""),
        ("a + b", "a = b", "a b"),
    ],
)
def test_what_changes_the_meaning_counts(texts):
    assert len(set(matching_keys(texts))) == len(texts)


@given(st.lists(st.text() | st.text("iIİjJßΐΪΑǄỌ.1 \u0300\u0301\u0307\u030c\u0345")))
def test_the_quick_way_for_normalised_text_gives_the_same_keys(texts):
    texts = [*map(normalize, texts)]
    assert keys_of_normalized(texts) == [key.encode() for key in matching_keys(texts)]


@given(st.lists(st.text() | st.text("1 .-a\n")))
def test_a_key_depends_on_neither_its_neighbours_nor_its_normal_form(texts):
    assert matching_keys(texts) == [matching_key(text) for text in texts]
    composed, decomposed = ([unicodedata.normalize(form, text) for text in texts] for form in ("NFC", "NFD"))
    assert matching_keys(composed) == matching_keys(decomposed)
