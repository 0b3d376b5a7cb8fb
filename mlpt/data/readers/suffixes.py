"""The formats of corpora. A new one is a function in a file of this folder, and an entry in READERS."""

from collections.abc import Callable
from pathlib import PurePath
from typing import NamedTuple

from mlpt.data.readers.files import File
from mlpt.data.readers.grids.workbooks import workbook_sheets
from mlpt.data.readers.records import json_records, parquet_records
from mlpt.data.readers.table import Records, Segments, Sheet
from mlpt.data.readers.xml import sgml_segments, xml_records
from mlpt.text.language_names import language_of_name, language_of_path


class Fields(NamedTuple):
    """Numbered records such as `(1, {"en": "Water", "sw": "Maji"})`. The keys are treated as a table's header."""

    read: Callable[[File], Records]
    vary: bool = True  # a key may first appear in any record, so a long file is read twice


class Sentences(NamedTuple):
    """One language a file, as `(document, sentence)`. Files that translate one another must agree on documents."""

    read: Callable[[File], Segments]


class Sheets(NamedTuple):
    """Rows of cells, among which the header is looked for."""

    read: Callable[[File], list[Sheet]]


class Separated(NamedTuple):
    """Lines of cells. The header shows their separator."""

    usual: str


# A file with any other suffix is plain lines.
READERS: dict[str, Fields | Sentences | Sheets | Separated] = {
    ".csv": Separated(","),
    ".tsv": Separated("\t"),
    ".xlsx": Sheets(workbook_sheets),
    ".json": Fields(json_records),
    ".jsonl": Fields(json_records),
    ".ndjson": Fields(json_records),
    ".parquet": Fields(parquet_records, vary=False),
    ".tmx": Fields(xml_records),
    ".xml": Fields(xml_records),
    ".sgm": Sentences(sgml_segments),
    ".sgml": Sentences(sgml_segments),
}


def is_table(file: File) -> bool:
    return isinstance(READERS.get(file.suffix), Fields | Sheets | Separated)


def language_of_file(file: File) -> str | None:
    """The one that its name states. A format's suffix is none, though most are also the code of one."""
    if file.suffix in READERS:
        return language_of_name(PurePath(file.name).stem)
    return language_of_name(file.name) if file.member else language_of_path(file.path)
