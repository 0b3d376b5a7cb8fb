"""The workbook that a rater is given."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.worksheet.datavalidation import DataValidation
from rich.cells import cell_len

from mlpt.evaluation.rating.candidates import Item
from mlpt.evaluation.rating.summary import GRADES
from mlpt.evaluation.report.templating import direction

_WIDTHS = {"Code": 15, "Original": 55, "Translation": 55, "Rating (1 to 5)": 18, "Comment": 30}
_LINE_CHARACTERS, _LINE_POINTS, _MOST_POINTS = 48, 16, 409
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # Excel would show _x0041_ as A
_GUIDE = (
    "Read each original and its translation. In the yellow column, type a number from 1 to 5.",
    "An original may stand in several rows, with different translations. Judge each row by itself.",
    "Leave a row empty if you cannot judge it. You may stop at any row.",
    "Do not change the codes or the texts. If you want to correct a translation, do it under Comment.",
)


def write_sheet(items: Sequence[Item], path: Path) -> None:
    book = Workbook()
    _fill_with_items(book.active, items)
    guide = book.create_sheet("How to rate")
    guide.column_dimensions["A"].width = 110
    for line in (*_GUIDE, "", *(f"{grade}, {name}: {meaning}" for grade, (name, meaning) in reversed(GRADES.items()))):
        guide.append([line])
    book.save(path)


def _fill_with_items(sheet: Any, items: Sequence[Item]) -> None:
    sheet.title, sheet.freeze_panes, sheet.print_title_rows = "Rate", "A2", "1:1"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.append([*_WIDTHS])
    for cell, width in zip(sheet[1], _WIDTHS.values(), strict=True):
        cell.font, sheet.column_dimensions[cell.column_letter].width = Font("Calibri", bold=True), width
    lined = Border(bottom=Side("thin", "BBBBBB"))
    for row, item in enumerate(items, 2):
        code, original, translation, grade, comment = (sheet.cell(row, at + 1) for at in range(len(_WIDTHS)))
        for cell, text in zip((code, original, translation), item, strict=True):
            _set_text(cell, text)
        for cell in (code, original, translation, grade, comment):
            cell.border = lined
        grade.fill, grade.alignment = PatternFill("solid", fgColor="FFF8D6"), Alignment("center", "top")
        comment.number_format, comment.alignment = "@", Alignment(wrap_text=True, vertical="top")
        # Not every program fits a row to its wrapped text.
        lines = 1 + max(map(cell_len, item)) // _LINE_CHARACTERS
        sheet.row_dimensions[row].height = min(_LINE_POINTS * lines + 6, _MOST_POINTS)
    sheet.auto_filter.ref = sheet.dimensions  # its buttons sort whole rows
    choice = DataValidation(
        "list",
        f'"{",".join(map(str, GRADES))}"',
        sqref=f"D2:D{len(items) + 1}",
        allow_blank=True,
        showErrorMessage=True,
        error="Type a whole number from 1 to 5.",
        showInputMessage=True,
        prompt=", ".join(f"{grade} {name}" for grade, (name, _) in GRADES.items()) + ". See the tab 'How to rate'.",
    )
    sheet.add_data_validation(choice)


def _set_text(cell: Any, text: str) -> None:
    cell.value = _LIKE_AN_ESCAPE.sub("_x005F_", _NOT_IN_XML.sub("\ufffd", text)) or "(nothing)"
    # So =1+1 is no formula and 3/4 no date, even after the rater has clicked into the cell.
    cell.data_type, cell.number_format = "s", "@"
    cell.alignment = Alignment(wrap_text=True, vertical="top", readingOrder=2 if direction(text) == "rtl" else 1)
