"""The table that every reader gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

HEADER_WITHIN_ROWS = 10  # a title may stand above it
SAMPLE_ROWS = 100
Row = tuple[int, Sequence[str]]  # its line or record number in the source, and its cells


@dataclass
class Table:
    languages: list[str]
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)  # complete only once the rows are read
