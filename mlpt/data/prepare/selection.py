"""The second stage, which sees whole corpora: duplicates, the held-out split, and overlap with held-out text.

It works on 64-bit hashes alone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mlpt.data.prepare.cleaning import Fate, drop
from mlpt.data.prepare.parts import Part, Staged
from mlpt.data.reserved import RESERVED, are_reserved

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 400
FEWEST_ROWS_TO_SPLIT = 20
ROWS_PER_PASS = 20_000_000  # bounds the memory that finding duplicates takes
_HELD = "held.u64"
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, whose multiples spread evenly


class Selection:
    def __init__(self, corpora: Sequence[Staged], folder: Path, one_way: bool) -> None:
        self._corpora, self._folder = corpora, folder
        self.reserved_path = folder / RESERVED
        self._validated = {
            language
            for staged in corpora
            if staged.corpus.role == "valid"
            for language, size in zip(staged.contents.languages, staged.contents.characters, strict=True)
            if size
        }
        parallel = [staged for staged in corpora if staged.corpus.role == "parallel"]
        self._usage = Counter(language for staged in parallel for language in staged.contents.languages)
        groups = defaultdict(list)
        for staged in corpora:
            if staged.corpus.is_training:
                languages, directions = staged.contents.languages, staged.corpus.treatment.directions
                # The same pair for another direction is no duplicate.
                groups[frozenset(languages), directions, one_way and languages[0]].append(staged)
        self.groups: list[list[Staged]] = list(groups.values())
        self._group_of = {staged.folder: index for index, group in enumerate(self.groups) for staged in group}

    def group_path(self, index: int) -> Path:
        return self._folder / f"group-{index}"

    def select(self, index: int, draft: Path) -> None:
        """Mark duplicates and held-out rows in corpora of the same languages, and write the held-out hashes."""
        group = self.groups[index]
        parts = [part for staged in group for part in staged.parts]
        duplicates = dict(zip(parts, _duplicates(group), strict=True))
        threshold = self._threshold(group, duplicates)
        draft.mkdir()
        with (draft / _HELD).open("wb") as held_hashes:
            for part, ranks in self._ranks(group):
                fates = part.array("fates")
                drop(fates, duplicates[part][:, None], Fate.DUPLICATE)
                held = (fates == Fate.KEPT).any(1) & (ranks <= threshold)
                np.savez(draft / _verdict_name(part), fates=fates, held=held)
                held_hashes.write(part.array("hashes")[held].tobytes())

    def reserve(self, draft: Path, keep_overlap: bool) -> None:
        """Write the sorted hashes of the sentences that training must not see."""
        hashes = [np.fromfile(self.group_path(index) / _HELD, np.uint64) for index in range(len(self.groups))]
        for staged in self._corpora:
            if not staged.corpus.is_training and not keep_overlap:
                hashes += [part.array("hashes").ravel() for part in staged.parts]
        reserved = np.unique(np.concatenate(hashes))
        reserved[reserved != 0].tofile(draft)

    def verdicts(self, staged: Staged, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """The fate of each cell, and whether each row is for validation."""
        if not staged.corpus.is_training:
            fates = part.array("fates")
            return fates, np.ones(len(fates), bool)
        with np.load(self.group_path(self._group_of[staged.folder]) / _verdict_name(part)) as arrays:
            fates, held = arrays["fates"], arrays["held"]
        overlaps = are_reserved(part.array("hashes"), np.fromfile(self.reserved_path, np.uint64))
        drop(fates, (overlaps.any(1) & ~held)[:, None], Fate.OVERLAP)
        return fates, held

    def _threshold(self, group: list[Staged], duplicates: dict[Part, np.ndarray]) -> float:
        """Rows that rank at or below it are held out."""
        if self._validated.issuperset(group[0].contents.languages):
            return -1.0
        lowest = np.empty(0)
        for part, ranks in self._ranks(group):
            usable = (part.array("fates") == Fate.KEPT).any(1) & ~duplicates[part]
            lowest = np.sort(np.concatenate([lowest, ranks[usable]]))[:MAX_HELD_OUT]
        if len(lowest) < FEWEST_ROWS_TO_SPLIT:
            return -1.0
        return max(lowest[0], min(HELD_OUT_SHARE, lowest[-1]))

    def _ranks(self, group: list[Staged]) -> Iterator[tuple[Part, np.ndarray]]:
        """A number from 0 to 1 for each row, which agrees between corpora that may hold the same text.

        Monolingual files may be translations or variants of one another, so their rows rank by position. Parallel
        corpora may share a side, so theirs rank by the text of the language that most corpora have.
        """
        for staged in group:
            languages, start = staged.contents.languages, 1
            order = sorted(range(len(languages)), key=lambda i: (-self._usage[languages[i]], languages[i]))
            for part, rows in zip(staged.parts, staged.contents.part_rows, strict=True):
                if len(languages) == 1:
                    keys = np.arange(start, start + rows, dtype=np.uint64) * _GOLDEN
                else:
                    hashes = part.array("hashes")[:, order]
                    keys = hashes[np.arange(rows), (hashes != 0).argmax(1)]
                yield part, keys / 2.0**64
                start += rows


def _verdict_name(part: Part) -> str:
    return f"{part.folder.name}-{part.index}.npz"


def _duplicates(group: list[Staged]) -> list[np.ndarray]:
    """For each part, which rows repeat an earlier row of the group."""
    sizes = [rows for staged in group for rows in staged.contents.part_rows]
    parts = [part for staged in group for part in staged.parts]
    starts = np.cumsum([0, *sizes])
    repeats = np.zeros(starts[-1], bool)
    passes = 1 + len(repeats) // ROWS_PER_PASS
    for current in range(passes):
        keys, rows = [], []
        for part, start in zip(parts, starts, strict=False):
            sums = part.array("hashes").sum(1)
            chosen = np.flatnonzero((sums % passes == current) & (part.array("fates") == Fate.KEPT).any(1))
            keys.append(sums[chosen])
            rows.append(start + chosen)
        all_keys, all_rows = np.concatenate(keys), np.concatenate(rows)
        del keys, rows
        order = np.argsort(all_keys, kind="stable")
        all_keys = all_keys[order]
        repeats[all_rows[order[1:][all_keys[1:] == all_keys[:-1]]]] = True
    cleaned = [staged.corpus.treatment.clean for staged in group for _ in staged.parts]
    return [marks & clean for marks, clean in zip(np.split(repeats, starts[1:-1]), cleaned, strict=True)]
