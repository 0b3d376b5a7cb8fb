"""Files and folders as documents to embed, search or label: their text, without markup."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mlpt.data.folders import is_unread, paths_under
from mlpt.data.readers.files import only_file_in
from mlpt.data.readers.grids.workbooks import workbook_sheets
from mlpt.data.readers.lines import read_lines
from mlpt.data.readers.markup.documents import file_passages
from mlpt.documents.formats import FORMATS, TABLES
from mlpt.documents.spans import plain_text
from mlpt.support.console import say
from mlpt.text.normalize import normalize, on_one_line


class Document(NamedTuple):
    path: Path
    unit: str  # what is numbered: "line", or "paragraph" in a format whose lines mean nothing to a reader
    parts: list[tuple[int, str]]  # those that are not blank, with their numbers

    @property
    def text(self) -> str:
        return " ".join(text for _, text in self.parts)


def read_documents(paths: Iterable[Path]) -> Iterator[Document]:
    """Each file once, and those of a folder in the order of their names. Files with no text are left out."""
    seen = set[Path]()
    for named in paths:
        for path in paths_under(named, keep=FORMATS.keys()) if named.is_dir() else [named]:
            if path in seen:
                continue
            seen.add(path)
            if path != named and is_unread(path):
                say(f"{on_one_line(str(path))} is left out, since mlpt does not read its format.")
                continue
            unit, parts = _parts(path)
            if filled := [(number, text) for number, part in parts if (text := normalize(part))]:
                yield Document(path, unit, filled)


def _parts(path: Path) -> tuple[str, Iterable[tuple[int, str]]]:
    file = only_file_in(path) if path.is_file() else None  # a pipe has lines
    if file and file.suffix == ".xlsx":
        rows = (row for sheet in workbook_sheets(file) for part in (sheet.head, sheet.rest) for row in part)
        return "line", ((number, " ".join(cells)) for number, cells in rows)
    if file and file.suffix in FORMATS.keys() - TABLES.keys():
        passages = enumerate(file_passages(file), 1)
        return "paragraph", ((at, plain_text(side)) for at, own in passages for side in (own.source, own.target or ()))
    return "line", enumerate(read_lines(path), 1)
