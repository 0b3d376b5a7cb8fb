"""What cleaning drops is matched loosely, is listed, and can be kept."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.dropped import cleaning_summary
from mlpt.data.prepare import reading
from mlpt.data.prepare.cleaning import duplicates
from mlpt.data.prepare.tokens import encode_by_words
from mlpt.data.readers.lines import read_lines
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize, normalize_all
from tests.data.helpers import pairs, prepared, sentences, stored, vocabulary, workbook, write, write_pairs

GOOD = pairs(3)
BAD = {
    "empty": ("Alone", ""),
    "duplicate": (GOOD[0][0].upper(), f"« {GOOD[0][1]} »"),
    "copy": ("This was left as it is.", "this was left as it is"),
    "length_ratio": ("A whole sentence that goes on for a good while longer than its other side.", "@@"),
    "too_long": ("dog " * 600, "Hund " * 600),
    "overlap": ("don ' t  go , tom", "Bleib hier"),
}


@pytest.fixture
def files(tmp_path):
    test = write(tmp_path / "test.en", ["Don’t go, Tom!"])
    return {"parallel": [write_pairs(tmp_path, [*GOOD, ("", ""), *BAD.values()])], "test": [[test]]}


def test_each_dropped_line_is_listed_with_its_file_and_number(tmp_path, files):
    store, (english, german) = prepared(tmp_path, **files), files["parallel"][0]
    assert store.manifest.outcomes == {"kept": 3, **dict.fromkeys(BAD, 1)}
    assert [(line.file, line.line, line.reason, line.text[:300]) for line in store.dropped()] == [
        (file, number, reason, normalize(text)[:300])
        for number, (reason, pair) in enumerate(BAD.items(), 5)
        for file, text in zip((english, german), pair, strict=True)
    ]
    assert f"{german}:8\tlength_ratio\tde\t@@" in map(str, store.dropped())


def test_a_variant_that_is_not_read_shifts_no_files_name(tmp_path):
    texts = {"en": "Water", "en-GB": "Water", "de": "Wasser", "fr": "Eau"}
    files = [write(tmp_path / f"a.{code}", [text] * 2) for code, text in texts.items()]
    listed = prepared(tmp_path, parallel=[files]).dropped()
    assert [Path(line.file).name for line in listed] == ["a.en", "a.de", "a.fr"]


def test_a_workbooks_line_is_listed_with_its_sheet(tmp_path):
    book = workbook(tmp_path / "a.xlsx", May=[("en", "de"), *GOOD], June=[("en", "de"), GOOD[0]])
    line, _ = prepared(tmp_path, parallel=[[str(book)]]).dropped()
    assert str(line).startswith(f"{book}/June, row 2\tduplicate")


def test_the_summary_counts_sentences_whose_rows_stay(tmp_path):
    texts = {"en": "Water", "de": "Wasser", "fr": ""}
    store = prepared(tmp_path, parallel=[[write(tmp_path / f"a.{code}", [text]) for code, text in texts.items()]])
    said, advice = cleaning_summary(store.manifest.outcomes, store.manifest.dropped.values(), store.folder)
    assert "dropped 1 of their sentences" in said and "--dropped" in advice


def test_a_test_set_that_is_swapped_like_the_training_text_stays_out(tmp_path):
    rows = pairs(400)
    rows[:40] = [(german, english) for english, german in rows[:40]]
    store = prepared(tmp_path, parallel=[write_pairs(tmp_path, rows)], test=[write_pairs(tmp_path, rows[:20], "test")])
    reasons = {line.line: line.reason for line in store.dropped()}
    assert "swapped" in reasons.values()
    assert not {english for _, english in rows[:20]} & {*stored(store, "en")}


def test_documents_that_were_named_the_wrong_way_round_are_swapped(corpora, tmp_path):
    english, german = ([*islice(read_lines(corpora / f"multi30k/val.{code}.gz"), 18)] for code in ("en", "de"))
    documents = [write(tmp_path / "a.en", german), write(tmp_path / "a.de", english)]
    assert stored(prepared(tmp_path, documents=[documents]), "en") == english


def test_test_text_stays_out_however_documents_are_split_and_joined(tmp_path):
    english = [text.capitalize() for text in sentences("en", 18)]
    german = [text.capitalize() for text in sentences("de", 18)]
    german[8:10] = [f"{german[8][:-1]}, {german[9].lower()}"]
    documents = [write(tmp_path / "a.en", english), write(tmp_path / "a.de", german)]
    assert " ".join(english[8:10]) in stored(prepared(tmp_path, documents=[documents]), "en")
    test = write(tmp_path / "test.en", [" ".join(english[:2]), english[8]])
    assert stored(prepared(tmp_path, documents=[documents], test=[[test]]), "en") == english[2:8] + english[10:]


@pytest.mark.parametrize("rule", BAD)
def test_each_rule_can_be_turned_off_alone(tmp_path, files, rule):
    store = prepared(tmp_path, **files, keep=[rule])
    assert stored(store, "en") == [normalize(english) for english, _ in (*GOOD, BAD[rule])]


def test_a_rule_that_does_not_exist_is_refused(tmp_path, files):
    with pytest.raises(UserError, match=r"no rule 'duplicates'.*Did you mean duplicate\?"):
        prepared(tmp_path, **files, keep=["duplicates"])


def test_data_of_the_first_format_says_that_it_has_no_list():
    with pytest.raises(UserError, match="prepare its text again"):
        Store(Path(__file__).parents[1] / "formats/v1/data").dropped()


@settings(max_examples=8, deadline=None)
@given(st.lists(st.integers(0, 15), min_size=1, max_size=40), st.integers(1, 20))
def test_exactly_the_first_of_equal_lines_stays(numbers, run_rows):
    lines = [f"dog {number}" + "!" * at for at, number in enumerate(numbers)]
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "PART_CHARACTERS", 200)
        patch.setattr(duplicates, "RUN_ROWS", run_rows)
        store = prepared(Path(name), mono=[write(Path(name) / "a.en", lines)])
        assert stored(store, "en") == [lines[numbers.index(number)] for number in dict.fromkeys(numbers)]


@given(st.lists(st.text() | st.text("the▁ dogä"), min_size=1), st.data())
def test_cutting_distinct_words_gives_the_tokens_of_whole_texts(texts, data):
    assert normalize_all(texts) == [*map(normalize, texts)]
    texts, chosen = normalize_all(texts), data.draw(st.lists(st.integers(0, len(texts) - 1), unique=True))
    tokens, lengths = encode_by_words(vocabulary(), "\n".join(texts).encode(), np.array(chosen, int))
    expected = vocabulary().encode_normalized([texts[at] for at in chosen])
    assert vocabulary().cuts_each_word_alone
    assert (tokens.tolist(), lengths.tolist()) == ([token for ids in expected for token in ids], [*map(len, expected)])
