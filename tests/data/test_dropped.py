"""What cleaning drops is matched loosely, is listed, and can be kept."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.prepare import reading
from mlpt.data.prepare.cleaning import duplicates
from mlpt.data.prepare.tokens import encode_by_words
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize, normalize_all
from tests.data.helpers import pairs, prepared, stored, vocabulary, write, write_pairs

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
