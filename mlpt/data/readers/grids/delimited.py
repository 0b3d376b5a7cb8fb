"""CSV and TSV. The `csv` module is not used, since there one stray quote swallows the rows after it."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import MAX_LINE_CHARACTERS, file_lines
from mlpt.data.readers.table import HEADER_WITHIN_ROWS, SAMPLE_ROWS, Row, Sheet

_MOST_OPEN_CELLS = 100
_MOST_ROWS_IN_CELL = 200  # lines that look like rows, beyond which a CSV's two quotes are taken for strays


def delimited_sheet(file: File, has_header: Callable[[Sheet], object], only_tabs: bool) -> Sheet:
    lines = file_lines(file)
    head = list(islice(lines, SAMPLE_ROWS))
    filled = [line for line in head if line.strip("\t,;| ")][:HEADER_WITHIN_ROWS] or [""]
    # A title above the header may hold any separator, so each of the first lines has its say.
    delimiters = list(dict.fromkeys("\t" if only_tabs or "\t" in line else _likeliest(line) for line in filled))
    titled = (mark for mark in delimiters if has_header(Sheet.of(file, delimited_rows(head, mark))))
    return Sheet.of(file, delimited_rows(chain(head, lines), next(titled, delimiters[0])))


def _likeliest(line: str) -> str:
    return max(",;|", key=lambda mark: line.count(mark) - line.count(f"{mark} ") / 2)


def delimited_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """A quote counts as quoting only where it encloses a whole cell. Anywhere else it is text."""
    remaining, number = iter(lines), 1
    ahead: deque[str] = deque()
    widths: set[int] = set()  # of the rows so far
    is_in_table, keep_quotes = False, delimiter == "\t"
    while (line := ahead.popleft() if ahead else next(remaining, None)) is not None:
        if not is_in_table and (not widths or delimiter in line) and line.startswith('"') and line.endswith('"'):
            keep_quotes = False  # the writer quotes every cell
        cells, unclosed = _cells(line, delimiter, keep_quotes)
        joined_lines = 0
        if unclosed:
            following = chain(list(ahead), _kept_in(ahead, remaining))
            if joined_lines := _continuation(line, following, delimiter, widths):
                record = "\n".join([line, *(ahead.popleft() for _ in range(joined_lines))])
                cells, _ = _cells(record, delimiter, keep_quotes)
        yield number, cells
        number += 1 + joined_lines
        if any(cells):
            widths.add(len(cells))
            is_in_table = is_in_table or sum(map(bool, cells)) > 1  # what stands above it may be a title


def _cells(record: str, delimiter: str, keep_quotes: bool) -> tuple[list[str], bool]:
    """The cells, and whether one of them opens a quote that is still open at the end."""
    if '"' not in record:
        return record.split(delimiter), False
    cells, unclosed = [], False
    for match in _cell_pattern(delimiter).finditer(record + delimiter):
        quoted = match["quoted"]
        unclosed |= match["unclosed"] is not None
        # Most TSV is written with no quoting, so there quotes are text unless the cell needed them.
        if quoted is None or (keep_quotes and quoted and not re.search('["\t\n]', quoted)):
            cells.append(match[0][:-1])
        else:
            cells.append(quoted.replace('""', '"'))
    if keep_quotes and len(cells) == 1:
        return record.split(delimiter), unclosed  # one side opens a quotation and the other happens to close one
    return cells, unclosed


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    end, inside = re.escape(delimiter), '(?:[^"]++|"")*+'
    return re.compile(rf'(?: *"(?P<quoted>{inside})"|(?P<unclosed>(?= *"{inside}\Z))?[^{end}]*){end}')


def _kept_in(ahead: deque[str], lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        ahead.append(line)
        yield line


def _continuation(line: str, following: Iterable[str], delimiter: str, widths: set[int]) -> int:
    """How many of the next lines belong to a quoted cell that `line` opens. None do if its quote is a stray."""
    lines, size, open_cells = [line], len(line), 1
    for text in following:
        lines.append(text)
        size += len(text) + 1
        rest = next(_cell_pattern(delimiter).finditer(f'"{text}{delimiter}'))
        if size > MAX_LINE_CHARACTERS or open_cells > _MOST_OPEN_CELLS:
            break
        if rest["unclosed"] is not None:
            continue
        if rest["quoted"] is None:
            break  # the next quote ends no cell
        if not _cells(f'"{text}', delimiter, keep_quotes=False)[1]:
            return len(lines) - 1 if _is_one_row(lines, delimiter, widths) else 0
        open_cells += 1
    return 0


def _is_one_row(lines: list[str], delimiter: str, widths: set[int]) -> bool:
    """Cells often hold commas and seldom tabs, so valid CSV is one row even if each of its lines looks like one."""
    width, widest = len(_cells("\n".join(lines), delimiter, keep_quotes=False)[0]), max(widths, default=0)
    fits = not widths or width == widest or (width > 1 and width in widths)
    # In prose a space follows a comma; between cells it does not.
    separator = re.compile("\t" if delimiter == "\t" else re.escape(delimiter) + "(?! )")
    are_rows = all(len(separator.findall(text)) >= max(1, min(width, widest or width) - 1) for text in lines if text)
    if delimiter == "\t":
        return fits and not are_rows
    return not are_rows or (fits and len(lines) <= _MOST_ROWS_IN_CELL)
