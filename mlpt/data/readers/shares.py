"""Cuts a corpus into shares that workers can read at the same time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from mlpt.data.readers.data_sets import Dataset, hub_files
from mlpt.data.readers.files import File, Stretch
from mlpt.data.readers.grids.cells import RANGE
from mlpt.data.readers.suffixes import reader_of
from mlpt.data.sources import Corpus

_SCANNED_BYTES = 1 << 22
_SAMPLE_BYTES = 1 << 18


def shares_of(corpus: Corpus, share_bytes: int, work: Path) -> list[Corpus]:
    """Corpora of about this size whose rows, one after another, are those of the whole, with the same numbers.

    Only plain lines are cut inside a file: a cell may span lines, and a compressed file has no middle to start from. A
    data set on the hub can be read only through its shares, which are its files. They pass through the job's folder
    `work`.
    """
    if corpus.dataset and not Path(corpus.dataset.name).is_dir():
        return _hub_shares(corpus, corpus.dataset, work)
    if corpus.treatment.max_examples or corpus.is_table or corpus.paired:
        return [corpus]
    shares, waiting, size, groups = [], list[File](), 0, corpus.groups
    for index, group in enumerate(groups):
        first = index - len(waiting) // len(group)
        waiting += group
        size += (own := sum(file.path.stat().st_size for file in group))
        if size > share_bytes or index == len(groups) - 1:
            before = waiting[: -len(group)]
            is_cut = own > share_bytes and all(map(_is_plain, group))
            for files in _stretches(group, share_bytes) if is_cut else [group]:
                shares.append(corpus.model_copy(update={"files": (*before, *files), "first_group": first}))
                before, first = [], index
            waiting, size = [], 0
    return shares


def _hub_shares(corpus: Corpus, dataset: Dataset, work: Path) -> list[Corpus]:
    """Only one reader can know when `max_examples` are reached."""
    files = hub_files(dataset, work)
    groups = [files.names] if corpus.treatment.max_examples else [(name,) for name in files.names]
    listed = (dataset.model_copy(update={"files": files.model_copy(update={"names": names})}) for names in groups)
    return [corpus.model_copy(update={"dataset": own, "first_group": index}) for index, own in enumerate(listed)]


def _is_plain(file: File) -> bool:
    return not (reader_of(file) or file.is_packed or file.reading.encoding)


def _stretches(files: Sequence[File], share_bytes: int) -> list[Sequence[File]]:
    heads = [_bytes_at(file, 0, _SAMPLE_BYTES) for file in files]
    if any(b"\0" in head or b"\n" not in head for head in heads):  # UTF-16, or lines that end with CR
        return [files]
    step = max(1, int(share_bytes / sum(len(head) / head.count(b"\n") for head in heads)))
    cuts = [(0, (0,) * len(files))]
    for count, starts in enumerate(zip(*(_line_starts(file, step) for file in files), strict=False), 1):
        # A range of verses belongs to the line above it.
        if not any(RANGE.encode() in _bytes_at(file, start, 16) for file, start in zip(files, starts, strict=True)):
            cuts.append((count * step, starts))
    sizes = tuple(file.path.stat().st_size for file in files)
    return [
        [
            file.model_copy(update={"stretch": Stretch(start, end, lines)})
            for file, start, end in zip(files, starts, ends, strict=True)
        ]
        for (lines, starts), (_, ends) in pairwise([*cuts, (0, sizes)])
    ]


def _line_starts(file: File, step: int) -> Iterator[int]:
    """The offset after every `step`th line."""
    lines = offset = 0
    with file.path.open("rb") as raw:
        while block := raw.read(_SCANNED_BYTES):
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
            yield from (offset + 1 + ends[(-lines - 1) % step :: step]).tolist()
            lines, offset = lines + len(ends), offset + len(block)


def _bytes_at(file: File, start: int, count: int) -> bytes:
    with file.path.open("rb") as raw:
        raw.seek(start)
        return raw.read(count)
