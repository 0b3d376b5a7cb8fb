"""`mlpt rate`: a sheet goes out blind, and whatever a rater does to it reads right or is refused."""

import csv
import json
import random
import shutil
import zipfile
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from mlpt import workflows
from mlpt.cli.main import run
from mlpt.evaluation.rating.candidates import Item
from mlpt.evaluation.rating.reading import read_grades
from mlpt.evaluation.rating.summary import REFERENCE
from mlpt.evaluation.rating.writing import write_sheet
from tests.training.jobs import DIGITS_RUN, write_numbers

AWKWARD = ["=1+1", "+255 700", "-5", "@home", "3/4", "007", "#N/A", "TRUE", "1e5", '"Ndiyo", alisema; sawa', "نعم"]


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Of two models. The second's output is replaced with text that a spreadsheet would reinterpret."""
    folder = tmp_path_factory.mktemp("rating")
    models = [DIGITS_RUN, DIGITS_RUN.parents[1] / "v3/run"]
    pairs = write_numbers(folder, "test", ["en", "sw"], 24, 5)
    results = workflows.evaluate(models, folder / "out", parallel=pairs, only="translation", beam=1, directions="en-sw")
    _, row = results.translation
    (folder / "out" / row.file).write_text("".join(f"{AWKWARD[line % len(AWKWARD)]}\n" for line in range(24)))
    workflows.rating_sheet(folder / "out", folder / "sheet.xlsx", sentences=20)
    return folder


@pytest.fixture
def rows(evaluated):
    """The sheet as a rater fills it in: 1 for each awkward text, and otherwise 5."""
    header, *cells = map(list, load_workbook(evaluated / "sheet.xlsx").active.values)
    return [header, *([*row[:3], 1 if row[2] in AWKWARD else 5, None] for row in cells)]


@pytest.fixture
def read(evaluated, tmp_path, capsys):
    folder = shutil.copytree(evaluated / "out", tmp_path / "out")

    def outcome(*sheets, suffix=".xlsx"):
        paths = [save(rows, tmp_path / f"{number}{suffix}") for number, rows in enumerate(sheets)]
        before = (folder / "results.json").read_text()
        if run(["rate", str(folder), "--read", *map(str, paths)]):
            assert (folder / "results.json").read_text() == before
            return capsys.readouterr().err
        return json.loads((folder / "results.json").read_text())["ratings"]

    return outcome


def save(rows, path):
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        return path
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if isinstance(cell.value, str)):
        cell.data_type = "s"
    book.save(path)
    return path


def changed(rows, column, change):
    return [rows[0], *([*row[:column], change(row[column]), *row[column + 1 :]] for row in rows[1:])]


def test_the_sheet_names_no_model_is_shuffled_and_keeps_text_as_text(evaluated, rows):
    with zipfile.ZipFile(evaluated / "sheet.xlsx") as archive:
        content = "".join(archive.read(name).decode() for name in archive.namelist())
    assert not [word for word in ("v1", "v3", "human", "<f>") if word in content]
    assert len({row[1] for row in rows[1:]}) == 20 and {*AWKWARD} >= {row[2] for row in rows if row[3] == 1}
    firsts = [row[3] for before, row in pairwise(rows) if row[1] != before[1]]
    assert 4 < firsts.count(1) < 16
    cells = [cell for row in load_workbook(evaluated / "sheet.xlsx").active["A2:C41"] for cell in row]
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}


def test_grades_reach_their_models_and_the_report(read, rows, tmp_path):
    right, awkward, human = read(rows)
    assert [rating["mean"] for rating in (right, awkward, human)] == [5, 1, 5] and human["model"] == REFERENCE
    assert (awkward["usable"], awkward["counts"]["wrong"], awkward["rated"]) == (0, 20, 20)
    assert awkward["p_first"] < 0.01 and human["p_first"] == 1
    assert REFERENCE in (tmp_path / "out/report.html").read_text()


def test_raters_are_averaged_by_sentence_and_a_few_grades_claim_no_certainty(read, rows):
    begun = [rows[0], *([*row[:3], 3 if row[1] == rows[1][1] else None] for row in rows[1:])]
    alone = read(begun)[1]
    assert [alone[key] for key in ("rated", "asked", "mean", "low", "high", "p_first")] == [1, 20, 3, 1, 5, None]
    both = read(rows, begun)[1]
    assert (both["raters"], both["mean"]) == (2, pytest.approx((19 * 1 + 2) / 20))


@pytest.mark.parametrize(
    ("suffix", "handle"),
    [
        (".xlsx", lambda rows: random.Random(0).sample(rows, len(rows))),
        (".csv", lambda rows: [["Rated by Amina"], [], *(["x", *row[::-1]] for row in rows), ["", "", 3.5, "Mean"]]),
        (".xlsx", lambda rows: changed(changed(rows, 2, "{} kabisa".format), 3, {1: "1 Wrong", 5: " ٥/5"}.get)),
        (".csv", lambda rows: [[row[0].lower(), row[3]] for row in [*rows, rows[1]]]),
    ],
)
def test_a_sheet_that_was_sorted_edited_or_saved_otherwise_reads_the_same(rows, tmp_path, suffix, handle):
    items = {row[0]: Item(*row[:3]) for row in rows[1:]}
    assert read_grades(save(handle(rows), tmp_path / f"a{suffix}"), items) == {row[0]: row[3] for row in rows[1:]}


@pytest.mark.parametrize(
    ("handle", "message"),
    [
        (lambda rows: changed(rows, 3, lambda _: 3.5), "row 2: '3.5' is no rating"),
        (lambda rows: changed(rows, 3, lambda _: "2 good"), "'2 good' is no rating"),
        (lambda rows: changed(rows, 3, lambda _: "n/a"), "has no rating yet"),
        (lambda rows: changed(rows, 0, lambda code: code[::-1]), "is not of this evaluation"),
        (lambda rows: changed(rows, 0, lambda _: None), "row 2: the row has lost its code"),
        (lambda rows: changed(rows, 0, lambda _: rows[-1][0]), "of different rows"),
        (lambda rows: [*rows, [*rows[1][:3], 3]], "is rated 3 here"),
        (lambda rows: [[*row, row[3]] for row in rows], "several columns of ratings"),
        (lambda rows: rows[1:], "no row with the titles"),
    ],
)
def test_a_doubtful_sheet_is_refused_and_changes_nothing(read, rows, handle, message):
    assert message in read(handle(rows))


def test_a_sheet_replaces_no_file_and_needs_a_direction_that_is_there(evaluated, capsys):
    command = ["rate", str(evaluated / "out"), "--out", str(evaluated / "sheet.xlsx")]
    assert run(command) == run([*command, "--direction", "sw-en"]) == 2
    errors = capsys.readouterr().err
    assert "to rate: en-sw." in errors and "exists already" in errors


def test_sentences_that_were_trained_on_are_not_handed_out(evaluated, tmp_path):
    folder = shutil.copytree(evaluated / "out", tmp_path / "out")
    results = json.loads((folder / "results.json").read_text())
    results["translation"][0]["left_out"] = list(range(1, 24))
    (folder / "results.json").write_text(json.dumps(results))
    sheet = workflows.rating_sheet(folder, tmp_path / "sheet.xlsx")
    assert {cell.value for cell in load_workbook(sheet).active["B"][1:]} == {
        (evaluated / "test.en").read_text().partition("\n")[0]
    }


@settings(max_examples=12)
@given(st.text(), st.text())
def test_any_text_can_be_written_and_its_grade_read(tmp_path_factory, original, translation):
    path, item = tmp_path_factory.getbasetemp() / "any.xlsx", Item("BCDFGHJKLM", original, translation)
    write_sheet([item], path)
    book = load_workbook(path)
    book.active["D2"] = 4
    book.save(path)
    assert read_grades(path, {item.code: item}) == {item.code: 4}
