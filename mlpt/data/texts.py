"""Files and folders as documents to embed, search or label: their text, without markup."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mlpt.data.folders import is_unread, paths_under
from mlpt.data.readers.files import only_file_in
from mlpt.data.readers.lines import read_lines
from mlpt.data.readers.markup.documents import file_passages
from mlpt.data.readers.suffixes import Fields, Sentences, Sheets, reader_of
from mlpt.documents.formats import FORMATS, TABLES
from mlpt.documents.spans import plain_text
from mlpt.support.console import say
from mlpt.support.errors import UserError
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
            if (document := _read(path) if path == named else _found(path)) and document.parts:
                yield document


def _found(path: Path) -> Document | None:
    """A folder also holds archives, arrays and the like. Only a file that is named as a document must be readable."""
    reason = f"mlpt does not read the format of {on_one_line(str(path))}."
    if not is_unread(path):
        try:
            return _read(path)
        except UserError as error:
            if path.suffix.lower() in (".txt", *FORMATS):
                raise
            reason = str(error)
    say(f"A file is left out: {reason}")
    return None


def _read(path: Path) -> Document:
    unit, parts = _parts(path)
    return Document(path, unit, [(number, text) for number, part in parts if (text := normalize(part))])


def _parts(path: Path) -> tuple[str, Iterable[tuple[int, str]]]:
    if not path.is_file():  # a pipe
        return "line", enumerate(read_lines(path), 1)
    if (file := only_file_in(path)).suffix in FORMATS.keys() - TABLES.keys():
        passages = enumerate(file_passages(file, takes_all=True), 1)
        return "paragraph", ((at, plain_text(side)) for at, own in passages for side in (own.source, own.target or ()))
    match reader_of(file):
        case Sheets(read):
            rows = (row for sheet in read(file) for part in (sheet.head, sheet.rest) for row in part)
            return "line", ((number, " ".join(cells)) for number, cells in rows)
        case Fields() as fields:
            texts = ((number, " ".join(_strings(record))) for number, record in fields.read(file))
            return "line" if fields.counted == "line" else "paragraph", texts
        case Sentences() as sentences:
            return "paragraph", enumerate((text for _, text in sentences.read(file)), 1)
    return "line", enumerate(read_lines(path), 1)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
