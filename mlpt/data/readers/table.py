"""What readers give: records, segments or sheets, each of which becomes a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

from mlpt.data.readers.files import File
from mlpt.text.language_names import is_well_known, language_of_loose_title, language_of_title

HEADER_WITHIN_ROWS = 10  # a title may stand above it
SAMPLE_ROWS = 100
GROUP_STRIDE = 1 << 40  # a row's number is its line, plus this for each group of files before its own
Row = tuple[int, Sequence[str]]  # its line or record number in the source, and its cells
Records = Iterator[tuple[int, dict[str, Any]]]  # each with that number
Segments = Iterator[tuple[str, str]]  # the name of a document, which may be empty, and one of its sentences


@dataclass
class Table:
    languages: list[str]
    rows: Iterator[Row]
    notes: list[str] = field(default_factory=list)  # complete only once the rows are read
    counted: str = "line"  # what the rows' numbers count
    document_gap: int = 1  # a row starts a document if its number is this far above that of the last row with text
    sheets: Sequence[str] = ()  # if there are several. Each is numbered as a group of files is.
    # If a row's cells stand on lines of their own, these are added under its number before the row is given.
    lines: dict[int, Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Sheet:
    """Also a text file's one table, which has no name."""

    file: File
    name: str
    head: list[Row]
    rest: Iterator[Row]

    @classmethod
    def of(cls, file: File, rows: Iterator[Row], name: str = "") -> Self:
        filled = (row for row in rows if any(map(str.strip, row[1])))
        return cls(file, name, list(islice(filled, SAMPLE_ROWS)), filled)

    @property
    def sample(self) -> list[Sequence[str]]:
        return [cells for _, cells in self.head]

    @property
    def language(self) -> str | None:
        """The one that its name states."""
        varieties = self.file.reading.varieties
        language = language_of_title(self.name, varieties) or language_of_loose_title(self.name, varieties)
        return language if language and is_well_known(language) else None
