"""Tables of rows and columns, with or without a header: CSV, TSV and xlsx."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from mlpt.data.readers.files import File
from mlpt.data.readers.grids.cells import is_number, is_total_row, picked, unguarded
from mlpt.data.readers.grids.columns import Choice, Sample, choose_columns, ignored_columns_note, no_columns_error
from mlpt.data.readers.grids.delimited import delimited_sheet
from mlpt.data.readers.grids.positions import columns_by_position, contradicts, is_header, is_positional
from mlpt.data.readers.splits import split_of_name
from mlpt.data.readers.suffixes import READERS, Separated, Sheets, counted_in
from mlpt.data.readers.table import GROUP_STRIDE, HEADER_WITHIN_ROWS, Row, Sheet, Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError

Cells = Sequence[str]
_ABSENT = sys.maxsize  # the place of a language that a sheet lacks
_FEW_ROWS = 10  # a sheet with fewer, beside a longer one, may be a cover or a legend


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    choice: Choice
    start: int  # the rows before it are the header and what stands above that

    @property
    def titles(self) -> Cells:
        return self.sheet.sample[self.start - 1] if self.start else []

    @property
    def width(self) -> int:
        return len(self.titles or self.sheet.sample[0])

    def rows(self) -> Iterator[Row]:
        sheet, width, above = self.sheet, self.width, "header" if self.start else "first row"
        for number, cells in chain(sheet.head[self.start :], sheet.rest):
            if len(cells) > width and not sheet.name and "".join(cells[width:]).strip():
                raise UserError(
                    f"{sheet.file}, line {number}: {len(cells)} cells where the {above} has {width}. "
                    "Put quotes around a cell that holds the separator, and double the quotes inside it."
                )
            yield number, cells

    def fitting_rows(self, sheet: Sheet) -> int:
        """How many of a sheet's first rows have text in the chosen columns, and nothing beyond this table's."""
        return sum(
            all(cell.strip() and not is_number(cell) for cell in picked(cells, [index for _, index in self.choice]))
            and not "".join(cells[self.width :]).strip()
            for cells in sheet.sample
        )


def sheets_of(file: File, has_header: Callable[[Sheet], object], may_lack_header: bool = False) -> list[Sheet]:
    """Those that hold something. A text file is divided at the separator that gives it a header."""
    reader = READERS.get(file.suffix)
    if isinstance(reader, Sheets):
        sheets = reader.read(file)
    else:
        only_tabs = may_lack_header and (not isinstance(reader, Separated) or reader.usual == "\t")
        sheets = [delimited_sheet(file, has_header, only_tabs)]
    return [sheet for sheet in sheets if sheet.head]


def read_sheets(corpus: Corpus) -> Table:
    """Every sheet that has the corpus's columns."""
    sheets = sheets_of(corpus.files[0], partial(_by_title, corpus), is_positional(corpus))
    layouts = [layout for sheet in sheets if (layout := _by_title(corpus, sheet))] or _placed(corpus, sheets)
    if not layouts:
        sample = max((sheet.sample for sheet in sheets), key=lambda rows: sum(map(_width, rows)), default=[])
        raise no_columns_error(corpus, _fullest(sample), sample)
    model = max(layouts, key=lambda layout: len(layout.sheet.head))
    enough = max(1, min(_FEW_ROWS, len(model.sheet.head) - model.start))
    untitled = [sheet for sheet in unread_sheets(sheets, layouts) if model.fitting_rows(sheet) >= enough]
    if len(model.choice) == 1:  # a sheet for each language
        layouts = [layout for layout in layouts if layout.sheet.language in (None, layout.choice[0][0])] or layouts
    check_sheets(layouts, model.sheet, untitled)
    table = _table(corpus, layouts)
    if unread := ", ".join(sheet.name for sheet in unread_sheets(sheets, layouts)):
        table.notes.append(f"{model.sheet.file}: these sheets hold none of its text: {unread}.")
    return table


def unread_sheets(sheets: list[Sheet], layouts: list[Layout]) -> list[Sheet]:
    return [sheet for sheet in sheets if all(layout.sheet is not sheet for layout in layouts)]


def check_sheets(layouts: list[Layout], model: Sheet, untitled: list[Sheet]) -> None:
    if untitled:
        raise UserError(
            f"{model.file}: the sheet '{untitled[0].name}' has rows like those of '{model.name}', but not its header. "
            "Copy the header above them, or choose one sheet with --sheet."
        )
    # Read as one, sheets called Train and Test would put the test set into training.
    splits = {split_of_name(layout.sheet.name) or "train": layout.sheet.name for layout in layouts}
    if len(splits) > 1:
        names = " and ".join(map(repr, splits.values()))
        raise UserError(
            f"{model.file}: the sheets {names} are different splits. Choose one with --sheet, or save each as a file."
        )


def _placed(corpus: Corpus, sheets: list[Sheet]) -> list[Layout]:
    layouts = [layout for sheet in sheets if (layout := _by_position(corpus, sheet))]
    enough = min(_FEW_ROWS, max((len(layout.sheet.head) - layout.start for layout in layouts), default=0))
    return [layout for layout in layouts if len(layout.sheet.head) - layout.start >= enough]


def _by_title(corpus: Corpus, sheet: Sheet) -> Layout | None:
    """Only a title, which fills fewer cells, may stand above the header."""
    sample = sheet.sample
    for place, titles in enumerate(sample[:HEADER_WITHIN_ROWS]):
        width = _width(titles)
        is_widest = max(map(_width, sample[:place]), default=0) < width
        choice = choose_columns(corpus, titles, sample[place + 1 :], loosely=is_widest and width > 1)
        if choice and (is_widest or 1 < len(choice) == width):
            return Layout(sheet, choice, place + 1)
    return None


def _by_position(corpus: Corpus, sheet: Sheet) -> Layout | None:
    sample = sheet.sample
    place = sample.index(fullest := _fullest(sample))
    start = place + 1 if is_header(corpus, fullest, sample[place + 1 :]) else 0
    choice = columns_by_position(corpus, sample[start:], len(fullest if start else sample[0]), bool(start))
    if not choice or contradicts(corpus, fullest, sample[place + 1 :], choice, bool(start)):
        return None
    return Layout(sheet, choice, start)


def _table(corpus: Corpus, layouts: list[Layout]) -> Table:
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
        _rows(layout, own + [_ABSENT] * (len(languages) - len(own)), index * GROUP_STRIDE)
        for index, (layout, own) in enumerate(zip(layouts, places, strict=True))
    )
    counted, sheets = counted_in(corpus.files[0]), [layout.sheet.name for layout in layouts if len(layouts) > 1]
    return Table(languages, chain.from_iterable(rows), list(dict.fromkeys(notes)), counted, sheets=sheets)


def _rows(layout: Layout, places: list[int], before: int) -> Iterator[Row]:
    titles = picked(layout.titles, places)
    for number, cells in layout.rows():
        # The header stands again where files were joined.
        if (chosen := picked(cells, places)) != titles and not is_total_row(cells):
            yield before + number, chosen if layout.sheet.name else [*map(unguarded, chosen)]


def _fullest(sample: Sample) -> Cells:
    return max(sample[:HEADER_WITHIN_ROWS], key=_width, default=[])


def _width(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)
