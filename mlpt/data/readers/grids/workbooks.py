"""The sheets of an xlsx file, as rows of text."""

__lazy_modules__ = ["openpyxl"]

import io
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import ParseError

from openpyxl import load_workbook

from mlpt.data.readers.files import File
from mlpt.data.readers.table import Row, Sheet
from mlpt.support.archives import check_expansion, refusing_damage
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize

_DAMAGE = KeyError, ValueError, ParseError


def workbook_sheets(file: File) -> list[Sheet]:
    content = b"".join(file.blocks())
    with refusing_damage(file, *_DAMAGE):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        check_expansion(file, sum(member.file_size for member in members), len(content))
        sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    if (wanted := file.reading.sheet) and not (chosen := [own for own in sheets if _is_named(own.title, wanted)]):
        raise UserError(f"{file} has no sheet '{wanted}'. It has: {', '.join(sheet.title for sheet in sheets)}.")
    return [Sheet.of(file, _rows(file, sheet), sheet.title) for sheet in (chosen if wanted else sheets)]


def _is_named(title: str, name: str) -> bool:
    return normalize(title).casefold() == normalize(name).casefold()


def _rows(file: File, sheet: Any) -> Iterator[Row]:
    with refusing_damage(file, *_DAMAGE):
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, ["" if value is None else str(value) for value in values]
