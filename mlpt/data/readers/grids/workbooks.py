"""The sheets of an xlsx file, as rows of text."""

__lazy_modules__ = ["openpyxl"]

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import ParseError

from openpyxl import load_workbook

from mlpt.data.readers.files import File, check_expansion, refusing_damage
from mlpt.data.readers.splits import split_of_name
from mlpt.data.readers.table import SAMPLE_ROWS, Row
from mlpt.support.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_loose_title, language_of_title

_DAMAGE = KeyError, ValueError, ParseError


@dataclass(frozen=True)
class Sheet:
    """Also a text file's one table, which has no name."""

    name: str
    head: list[Row]
    rest: Iterator[Row]

    @classmethod
    def of(cls, name: str, rows: Iterator[Row]) -> "Sheet":
        filled = (row for row in rows if any(map(str.strip, row[1])))
        return cls(name, list(islice(filled, SAMPLE_ROWS)), filled)

    @property
    def sample(self) -> list[Sequence[str]]:
        return [cells for _, cells in self.head]

    @property
    def language(self) -> str | None:
        """The one that its name states."""
        language = language_of_title(self.name) or language_of_loose_title(self.name)
        return language if language and is_well_known(language) else None

    def rows(self, start: int = 0) -> Iterator[Row]:
        return chain(self.head[start:], self.rest)


def workbook_sheets(file: File) -> list[Sheet]:
    content = b"".join(file.blocks())
    with refusing_damage(file, *_DAMAGE):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        check_expansion(file, sum(member.file_size for member in members), len(content))
        sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    return [Sheet.of(sheet.title, _rows(file, sheet)) for sheet in sheets]


def check_one_split(file: File, sheets: Sequence[Sheet]) -> None:
    """Read as one, sheets called Train and Test would put the test set into training."""
    splits = {split_of_name(sheet.name) or "train": sheet.name for sheet in sheets}
    if len(splits) > 1:
        names = " and ".join(map(repr, splits.values()))
        raise UserError(f"{file}: the sheets {names} are different splits. Save each as a file of its own.")


def untitled_sheet_error(file: File, sheet: Sheet, model: Sheet) -> UserError:
    return UserError(
        f"{file}: the sheet '{sheet.name}' has rows like those of '{model.name}', but not its header. "
        "Copy the header above them, or move the sheet to another file."
    )


def _rows(file: File, sheet: Any) -> Iterator[Row]:
    with refusing_damage(file, *_DAMAGE):
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, ["" if value is None else str(value) for value in values]
