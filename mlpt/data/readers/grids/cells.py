"""What stands in a table's cells besides sentences: numbers, totals, and the marks that other programs leave."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from operator import itemgetter

from mlpt.data.readers.table import GROUP_STRIDE, Row

_FORMULA_ERRORS = (
    "#N/A #NULL! #DIV/0! #VALUE! #REF! #NAME? #NUM! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN! "
    "#GETTING_DATA #ERROR! #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡VALOR! #¡REF! #¿NOMBRE? #¡DIV/0! "
    "#¡NUM! #VALOR! #NOME? #VALORE! #RIF! #N/B #WAARDE! #VERW! #NAAM? #Н/Д #ЗНАЧ! #ССЫЛКА! #ИМЯ? #ДЕЛ/0!"
)
_MISSING = frozenset(
    [*_FORMULA_ERRORS.split(), *(f"Err:{code}" for code in range(501, 541)), "__NULL__", "_ _ NULL _ _", r"\N", "<NA>"]
)
# Also words or fair translations of a short phrase, but of no sentence.
_MISSING_BESIDE_A_SENTENCE = frozenset(["NULL", "null", "NaN", "nan", "NA", "N/A", "n/a"])
_CHUNK_ROWS = 32
_SENTENCE_WORDS = 3
RANGE = "<range>"  # in eBible's files: the line above holds this verse too
_MARKS = _MISSING | _MISSING_BESIDE_A_SENTENCE | {RANGE}
_EXCEL_CONTROL = re.compile("_x00[01][0-9A-F]_")
_NUMBER = re.compile(r"[\W_]*\d[\W\d_]*(?:[eE][-+]?\d+)?")  # also a date, a price or a verse's 3:16
_IDENTIFIER = re.compile(r"(?=\D*\d)[!-~]+|https?://\S+")
_TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|sum|count|average|summe|gesamt|totale|totaal|somme|suma|jumla|итого|всего"
    r"|合计|总计|合計|المجموع)(?: rows| count)?[\W\d]*",
    re.IGNORECASE,
)


def unescaped(cell: str) -> str:
    """Excel stores a carriage return as `_x000D_`, and tables made from a workbook often keep that."""
    return _EXCEL_CONTROL.sub(" ", cell) if "_x00" in cell else cell


def unguarded(cell: str) -> str:
    """In CSV and TSV, an apostrophe keeps a spreadsheet from taking a cell for a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def is_missing(cell: str) -> bool:
    return cell.strip() in _MISSING


def may_be_missing(cell: str) -> bool:
    return cell.strip() in _MISSING_BESIDE_A_SENTENCE


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_identifier(cell: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(cell.strip()))


def says_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell.strip()))


def is_total_row(cells: Sequence[str]) -> bool:
    """A word such as "Total" with nothing but numbers beside it."""
    if not any(map(_TOTAL.match, cells)):
        return False
    words = [cell for cell in cells if cell.strip() and not is_number(cell)]
    return len(words) == 1 and says_total(words[0]) and any(map(is_number, cells))


def picked(cells: Sequence[str], places: Iterable[int]) -> list[str]:
    """A row may end before its last empty cells."""
    return [cells[place] if place < len(cells) else "" for place in places]


def column_of(rows: Iterable[Sequence[str]], index: int) -> list[str]:
    """The cells of one column that hold something."""
    cells = (row[index].strip() for row in rows if index < len(row))
    return [cell for cell in cells if cell and cell not in _MARKS]


def without_marks(rows: Iterable[Row]) -> Iterator[Row]:
    """A mark for a missing translation becomes an empty cell, and the verses of a range become one row."""
    verses: list[Row] = []
    for chunk in batched(rows, _CHUNK_ROWS):
        texts = [*chain.from_iterable(map(itemgetter(1), chunk))]
        if _MARKS.isdisjoint(map(str.strip, texts)) and "_x00" not in "".join(texts):  # as nearly all are
            if verses:
                yield _joined(verses)
            yield from chunk[:-1]
            verses = [chunk[-1]]
            continue
        for number, cells in chunk:
            cells = [*map(unescaped, cells)]
            is_marked = not _MARKS.isdisjoint(map(str.strip, cells))
            if is_marked:
                cells = _unmarked(cells)
            if verses and not (is_marked and RANGE in cells and number - verses[-1][0] < GROUP_STRIDE // 2):
                yield _joined(verses)
                verses = []
            verses.append((number, cells))
    if verses:
        yield _joined(verses)


def _unmarked(cells: Sequence[str]) -> list[str]:
    texts = [cell.strip() for cell in cells]
    has_sentence = any(len(text.split()) >= _SENTENCE_WORDS for text in texts if text not in _MISSING)
    return ["" if text in _MISSING or (has_sentence and text in _MISSING_BESIDE_A_SENTENCE) else text for text in texts]


def _joined(verses: list[Row]) -> Row:
    """A language that lacks one of the verses has no translation of the whole."""
    number, first = verses[0]
    if len(verses) == 1 and RANGE not in first:
        return verses[0]
    columns = zip(*(cells for _, cells in verses), strict=True)
    whole = (texts if texts[0] != RANGE and all(texts) else () for texts in columns)
    return number, [" ".join(text for text in texts if text != RANGE) for texts in whole]
