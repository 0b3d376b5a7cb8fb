"""CSV and TSV. The `csv` module is not used, since there one stray quote swallows the rows after it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from mlpt.corpus.readers.table import Row

DELIMITERS = "\t,;|"
_MAX_LINES_IN_CELL = 200


def delimited_rows(lines: Iterable[str], delimiter: str, first_number: int = 1) -> Iterator[Row]:
    """A quote counts as quoting only where it encloses a whole cell. Anywhere else it is text."""
    remaining, number = iter(lines), first_number
    ahead: deque[str] = deque()
    width, keep_quotes = 0, delimiter == "\t"
    while (line := ahead.popleft() if ahead else next(remaining, None)) is not None:
        if not width and line.startswith('"') and line.endswith('"'):
            keep_quotes = False  # the writer quotes every cell
        cells, unclosed = _cells(line, delimiter, keep_quotes)
        joined_lines = 0
        if unclosed:
            ahead.extend(islice(remaining, _MAX_LINES_IN_CELL - len(ahead)))
            if joined_lines := _continuation(line, ahead, delimiter, width or len(cells)):
                record = "\n".join([line, *(ahead.popleft() for _ in range(joined_lines))])
                cells, _ = _cells(record, delimiter, keep_quotes)
        yield number, cells
        number += 1 + joined_lines
        width = width or (len(cells) if any(cells) else 0)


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


def _continuation(line: str, ahead: deque[str], delimiter: str, width: int) -> int:
    """How many of the next lines belong to a quoted cell that `line` opens. None do if they look like rows."""
    lines = [line]
    for following in ahead:
        lines.append(following)
        if '"' in following:
            cells, unclosed = _cells("\n".join(lines), delimiter, keep_quotes=False)
            if not unclosed:
                # In prose a space follows a comma; between cells it does not.
                separator = re.compile("\t" if delimiter == "\t" else re.escape(delimiter) + "(?! )")
                are_rows = width > 1 and all(len(separator.findall(text)) >= width - 1 for text in lines if text)
                return len(lines) - 1 if len(cells) == width and not are_rows else 0
    return 0
