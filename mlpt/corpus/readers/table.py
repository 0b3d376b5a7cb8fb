"""The table that every reader gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Row = tuple[int, Sequence[str]]  # its line or record number in the source, and its cells


@dataclass
class Table:
    languages: list[str]
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)  # complete only once the rows are read
