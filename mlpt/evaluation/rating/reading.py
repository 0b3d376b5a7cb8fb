"""A rater's grades, from a sheet that may since have been sorted, edited, half filled or saved as CSV."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mlpt.data.readers.files import File
from mlpt.data.readers.grids.cells import picked
from mlpt.data.readers.grids.delimited import delimited_sheet
from mlpt.data.readers.grids.workbooks import workbook_sheets
from mlpt.data.readers.table import Sheet
from mlpt.evaluation.rating.candidates import CODE_LENGTH, CODE_LETTERS, Item
from mlpt.evaluation.rating.summary import GRADES
from mlpt.support.errors import UserError
from mlpt.text.normalize import matching_key, matching_keys, visible

_TITLES = "code", "original", "translation", "rating"
_CODE = re.compile(f"[{CODE_LETTERS}]{{{CODE_LENGTH}}}")
_GRADE = re.compile(r"(?:(?P<number>\d)(?:[.,]0*| ?/ ?5)?)?(?:[ ,:=(-]*(?P<name>[a-z]+)\)?)?")
_NO_GRADE = re.compile(r"[-–—?. ]*|n/?a")


def read_grades(path: Path, items: Mapping[str, Item]) -> dict[str, int | None]:
    """By code, with None for a row that is not filled in."""
    grades: dict[str, int | None] = {}
    known = {*matching_keys(text for item in items.values() for text in item[1:] if text)}
    for place, (code, *texts, typed) in _rows(path):
        code, keys = _plain(code).upper(), matching_keys(texts)
        if code not in items:
            if _CODE.fullmatch(code):
                raise UserError(
                    f"{place}: the code {code} is not of this evaluation. Name the one that made the sheet."
                )
            if known & {*keys} and _plain(typed):
                raise UserError(f"{place}: the row has lost its code. Copy it from the sheet as it was written.")
            continue  # a note, or an average at the foot
        # A text that was corrected or garbled does no harm, but one from another row does.
        if any(key in known and key != matching_key(own) for key, own in zip(keys, items[code][1:], strict=True)):
            raise UserError(
                f"{place}: the code and the texts are of different rows, as when a column is sorted without the "
                "others. Undo that, or rate a new copy of the sheet."
            )
        grade, earlier = _grade(typed, place), grades.get(code)
        if grade and earlier and grade != earlier:
            raise UserError(f"{place}: {code} is rated {grade} here and {earlier} before. Give each rater a file.")
        grades[code] = grade or earlier
    if not any(grades.values()):
        raise UserError(f"{path} has no rating yet. They go in the column Rating, as numbers from 1 to 5.")
    return grades


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Where each row stands, and its cells in the order of the titles."""
    has_titles = False
    for sheet in _sheets(File(path=path)):
        rows, name = [*sheet.head, *sheet.rest], f"{path}, tab {sheet.name}" if sheet.name else str(path)
        # A sort may have taken the titles along to any row.
        if header := next((cells for _, cells in rows if _is_header(cells)), None):
            has_titles, titles = True, _titles(header)
            if titles.count("rating") > 1:
                raise UserError(f"{name} has several columns of ratings. Give each rater a file.")
            places = [titles.index(title) if title in titles else sys.maxsize for title in _TITLES]
            yield from ((f"{name}, row {number}", picked(cells, places)) for number, cells in rows)
    if not has_titles:
        raise UserError(f"{path} has no row with the titles Code and Rating. Type them above those columns again.")


def _sheets(file: File) -> list[Sheet]:
    if file.suffix == ".xlsx":
        return workbook_sheets(file)
    if file.suffix not in (".csv", ".tsv", ".txt"):
        raise UserError(f"{file} is no .xlsx or .csv file. Open it, and save it as one of those.")
    return [delimited_sheet(file, lambda sheet: any(map(_is_header, sheet.sample)), only_tabs=False)]


def _is_header(cells: Sequence[str]) -> bool:
    return {"code", "rating"} <= {*_titles(cells)} and not any(map(_CODE.fullmatch, cells))


def _titles(cells: Sequence[str]) -> list[str]:
    """The first word of each."""
    return [re.split("[^a-z]", _plain(cell), maxsplit=1)[0] for cell in cells]


def _grade(typed: str, place: str) -> int | None:
    """From 4, 4.0, 4/5, good or "4 good", with the digits of any script."""
    if _NO_GRADE.fullmatch(text := _plain(typed)):
        return None
    if found := _GRADE.fullmatch(text):
        for grade, (name, _) in GRADES.items():
            if int(found["number"] or grade) == grade and found["name"] in (None, name):
                return grade
    raise UserError(f"{place}: {typed[:40]!r} is no rating. Type a whole number from 1 to 5, or leave the cell empty.")


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", visible(cell)).casefold().split()).strip("\"'")
