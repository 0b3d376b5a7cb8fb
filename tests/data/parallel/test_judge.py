"""Wrong pairs, shifted stretches and stray languages, planted in real corpora."""

from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.parallel.judge import Finding, Judge
from mlpt.data.readers.lines import read_lines
from mlpt.text.languages import canonical

ROWS = np.arange(1997)
slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def news(corpora):
    @cache
    def lines(code):
        name = "src.eng" if code == "eng" else f"ref.{code}"
        return tuple(read_lines(corpora / "ntrex128" / f"newstest2019-{name}.txt.gz"))

    return lambda code, rows=ROWS: [lines(code)[row] for row in rows]


@pytest.fixture(scope="module")
def judge(news):
    """For Setswana, which the identifier does not know. It has seen half of the news."""
    return Judge.learn([news("eng", ROWS[:1000]), news("tsn", ROWS[:1000])], ["en", "tn"])


def verdicts(columns, *codes):
    return Judge.learn(columns, list(map(canonical, codes))).verdicts(columns)


def kept_rows(columns, origins, findings):
    cells = [cell for row in zip(*columns, strict=True) for cell in row]
    return [tuple(cells[cell] for cell in row) for row in origins if findings.flat[row].max() < Finding.WRONG_PAIR]


def with_wrong_partners(targets):
    """Every seventh row gets the target of another such row, of about equal length."""
    rows = sorted(range(0, len(targets), 7), key=lambda row: len(targets[row]))
    partners = np.arange(len(targets))
    partners[rows] = np.roll(rows, 1)
    return [targets[row] for row in partners], partners != np.arange(len(targets))


@pytest.mark.parametrize("code", ["tsn", slow("jpn"), slow("tha")])
def test_wrong_pairs_go_and_right_ones_stay(news, code):
    targets, wrong = with_wrong_partners(news(code))
    dropped = verdicts([news("eng"), targets], "eng", code).findings[:, 1] == Finding.WRONG_PAIR
    assert dropped[wrong].mean() > 0.9 and dropped[~wrong].mean() < 0.02


def test_pairs_that_were_not_in_the_sample_are_judged_as_well(news, judge, tmp_path):
    targets, wrong = with_wrong_partners(news("tsn", ROWS[1000:]))
    columns = [news("eng", ROWS[1000:]), targets]
    assert (judge.verdicts([columns[0], news("tsn", ROWS[1000:])]).findings > 0).mean() < 0.005
    noisy = Judge.learn([news("eng", ROWS[:1000]), with_wrong_partners(news("tsn", ROWS[:1000]))[0]], ["en", "tn"])
    noisy.save(tmp_path / "judge")
    dropped = Judge.load(tmp_path / "judge").verdicts(columns).findings.any(1)
    assert dropped[wrong].mean() > 0.85 and dropped[~wrong].mean() < 0.05


@pytest.mark.parametrize("code", [slow("som"), "zho-CN"])
def test_a_clean_corpus_is_left_alone(news, code):
    assert verdicts([news("eng"), news(code)], "eng", code).findings.any(1).mean() < 0.005


@pytest.mark.parametrize(
    ("first", "stop", "shift"), [(300, 315, 1), slow(200, 600, -3), (5, 1000, 1), slow(300, 1000, 90)]
)
def test_a_shifted_stretch_is_put_right(news, first, stop, shift):
    rows = ROWS[:1000].copy()
    rows[first:stop] = np.roll(rows[first:stop], shift)
    columns = [news("eng", ROWS[:1000]), news("tsn", rows)]
    kept, right = kept_rows(columns, *verdicts(columns, "eng", "tsn")), set(zip(news("eng"), news("tsn"), strict=True))
    mended = sum(pair in right for pair in kept) - (len(rows) - (stop - first))
    assert mended >= 0.95 * (stop - first - abs(shift)) and sum(pair not in right for pair in kept) <= 3


def test_one_column_of_three_is_mended_by_itself(news):
    rows = ROWS[:600].copy()
    rows[100:200] = np.roll(rows[100:200], 1)
    columns = [news("eng", ROWS[:600]), news("deu", ROWS[:600]), news("fra", rows)]
    columns[1][150] = ""
    origins, findings = verdicts(columns, "eng", "deu", "fra")
    assert not findings[:, :2].any()
    assert (rows[origins[:, 2] // 3] == ROWS[:600]).all()


@pytest.mark.parametrize(("codes", "swapped"), [(("eng", "tsn"), 2), (("fij", "tsn"), 1)])
def test_few_or_most_rows_are_swapped_back_in_languages_known_or_not(news, codes, swapped):
    right = list(zip(*(news(code, ROWS[:500]) for code in codes), strict=True))
    columns = list(zip(*(pair[:: -1 if row % 3 < swapped else 1] for row, pair in enumerate(right)), strict=True))
    kept = kept_rows(columns, *verdicts(columns, *codes))
    assert len(set(kept) & set(right)) > 0.98 * len(set(right))


@pytest.mark.parametrize("codes", [("eng", "tsn"), ("fij", "tir")])
def test_columns_that_are_swapped_as_a_whole_are_turned_with_a_note(news, codes):
    columns, languages = [news(code, ROWS[:40]) for code in codes], list(map(canonical, codes))
    assert not Judge.learn(columns, languages).notes
    judge = Judge.learn(columns[::-1], languages)
    assert kept_rows(columns[::-1], *judge.verdicts(columns[::-1])) == list(zip(*columns, strict=True))
    assert "columns are swapped" in judge.notes[0]
    assert judge.verdicts(columns[::-1], [Finding.WRONG_PAIR]).origins.ravel().tolist() == list(range(80))


def test_near_relatives_that_the_identifier_confuses_are_not_swapped(news):
    """It takes this Sepedi for Sesotho, and Setswana for Sepedi."""
    assert not verdicts([news("nso", ROWS[:100]), news("tsn", ROWS[:100])], "nso", "tsn").findings.any()


@pytest.mark.parametrize(("stray", "every"), [("fra", 4), ("rus", 30), ("eng", 30)])
def test_lines_in_another_language_go(news, stray, every):
    rows, targets = ROWS[:600], news("tsn", ROWS[:600])
    targets[::every] = news(stray, rows[::every] + (stray == "eng"))  # English in its own row would be a copy
    found = verdicts([news("eng", rows), targets], "eng", "tsn").findings[:, 1] == Finding.WRONG_LANGUAGE
    assert found[::every].mean() >= 0.8 and found.sum() == found[::every].sum()


def test_the_translated_lines_stay_where_most_are_untranslated(news):
    sources, targets = news("eng", ROWS[:1200]), news("eng", ROWS[:1200])
    targets[::3] = news("tsn", ROWS[:1200:3])
    assert verdicts([sources, targets], "eng", "tsn").findings.any(1).mean() < 0.002


def test_a_corpus_too_small_to_judge_loses_nothing(news):
    columns = [news("eng", ROWS[:250]), with_wrong_partners(news("tsn", ROWS[:250]))[0]]
    assert not verdicts(columns, "eng", "tsn").findings.any()


def test_a_word_list_loses_nothing_by_itself_or_among_sentences(news, judge):
    entries = [[" ".join(line.split()[:1]) for line in news(code)] for code in ("eng", "tsn")]
    assert not verdicts(entries, "eng", "tsn").findings.any()
    assert (judge.verdicts(entries).findings > 0).mean() < 0.001


def test_unrelated_columns_get_a_note_and_lose_nothing(news):
    columns = [news("eng", ROWS[:500]), news("tsn", ROWS[:-501:-1])]
    judge = Judge.learn(columns, ["en", "tn"])
    assert "too few signs of being translations" in judge.notes[0] and not judge.verdicts(columns).findings.any()


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from(["shift", "swap", "other"]), st.integers(1, 12), st.text()), max_size=5),
    st.sets(st.sampled_from(list(Finding))),
)
def test_no_cell_is_lost_or_moved_unreported_and_only_the_given_rules_apply(news, judge, faults, rules):
    rows = []
    for kind, count, text in faults:
        own = ROWS[1000 + len(rows) :][:count]
        sources, targets = news("eng", own), news("tsn", own + (kind == "shift"))
        columns = {"shift": (sources, targets), "swap": (targets, sources), "other": (sources, [text] * count)}[kind]
        rows += zip(*columns, strict=True)
    columns = [[row[side] for row in rows] for side in (0, 1)]
    origins, findings = judge.verdicts(columns, rules)
    cells = np.arange(origins.size)
    assert sorted(origins.flat) == cells.tolist()
    moved = origins.ravel()[origins.ravel() != cells]
    assert all(findings.flat[cell] or not rows[cell // 2][cell % 2] for cell in moved)
    left_over = {Finding.WRONG_PAIR} if Finding.REALIGNED in rules else set()
    assert set(findings.flat) <= {Finding.NONE, *rules, *left_over}
