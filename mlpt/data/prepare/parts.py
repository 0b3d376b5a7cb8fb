"""A corpus as it lies in the work folder: parts of normalised text, which the later stages share out."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlpt.data.readers.suffixes import counted_in
from mlpt.data.readers.table import GROUP_STRIDE
from mlpt.data.request import SourceFile
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError
from mlpt.support.storage import Record

CONTENTS = "contents.json"
_PASSAGE_ROWS = 256
_FEWEST_WHOLE_DOCUMENTS = 10  # of fewer, none can be spared whole for validation
_FEWEST_PASSAGES, _FEWEST_PASSAGES_OF_WHOLE_DOCUMENTS = 20, 5


class Plan(Record):
    """How a corpus is to be read."""

    shares: tuple[Corpus, ...]
    files: tuple[SourceFile, ...]


class Outline(Record):
    """Enough of a part to follow documents from one part into the next."""

    rows: int
    first_number: int
    last_number: int
    breaks: int  # rows that start a document, the first row aside
    last_rows: int  # since the last of those


class Contents(Record):
    """What reading a share of a corpus found."""

    languages: tuple[str, ...]
    counted: str
    sheets: tuple[str, ...]
    document_gap: int
    parts: tuple[Outline, ...]
    characters: tuple[int, ...]  # of each language
    notes: tuple[str, ...]


class Start(NamedTuple):
    """Where a part's first row stands in its corpus."""

    document: int
    position: int  # in that document


@dataclass(frozen=True)
class Part:
    index: int
    rows: int
    start: Start
    stem: Path  # of its files

    def path(self, kind: str) -> Path:
        return self.stem.with_suffix(f".{kind}")

    @property
    def checked_path(self) -> Path:
        return self.stem.parent.with_name("checked") / f"{self.index}.npz"

    def encoded_cells(self, kind: str = "txt") -> list[bytes]:
        """Row after row, as they were read."""
        return self.path(kind).read_bytes().split(b"\n")

    def cells(self, kind: str = "txt") -> list[str]:
        return [*map(bytes.decode, self.encoded_cells(kind))]

    def as_read(self, name: str) -> np.ndarray:
        """The rows' `numbers`, which rows are `starts` of documents, or the cells' own `lines` if they have any."""
        with np.load(self.path("npz")) as arrays:
            return arrays[name]

    def checked(self, name: str) -> np.ndarray:
        """One of the arrays that `check_part` wrote."""
        with np.load(self.checked_path) as arrays:
            return arrays[name]


@dataclass(frozen=True)
class Staged:
    """A corpus and the folder of its parts."""

    corpus: Corpus
    folder: Path
    as_written: bool = False  # for an imported tokeniser. Cleaning still goes by the normalised text.

    @property
    def plan_path(self) -> Path:
        return self.folder / "plan.json"

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(json.loads(self.plan_path.read_bytes()))

    @property
    def judge_path(self) -> Path:
        return self.folder / "judge.json"

    def share_path(self, index: int) -> Path:
        return self.folder / f"share-{index}"

    @cached_property
    def _shares(self) -> list[Contents]:
        paths = (self.share_path(index) / CONTENTS for index in range(len(self.plan.shares)))
        shares = [Contents.model_validate_json(path.read_bytes()) for path in paths]
        if not any(share.parts for share in shares):
            raise UserError(f"{self.corpus} holds no text. Check it, or leave it out.")
        return shares

    @property
    def languages(self) -> tuple[str, ...]:
        return self._shares[0].languages

    def place(self, group: int, column: int) -> tuple[str, str]:
        """The name of a column's file in a group of files, and what the numbers of its rows count."""
        corpus, contents = self.corpus, self._shares[0]
        if corpus.is_table:
            name, _ = corpus.place(group * GROUP_STRIDE)
            return f"{name}/{contents.sheets[group]}" if contents.sheets else name, contents.counted
        # Further variants of a language have a file, but no column.
        file = corpus.file_of(group, [language for language, _ in corpus.columns].index(self.languages[column]))
        return str(file), counted_in(file)

    @cached_property
    def has_documents(self) -> bool:
        return any(share.document_gap > 1 for share in self._shares)

    @cached_property
    def characters(self) -> dict[str, int]:
        return dict(zip(self.languages, np.sum([own.characters for own in self._shares], 0).tolist(), strict=True))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(chain(self.corpus.notes, *(share.notes for share in self._shares))))

    @cached_property
    def parts(self) -> list[Part]:
        parts: list[Part] = []
        document, position, last_number = -1, 0, None
        for number, share in enumerate(self._shares):
            for own, outline in enumerate(share.parts):
                if last_number is None or outline.first_number - last_number >= share.document_gap:
                    document, position = document + 1, 0
                parts.append(
                    Part(len(parts), outline.rows, Start(document, position), self.share_path(number) / str(own))
                )
                document, last_number = document + outline.breaks, outline.last_number
                position = outline.last_rows + (0 if outline.breaks else position)
        return parts

    @cached_property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @cached_property
    def documents(self) -> int:
        *_, last = (outline for share in self._shares for outline in share.parts)
        return self.parts[-1].start.document + last.breaks + 1

    def texts(self, part: Part) -> list[str]:
        """The cells after mending, row after row, as the tokeniser is to get them."""
        return arranged(part.cells("written" if self.as_written else "txt"), part.checked("origins"))

    def positions(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the number of its document, and its own number there."""
        rows, starts = np.arange(part.rows), part.as_read("starts")
        firsts = np.maximum.accumulate(np.where(starts, rows, -part.start.position))
        return part.start.document + starts.cumsum(), rows - firsts

    def passages(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the numbers of its document and of its passage there. A passage is held out whole."""
        documents, positions = self.positions(part)
        fewest = _FEWEST_PASSAGES if self.documents < _FEWEST_WHOLE_DOCUMENTS else _FEWEST_PASSAGES_OF_WHOLE_DOCUMENTS
        return documents, positions // min(_PASSAGE_ROWS, max(1, self.rows // fewest))


def columns_of(cells: list[str], width: int) -> list[list[str]]:
    return [cells[column::width] for column in range(width)]


def arranged(cells: list[str], origins: np.ndarray) -> list[str]:
    order = origins.ravel()
    return [cells[origin] for origin in order.tolist()] if (np.diff(order) < 0).any() else cells
