"""Finds the columns of texts and labels in a table, in each of its sheets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mlpt.data.labelled.spellings import class_key
from mlpt.data.readers.files import File
from mlpt.data.readers.formats import records_sheet
from mlpt.data.readers.grids.cells import is_missing, is_number, may_be_missing, picked, says_total, unescaped
from mlpt.data.readers.grids.sheets import Layout, check_sheets, sheets_of, unread_sheets
from mlpt.data.readers.suffixes import READERS, Fields
from mlpt.data.readers.table import HEADER_WITHIN_ROWS, Sheet
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize

# Titles are compared without case, spaces and punctuation. Earlier ones win.
_LABEL_TITLES = "goldlabel", "label", "category", "class", "sentiment", "topic", "intent"
_TEXT_TITLES = (
    *(("premise", "hypothesis"), ("premise", "hypo"), ("sentence1", "sentence2"), ("text1", "text2")),
    *(("texta", "textb"), ("text",), ("sentence",), ("content",), ("review",), ("tweet",)),
)
_LANGUAGE_TITLES = "language", "lang"


@dataclass(frozen=True)
class Entry:
    place: str  # for messages
    titles: list[str]  # of the texts, then of the label
    texts: tuple[str, ...]
    label: str
    language: str | None
    total: str | None  # the row's first words, if they say "Total" or the like


def labelled_entries(file: File, columns: Sequence[str]) -> list[Entry]:
    """The rows that have a text and a label. A row that lacks one of them is refused."""
    if isinstance(reader := READERS.get(file.suffix), Fields):
        sheets = [records_sheet(file, list(reader.read(file)))]
    else:
        sheets = sheets_of(file, lambda sheet: _layout(sheet, columns))
    layouts = [layout for sheet in sheets if (layout := _layout(sheet, columns))]
    if not layouts:
        first = next((sheet.sample[0] for sheet in sheets if sheet.head), [])
        wanted = ", ".join(columns) or "text and label, or premise, hypothesis and label"
        raise UserError(f"{file} needs a header with the columns {wanted}. It starts with {', '.join(first)[:120]!r}.")
    if len({len(layout.choice) for layout in layouts}) > 1:
        raise UserError(f"{file} has sheets of single texts and sheets of pairs. Save each task as a file of its own.")
    entries = _without_totals([entry for layout in layouts for entry in _entries(file, layout, len(layouts) > 1)])
    for entry in entries:
        if not all(cells := [*entry.texts, entry.label]):
            raise UserError(
                f"{entry.place}: '{entry.titles[cells.index('')]}' is empty. Fill it in, or remove the row."
            )
    _check_numbers(entries)
    labels = {class_key(entry.label) for entry in entries}
    untitled = [sheet for sheet in unread_sheets(sheets, layouts) if _holds_examples(sheet, labels)]
    check_sheets(layouts, layouts[0].sheet, untitled)
    return entries


def _layout(sheet: Sheet, columns: Sequence[str]) -> Layout | None:
    usual = [(*texts, label) for texts in _TEXT_TITLES for label in _LABEL_TITLES]
    for start, (number, titles) in enumerate(sheet.head[:HEADER_WITHIN_ROWS], 1):
        folded = [_folded(title) for title in titles]
        for wanted in [tuple(map(_folded, columns))] if columns else usual:
            if {*wanted} <= {*folded}:
                if repeated := [title for title in wanted if folded.count(title) > 1]:
                    raise UserError(f"{sheet.file}, line {number}: two columns are called '{repeated[0]}'. Rename one.")
                return Layout(sheet, [(title, folded.index(title)) for title in wanted], start)
    return None


def _entries(file: File, layout: Layout, is_one_of_several: bool) -> Iterator[Entry]:
    sheet, (folded, places) = layout.sheet, zip(*layout.choice, strict=True)
    titles = [normalize(title) for title in picked(layout.titles, places)]
    stated = [place for place, title in enumerate(layout.titles) if _folded(title) in _LANGUAGE_TITLES][:1]
    origin = f"{file}, sheet '{sheet.name}'" if is_one_of_several else str(file)
    own_language = sheet.language if is_one_of_several else None
    for number, row in layout.rows():
        cells = [normalize(unescaped(cell)) for cell in row]
        *texts, label = wanted = picked(cells, places)
        if not any(wanted) or (_folded(label) == folded[-1] and tuple(map(_folded, wanted)) == folded):
            continue  # a row of other columns, or the header again where files were joined
        place, lead = f"{origin}, line {number}", next((cell for cell in cells if cell and not is_number(cell)), "")
        if not says_total(lead) and is_missing(label):  # such a text stays, as published test sets count it
            raise UserError(f"{place}: '{label}' marks an error or a missing value. Mend it, or remove the row.")
        language = "".join(picked(cells, stated)) or own_language
        yield Entry(place, titles, tuple(texts), label, language, lead if says_total(lead) else None)


def _without_totals(entries: list[Entry]) -> list[Entry]:
    """A row that starts with "Total" is an example only if its label is a class of other rows too."""
    classes = {class_key(entry.label) for entry in entries if not entry.total}
    own = Counter(class_key(entry.label) for entry in entries if entry.label == entry.total)

    def is_example(entry: Entry) -> bool:
        has_words = any(text and not is_number(text) for text in entry.texts)
        if entry.label == entry.total:  # the labels stand first, so it may be a class called "total"
            return has_words or own[class_key(entry.label)] > 1
        return has_words and class_key(entry.label) in classes

    return [entry for entry in entries if not entry.total or is_example(entry)]


def _check_numbers(entries: list[Entry]) -> None:
    """Among numbered classes, `n/a` or a lone `about 3` is a slip and no class."""
    counts = Counter(entry.label for entry in entries)
    words = {label: count for label, count in counts.items() if not is_number(label)}
    if len(words) < len(counts) - len(words) and 2 * sum(words.values()) < len(entries):
        for entry in entries:
            if entry.label in words and (words[entry.label] == 1 or may_be_missing(entry.label)):
                raise UserError(
                    f"{entry.place}: the label is '{entry.label}', where the others are numbers. "
                    "Mend it, or remove the row."
                )


def _holds_examples(sheet: Sheet, labels: set[str]) -> bool:
    """Whether labels stand beside texts in most of its rows. A legend names each label once, and a summary counts."""
    found = []
    for cells in sheet.sample:
        keys = [class_key(normalize(cell)) for cell in cells if cell.strip()]
        if any(key not in labels and not is_number(key) for key in keys):
            found += [key for key in keys if key in labels][-1:]
    return 2 * len(found) > len(sheet.head) and len(found) > len(set(found))


def _folded(title: str) -> str:
    return re.sub(r"[\W_]", "", normalize(title)).casefold()
