"""CSV and TSV. Each row keeps its bytes, and gains a cell at its end."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

from mlpt.documents.files import MAX_TEXT_BYTES, Text, check_size
from mlpt.documents.spans import Job
from mlpt.documents.strings import translated_string
from mlpt.documents.tables.column import find_column, first_rows, new_title, no_such_column
from mlpt.documents.tables.rows import delimited_rows


def rewrite_delimited(data: bytes, job: Job, delimiters: str) -> bytes:
    text = Text.of(data)
    raw_lines = text.content.split("\n")
    lines = [line.removesuffix("\r") for line in raw_lines]

    def cells_by_row(delimiter: str) -> Iterator[list[str]]:
        return (cells for _, cells in delimited_rows(lines, delimiter))

    heads = {mark: first_rows(cells_by_row(mark)) for mark in delimiters}
    # The right separator gives most of the first rows the same number of cells, and more than one.
    ranked = sorted(heads, key=lambda mark: _evenness(heads[mark]), reverse=True)
    delimiter, column = next(((mark, found) for mark in ranked if (found := find_column(heads[mark], job))), ("", None))
    if not column:
        raise no_such_column([heads[ranked[0]]], job)
    if column.header >= 0 and len(heads[delimiter][column.header]) == 1:
        # A table of one column has no separator, and its text may hold any of them without quotes.
        delimiter = min(delimiters, key=lambda mark: max(map(len, cells_by_row(mark))))
        column = find_column(heads[delimiter], job) or column
    width = max(map(len, cells_by_row(delimiter)))
    check_size(width * len(lines), MAX_TEXT_BYTES)  # short rows are filled up
    rows = pairwise(chain(delimited_rows(lines, delimiter), [(len(lines) + 1, [])]))
    for row, ((_, cells), (next_line, _)) in enumerate(rows):
        last = next_line - 2
        if row >= column.header and lines[last].strip():
            source = cells[column.place] if column.place < len(cells) else ""
            new = new_title(source, job) if row == column.header else _translated(source, job)
            added = delimiter * (width + 1 - len(cells)) + _spelled(new, source, delimiter)
            raw_lines[last] = lines[last] + added + raw_lines[last][len(lines[last]) :]
    return text.saved("\n".join(raw_lines))


def _evenness(head: list[list[str]]) -> tuple[int, int]:
    widths = Counter(len(cells) for cells in head if len(cells) > 1)
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _translated(source: str, job: Job) -> str:
    return "" if source.startswith("=") else translated_string(source, job)


def as_text(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _spelled(text: str, source: str, delimiter: str) -> str:
    text = text if text == source else as_text(text)
    needs_quotes = re.search(r'[\t\r\n]|\A"' if delimiter == "\t" else r'[,;|\t\r\n"]|\A ', text)
    return '"{}"'.format(text.replace('"', '""')) if needs_quotes else text
