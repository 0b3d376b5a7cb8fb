"""Tables of rows and columns, with or without a header: CSV, TSV and xlsx."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from mlpt.data.readers.grids.cells import is_number, is_total_row, picked
from mlpt.data.readers.grids.columns import Choice, Sample, choose_columns, ignored_columns_note, no_columns_error
from mlpt.data.readers.grids.delimited import DELIMITERS, delimited_rows
from mlpt.data.readers.grids.positions import columns_by_position, contradicts, is_header, is_positional
from mlpt.data.readers.grids.workbooks import Sheet, check_one_split, untitled_sheet_error, workbook_sheets
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import HEADER_WITHIN_ROWS, SAMPLE_ROWS, Row, Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError

Cells = Sequence[str]
_ABSENT = sys.maxsize  # the place of a language that a sheet lacks
_FEW_ROWS = 10  # a sheet with fewer, beside a longer one, may be a cover or a legend


@dataclass(frozen=True)
class _Layout:
    sheet: Sheet
    choice: Choice
    start: int  # the rows before it are the header and what stands above that

    @property
    def titles(self) -> Cells:
        return self.sheet.sample[self.start - 1] if self.start else []

    @property
    def width(self) -> int:
        return len(self.sheet.sample[max(0, self.start - 1)])

    def fitting_rows(self, sheet: Sheet) -> int:
        """How many of a sheet's first rows have text in the chosen columns, and nothing beyond this table's."""
        return sum(
            all(cell.strip() and not is_number(cell) for cell in picked(cells, [index for _, index in self.choice]))
            and not "".join(cells[self.width :]).strip()
            for cells in sheet.sample
        )


def read_delimited(corpus: Corpus) -> Table:
    lines = file_lines(corpus.files[0])
    head = list(islice(lines, SAMPLE_ROWS))
    filled = [line for line in head if line.strip(DELIMITERS + " ")][:HEADER_WITHIN_ROWS] or [""]
    # A title above the header may hold any separator, so each of the first lines has its say.
    delimiters = list(dict.fromkeys(_delimiter(corpus, line) for line in filled))
    titled = (mark for mark in delimiters if _by_title(corpus, Sheet.of("", delimited_rows(head, mark))))
    sheet = Sheet.of("", delimited_rows(chain(head, lines), next(titled, delimiters[0])))
    if not (layout := _by_title(corpus, sheet) or _by_position(corpus, sheet)):
        raise _no_columns_error(corpus, sheet)
    return _table(corpus, [layout])


def read_workbook(corpus: Corpus) -> Table:
    """Every sheet that has the corpus's columns."""
    file = corpus.files[0]
    sheets = [sheet for sheet in workbook_sheets(file) if sheet.head]
    layouts = [layout for sheet in sheets if (layout := _by_title(corpus, sheet))] or _placed(corpus, sheets)
    if not layouts:
        raise _no_columns_error(corpus, max(sheets, key=_cell_count, default=Sheet.of("", iter(()))))
    model = max(layouts, key=lambda layout: len(layout.sheet.head))
    enough = max(1, min(_FEW_ROWS, len(model.sheet.head) - model.start))
    for sheet in sheets:
        if all(layout.sheet is not sheet for layout in layouts) and model.fitting_rows(sheet) >= enough:
            raise untitled_sheet_error(file, sheet, model.sheet)
    if len(model.choice) == 1:  # a sheet for each language
        layouts = [layout for layout in layouts if layout.sheet.language in (None, layout.choice[0][0])] or layouts
    check_one_split(file, [layout.sheet for layout in layouts])
    table = _table(corpus, layouts)
    if unread := [sheet.name for sheet in sheets if all(layout.sheet is not sheet for layout in layouts)]:
        table.notes.append(f"{file}: these sheets hold none of its text: {', '.join(unread)}.")
    return table


def _placed(corpus: Corpus, sheets: list[Sheet]) -> list[_Layout]:
    layouts = [layout for sheet in sheets if (layout := _by_position(corpus, sheet))]
    enough = min(_FEW_ROWS, max((len(layout.sheet.head) - layout.start for layout in layouts), default=0))
    return [layout for layout in layouts if len(layout.sheet.head) - layout.start >= enough]


def _delimiter(corpus: Corpus, line: str) -> str:
    if "\t" in line or (corpus.files[0].suffix != ".csv" and is_positional(corpus)):
        return "\t"
    return max(",;|", key=lambda mark: line.count(mark) - line.count(f"{mark} ") / 2)


def _by_title(corpus: Corpus, sheet: Sheet) -> _Layout | None:
    sample = sheet.sample
    for place, titles in enumerate(sample[:HEADER_WITHIN_ROWS]):
        if choice := _header_choice(corpus, titles, sample[:place], sample[place + 1 :]):
            return _Layout(sheet, choice, place + 1)
    return None


def _header_choice(corpus: Corpus, titles: Cells, above: Sample, below: Sample) -> Choice:
    """The columns to read if this row is the header. Only a title, which fills fewer cells, may stand above it."""
    width = _width(titles)
    is_widest = max(map(_width, above), default=0) < width
    choice = choose_columns(corpus, titles, below, loosely=is_widest and width > 1)
    return choice if is_widest or 1 < len(choice) == width else []


def _by_position(corpus: Corpus, sheet: Sheet) -> _Layout | None:
    if not (sample := sheet.sample):
        return None
    place = sample.index(fullest := _fullest(sample))
    start = place + 1 if is_header(corpus, fullest, sample[place + 1 :]) else 0
    choice = columns_by_position(corpus, sample[start:], len(fullest if start else sample[0]), bool(start))
    if not choice or contradicts(fullest, sample[place + 1 :], choice, bool(start)):
        return None
    return _Layout(sheet, choice, start)


def _no_columns_error(corpus: Corpus, sheet: Sheet) -> UserError:
    return no_columns_error(corpus, _fullest(sheet.sample), sheet.sample)


def _table(corpus: Corpus, layouts: list[_Layout]) -> Table:
    notes = []
    for layout in layouts:
        notes += ignored_columns_note(corpus, layout.titles, layout.choice)
        if layout.start > 1:
            line = layout.sheet.head[layout.start - 1][0]
            notes.append(f"{corpus}: line {line} was read as the header, and what stands above it was skipped.")
    languages = [language for language, _ in layouts[0].choice]
    places = [[index for _, index in layouts[0].choice]]
    for layout in layouts[1:]:
        languages += [language for language in dict(layout.choice) if language not in languages]
        places.append([dict(reversed(layout.choice)).get(language, _ABSENT) for language in languages])
    rows = (
        _rows(corpus, layout, own + [_ABSENT] * (len(languages) - len(own)))
        for layout, own in zip(layouts, places, strict=True)
    )
    return Table(languages, chain.from_iterable(rows), list(dict.fromkeys(notes)))


def _rows(corpus: Corpus, layout: _Layout, places: list[int]) -> Iterator[Row]:
    width, titles = layout.width, picked(layout.titles, places)
    for number, cells in layout.sheet.rows(layout.start):
        if len(cells) > width and not layout.sheet.name and "".join(cells[width:]).strip():
            raise UserError(
                f"{corpus}, line {number}: {len(cells)} cells where the first row has {width}. "
                "Put quotes around a cell that holds the separator, and double the quotes inside it."
            )
        # The header stands again where files were joined.
        if (chosen := picked(cells, places)) != titles and not is_total_row(cells):
            yield number, chosen


def _fullest(sample: Sample) -> Cells:
    return max(sample[:HEADER_WITHIN_ROWS], key=_width, default=[])


def _cell_count(sheet: Sheet) -> int:
    return sum(map(_width, sheet.sample))


def _width(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)
