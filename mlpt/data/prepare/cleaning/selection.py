"""The third stage, which sees whole corpora: duplicates, the held-out split, and overlap with held-out text."""

__lazy_modules__ = ["mlpt.text.sentences"]

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path

import numpy as np

from mlpt.data.dropped import Fate
from mlpt.data.prepare.cleaning.duplicates import Duplicates, Run
from mlpt.data.prepare.cleaning.rules import drop
from mlpt.data.prepare.parts import Part, Staged
from mlpt.data.reserved import are_reserved, in_languages, key_hashes
from mlpt.support.shared_work import Task
from mlpt.text.sentences import split_sentences

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT, MAX_HELD_OUT_OF_DOCUMENTS = 400, 4000  # rows
FEWEST_ROWS_TO_SPLIT = 20
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, whose multiples spread evenly
_LONGEST_REFRAIN = 40


class Selection:
    def __init__(self, corpora: Sequence[Staged], folder: Path, one_way: bool, keep_overlap: bool) -> None:
        self._corpora, self._path, self._keep_overlap = corpora, folder / "reserved.npz", keep_overlap
        self._validated = {
            language
            for staged in corpora
            if staged.corpus.role == "valid"
            for language, size in staged.characters.items()
            if size
        }
        parallel = [staged for staged in corpora if staged.corpus.role == "parallel"]
        self._usage = Counter(language for staged in parallel for language in staged.languages)
        groups = defaultdict(list)
        for staged in corpora:
            if staged.corpus.is_training:
                # The same pair for another direction is no duplicate.
                directions = staged.corpus.treatment.directions, one_way and staged.languages[0]
                groups[frozenset(staged.languages), directions].append(staged)
        self._groups = [Duplicates(group, folder / f"group-{at}") for at, group in enumerate(groups.values())]
        self._homes = {
            part.stem: (number, _marked_path(group, run))
            for number, group in enumerate(self._groups)
            for run in group.runs
            for _, part in run.parts
        }

    def stages(self) -> Iterator[tuple[str, list[Task]]]:
        groups = self._groups
        yield "Sorting sentences", [task for group in groups for task in group.sorting()]
        yield "Finding duplicates", [task for group in groups for task in group.comparing()]
        runs = [(group, run) for group in groups for run in group.runs]
        yield "Removing duplicates", [Task(_marked_path(*run), partial(self._mark, *run)) for run in runs]
        yield "Holding out text", [Task(self._path, self._reserve)]

    @cached_property
    def reserved(self) -> np.ndarray:
        """The sorted hashes of the sentences that training must not see."""
        with np.load(self._path) as arrays:
            return arrays["reserved"]

    @cached_property
    def _thresholds(self) -> np.ndarray:
        """For each group. Rows that rank at or below it are held out."""
        with np.load(self._path) as arrays:
            return arrays["thresholds"]

    def verdicts(self, staged: Staged, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """The fate of each cell, and whether each row is for validation."""
        if not staged.corpus.is_training:
            return part.checked("fates"), np.ones(part.rows, bool)
        group, path = self._homes[part.stem]
        with np.load(path) as arrays:
            fates = arrays[_name(staged, part)]
        held = (fates == Fate.KEPT).any(1) & (self._ranks(staged, part) <= self._thresholds[group])
        if Fate.OVERLAP in staged.corpus.rules:
            overlaps = are_reserved(part.checked("hashes"), self.reserved).any(1)
            overlaps[part.checked("alias_rows")[are_reserved(part.checked("aliases"), self.reserved)]] = True
            drop(fates, (overlaps & ~held)[:, None], Fate.OVERLAP)
        return fates, held

    def _mark(self, group: Duplicates, run: Run, draft: Path) -> None:
        """Write each part's fates, and the ranks and hashes of the rows that could be held out."""
        arrays = {}
        ranks, hashes = np.empty(0), np.empty((0, len(group.corpora[0].languages)), np.uint64)
        for (staged, part), repeats in zip(run.parts, group.repeats(run), strict=True):
            arrays[_name(staged, part)] = fates = part.checked("fates")
            if Fate.DUPLICATE in staged.corpus.rules:
                drop(fates, (repeats & ~_refrains(staged, part, repeats))[:, None], Fate.DUPLICATE)
            usable = (fates == Fate.KEPT).any(1)
            ranks = np.concatenate([ranks, self._ranks(staged, part)[usable]])
            hashes = np.concatenate([hashes, part.checked("hashes")[usable]])
            lowest = ranks <= _lowest(group, ranks).max(initial=-1)
            ranks, hashes = ranks[lowest], hashes[lowest]
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, ranks=ranks, hashes=hashes, **arrays)

    def _reserve(self, draft: Path) -> None:
        thresholds = [self._threshold(group) for group in self._groups]
        hashes = [
            own[ranks <= threshold].ravel()
            for group, threshold in zip(self._groups, thresholds, strict=True)
            for ranks, own in _candidates(group)
        ]
        is_any_paired = any(staged.corpus.paired for staged in self._corpora)
        for staged in self._corpora:
            if not staged.corpus.is_training and not self._keep_overlap:
                hashes += [part.checked("hashes").ravel() for part in staged.parts]
                if is_any_paired:  # the same paragraph would be split there
                    hashes += [_sentence_hashes(staged, part) for part in staged.parts]
        reserved = np.unique(np.concatenate(hashes))
        with draft.open("wb") as file:
            np.savez(file, thresholds=thresholds, reserved=reserved[reserved != 0])

    def _threshold(self, group: Duplicates) -> float:
        lowest = np.empty(0)
        for ranks, _ in _candidates(group):
            lowest = _lowest(group, np.concatenate([lowest, ranks]))
        if self._validated.issuperset(group.corpora[0].languages) or len(lowest) < FEWEST_ROWS_TO_SPLIT:
            return -1.0
        return max(lowest[0], min(HELD_OUT_SHARE, lowest[-1]))

    def _ranks(self, staged: Staged, part: Part) -> np.ndarray:
        """A number from 0 to 1 for each row, which agrees between corpora that may hold the same text.

        Monolingual files may be translations or variants of one another, so their passages rank by position. Parallel
        corpora may share a side, so their rows rank by the text of the language that most corpora have.
        """
        languages = staged.languages
        if len(languages) == 1:
            documents, passages = staged.passages(part)
            return (1 + documents + passages * staged.documents).astype(np.uint64) * GOLDEN / 2.0**64
        order = sorted(range(len(languages)), key=lambda i: (-self._usage[languages[i]], languages[i]))
        hashes = part.checked("hashes")[:, order]
        return hashes[np.arange(part.rows), (hashes != 0).argmax(1)] / 2.0**64


def _sentence_hashes(staged: Staged, part: Part) -> np.ndarray:
    cells = zip(part.cells(), cycle(staged.languages))
    found = [(sentence, code) for text, code in cells for sentence in split_sentences(text, code)]
    return in_languages(key_hashes(sentence for sentence, _ in found), (code for _, code in found))


def _refrains(staged: Staged, part: Part, repeats: np.ndarray) -> np.ndarray:
    """Short lines between two new ones of their document. "Yes." belongs to its story, however often it is said."""
    continues = staged.positions(part)[1] > 0
    are_inside = np.zeros(part.rows, bool)
    are_inside[1:-1] = continues[1:-1] & continues[2:] & ~repeats[:-2] & ~repeats[2:]
    return are_inside & (part.checked("sizes")[:, 0] <= _LONGEST_REFRAIN)


def _lowest(group: Duplicates, ranks: np.ndarray) -> np.ndarray:
    return np.sort(ranks)[: MAX_HELD_OUT_OF_DOCUMENTS if group.has_documents else MAX_HELD_OUT]


def _candidates(group: Duplicates) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for run in group.runs:
        with np.load(_marked_path(group, run)) as arrays:
            yield arrays["ranks"], arrays["hashes"]


def _marked_path(group: Duplicates, run: Run) -> Path:
    return group.folder / f"marked-{run.first_row}.npz"


def _name(staged: Staged, part: Part) -> str:
    return f"{staged.folder.name}-{part.index}"
