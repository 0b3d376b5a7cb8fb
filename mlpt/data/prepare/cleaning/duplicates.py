"""Finds the first of each set of equal rows, in tasks whose size does not grow with the data.

Each run of rows sorts its keys. Each bucket then takes one range of keys from all the runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from mlpt.data.dropped import Fate
from mlpt.data.prepare.parts import Part, Staged
from mlpt.support.shared_work import Task

RUN_ROWS = 2_000_000


@dataclass(frozen=True)
class Run:
    parts: list[tuple[Staged, Part]]
    first_row: int  # among all the rows that are compared

    @property
    def sizes(self) -> list[int]:
        return [part.rows for _, part in self.parts]


class Duplicates:
    """Among these corpora. Do the tasks of `sorting`, then those of `comparing`, before asking for `repeats`."""

    def __init__(self, corpora: Sequence[Staged], folder: Path) -> None:
        self.corpora, self.folder = corpora, folder
        self.has_documents = any(staged.has_documents for staged in corpora)
        parts = [(staged, part) for staged in corpora for part in staged.parts]
        placed = zip(accumulate((part.rows for _, part in parts), initial=0), parts, strict=False)
        runs = (list(run) for _, run in groupby(placed, lambda entry: entry[0] // RUN_ROWS))
        self.runs = [Run([part for _, part in run], run[0][0]) for run in runs]

    def sorting(self) -> list[Task]:
        return [Task(self._path("sorted", at), partial(self._sort, run)) for at, run in enumerate(self.runs)]

    def comparing(self) -> list[Task]:
        return [Task(self._path("firsts", at), partial(self._compare, at)) for at in range(len(self.runs))]

    def repeats(self, run: Run) -> list[np.ndarray]:
        """For each of its parts, the rows that are not the first of their kind, and those that were dropped before."""
        repeats = np.ones(sum(run.sizes), bool)
        for bucket in range(len(self.runs)):
            rows = np.load(self._path("firsts", bucket), mmap_mode="r")
            start, end = rows.searchsorted([run.first_row, run.first_row + len(repeats)])
            repeats[rows[start:end] - run.first_row] = False
        return np.split(repeats, np.cumsum(run.sizes[:-1], dtype=int))

    def _path(self, kind: str, index: int) -> Path:
        return self.folder / f"{kind}-{index}.npy"

    def _sort(self, run: Run, draft: Path) -> None:
        """Only the run's first row of each key goes on, so no bucket can fill up with one line's copies."""
        rows = np.flatnonzero(np.concatenate([(part.checked("fates") == Fate.KEPT).any(1) for _, part in run.parts]))
        keys = np.concatenate([part.checked("hashes").sum(1) for _, part in run.parts])[rows]
        keys, firsts = np.unique(keys, return_index=True)
        with draft.open("wb") as file:
            np.save(file, np.stack([keys, (run.first_row + rows[firsts]).view(np.uint64)]))

    def _compare(self, bucket: int, draft: Path) -> None:
        count = len(self.runs)
        lowest, highest = np.uint64((bucket << 64) // count), np.uint64((bucket + 1 << 64) // count - 1)
        shares = []
        for run in range(count):
            table = np.load(self._path("sorted", run), mmap_mode="r")
            shares.append(np.array(table[:, table[0].searchsorted(lowest) : table[0].searchsorted(highest, "right")]))
        keys, rows = np.concatenate(shares, axis=1)
        with draft.open("wb") as file:
            np.save(file, np.sort(rows[np.unique(keys, return_index=True)[1]]).view(np.int64))
