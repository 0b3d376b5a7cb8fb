"""A format is a function and an entry in READERS, and nothing else has to know of it."""

import gzip

import pytest

from mlpt.data.labelled.encoding import TaskData
from mlpt.data.readers.aligned import read_sentences
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.suffixes import READERS, Fields, Sentences, Sheets
from mlpt.data.readers.table import Sheet
from mlpt.support.errors import UserError
from tests.data.helpers import prepared, read, write

ROWS = [{"en": "Close the gate.", "sw": "Funga lango."}, {"en": "Sit here.", "sw": "Keti hapa."}]


def toy_records(file):
    for number, line in enumerate(file_lines(file), 1):
        yield number, dict(cell.split("=") for cell in line.split("&"))


def toy_segments(file):
    return (("", line.removeprefix("> ")) for line in file_lines(file) if line.startswith("> "))


def toy_sheets(file):
    return [Sheet.of(file, enumerate((line.split("&") for line in file_lines(file)), 1))]


@pytest.mark.parametrize("suffix", [".toy", ".po", ".ods"])  # a language's code, and two that are refused by name
@pytest.mark.parametrize(
    ("reader", "corpus", "task"),
    [
        (Fields(toy_records), [f"English={en}&sw={sw}" for en, sw in map(dict.values, ROWS)], "text=a&label={}"),
        (Sheets(toy_sheets), ["English&sw", *map("&".join, map(dict.values, ROWS))], "text&label\na&{}"),
    ],
    ids=["fields", "sheets"],
)
def test_a_new_table_serves_as_corpus_and_as_task(tmp_path, monkeypatch, suffix, reader, corpus, task):
    path = tmp_path / f"a{suffix}.gz"
    path.write_bytes(gzip.compress("\n".join(corpus).encode()))
    with pytest.raises(UserError):
        read(path)
    monkeypatch.setitem(READERS, suffix, reader)
    assert list(prepared(tmp_path, parallel=[[str(path)]]).examples("train")) == ROWS
    files = [write(tmp_path / f"{label}{suffix}", [task.format(label)]) for label in ("no", "yes")]
    assert TaskData.read([f"en={file}" for file in files], []).labels == ("no", "yes")


def test_a_new_suffix_is_not_taken_for_the_language_of_a_text_column(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".toy", Fields(toy_records))
    assert read(write(tmp_path / "a.sw.toy", ["text=Maji"]), role="mono") == [{"sw": "Maji"}]


@pytest.mark.parametrize("suffix", [".toy", ".srt"])
def test_a_new_format_of_one_language_is_paired_and_scored(tmp_path, monkeypatch, suffix):
    monkeypatch.setitem(READERS, suffix, Sentences(toy_segments))
    paths = [write(tmp_path / f"a.{code}{suffix}", ["00:01", *(f"> {row[code]}" for row in ROWS)]) for code in ROWS[0]]
    assert read(*paths) == ROWS
    assert list(read_sentences(tmp_path / f"a.sw{suffix}")) == [row["sw"] for row in ROWS]
