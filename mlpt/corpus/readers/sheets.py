"""Tables with a header row: CSV, TSV and xlsx."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import ParseError

from mlpt.corpus.files import File, check_expansion, refusing_damage
from mlpt.corpus.lines import file_lines
from mlpt.corpus.readers.columns import (
    Choice,
    choose_columns,
    columns_by_position,
    ignored_columns_note,
    no_columns_error,
    titled_columns,
)
from mlpt.corpus.readers.delimited import DELIMITERS, delimited_rows
from mlpt.corpus.readers.table import Row, Table
from mlpt.corpus.sources import Corpus
from mlpt.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_title

HEADER_WITHIN_ROWS = 10  # a title may stand above it
_SAMPLE_ROWS = 100
_WORKBOOK_DAMAGE = KeyError, ValueError, ParseError
Cells = Sequence[str]


def read_delimited(corpus: Corpus) -> Table:
    lines = file_lines(corpus.files[0])
    head = list(islice(lines, _SAMPLE_ROWS))
    filled = [index for index, line in enumerate(head) if line.strip(DELIMITERS + " ")] or [0]
    for start in filled[:HEADER_WITHIN_ROWS] if head else []:
        delimiter = _delimiter(corpus, head[start])
        above = [cells for _, cells in delimited_rows(head[:start], delimiter)]
        titles, *below = (cells for _, cells in delimited_rows(head[start:], delimiter))
        if choice := _header_choice(corpus, titles, above, below):
            rows = delimited_rows(chain(head[start:], lines), delimiter, start + 1)
            return _table(corpus, titles, choice, _no_wider(corpus, islice(rows, 1, None), len(titles)), start + 1)
    delimiter = _delimiter(corpus, head[filled[0]] if head else "")
    sample = [cells for _, cells in delimited_rows(head[filled[0] :], delimiter)] or [[]]
    return _headerless(corpus, sample, _no_wider(corpus, delimited_rows(chain(head, lines), delimiter), len(sample[0])))


def read_workbook(corpus: Corpus) -> Table:
    """The first sheet that has the corpus's columns."""
    file, failures = corpus.files[0], dict[int, UserError]()
    sheets = workbook_sheets(file)
    for sheet in sheets:
        head, rows = list[Row](), sheet_rows(file, sheet)
        try:
            head += islice(rows, _SAMPLE_ROWS)
            table = _read_sheet(corpus, head, rows)
        except UserError as error:
            failures.setdefault(sum(_width(cells) for _, cells in head), error)
            continue
        if len(sheets) > 1:
            table.notes.append(f"{file}: only the sheet '{sheet.title}' was read. Save any other as a file.")
        return table
    raise failures[max(failures)] if failures else no_columns_error(corpus, [])  # of the fullest sheet


def _read_sheet(corpus: Corpus, head: list[Row], rows: Iterator[Row]) -> Table:
    cells = [row for _, row in head]
    for start, (number, titles) in enumerate(head[:HEADER_WITHIN_ROWS]):
        if choice := _header_choice(corpus, titles, cells[:start], cells[start + 1 :]):
            return _table(corpus, titles, choice, chain(head[start + 1 :], rows), number)
    return _headerless(corpus, cells or [[]], chain(head, rows))


def _delimiter(corpus: Corpus, line: str) -> str:
    if "\t" in line or (corpus.files[0].suffix != ".csv" and columns_by_position(corpus)):
        return "\t"
    return max(",;|", key=lambda mark: line.count(mark) - line.count(f"{mark} ") / 2)


def _header_choice(corpus: Corpus, titles: Cells, above: list[Cells], below: list[Cells]) -> Choice:
    """The columns to read if this row is the header. Only a title, which fills fewer cells, may stand above it."""
    width = _width(titles)
    is_widest = max(map(_width, above), default=0) < width
    choice = choose_columns(corpus, titles, below, loosely=is_widest and width > 1)
    return choice if is_widest or 1 < len(choice) == width else []


def _table(corpus: Corpus, titles: Sequence[str], choice: Choice, rows: Iterator[Row], header_line: int) -> Table:
    notes = ignored_columns_note(corpus, titles, choice)
    if header_line > 1:
        notes.append(f"{corpus}: line {header_line} was read as the header, and what stands above it was skipped.")
    return Table([language for language, _ in choice], _chosen(rows, choice), notes)


def _headerless(corpus: Corpus, sample: list[Cells], rows: Iterator[Row]) -> Table:
    choice, first, fullest = columns_by_position(corpus), sample[0], max(sample[:HEADER_WITHIN_ROWS], key=_width)
    is_guess = len(choice) == 1 < len(first) and not corpus.columns[0][1]
    fits = choice and not is_guess and max(index for _, index in choice) < len(first)
    if not fits or _titles_others(first, choice) or _titles_another_order(corpus, fullest, sample):
        raise no_columns_error(corpus, fullest)
    return Table([language for language, _ in choice], _chosen(rows, choice))


def _titles_others(first: Cells, choice: Choice) -> bool:
    """Whether the first row is a header after all, of other languages than the user named."""
    titled = {language_of_title(first[index]) for _, index in choice}
    return len(titled) > 1 and all(language and is_well_known(language) for language in titled)


def _titles_another_order(corpus: Corpus, row: Cells, sample: list[Cells]) -> bool:
    """Whether the row names one of the user's languages in another column than its position would give."""
    places = {language: place for place, (language, title) in enumerate(corpus.columns) if not title}
    titled = titled_columns(["" if len(cell) <= 3 and cell.istitle() else cell for cell in row], sample[1:])  # not "Hi"
    return any(places.get(language, place) != place for language, place in titled)


def _width(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _chosen(rows: Iterator[Row], choice: Choice) -> Iterator[Row]:
    return ((number, [cells[index] if index < len(cells) else "" for _, index in choice]) for number, cells in rows)


def _no_wider(corpus: Corpus, rows: Iterator[Row], width: int) -> Iterator[Row]:
    for number, cells in rows:
        if len(cells) > width and "".join(cells[width:]).strip():
            raise UserError(
                f"{corpus}, line {number}: {len(cells)} cells where the first row has {width}. "
                "Put quotes around a cell that holds the separator, and double the quotes inside it."
            )
        yield number, cells


def workbook_sheets(file: File) -> list[Any]:
    from openpyxl import load_workbook

    content = b"".join(file.blocks())
    with refusing_damage(file, *_WORKBOOK_DAMAGE):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        check_expansion(file, sum(member.file_size for member in members), len(content))
        return load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets


def sheet_rows(file: File, sheet: Any) -> Iterator[Row]:
    with refusing_damage(file, *_WORKBOOK_DAMAGE):
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if any(cells := ["" if value is None else str(value) for value in values]):
                yield number, cells
