"""The one way to read a text that is too long for one pass: in windows that overlap.

A window answers for its own stretch of the text, and reads a margin on each side of that as context. The stretches
lie end to end, so each piece is answered for once, and never at a cut edge.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mlpt.text.framing import Frame

_WIDEST_MARGIN = 128

Split = Callable[[list[int], int], list[list[int]]]  # as `Tokenizer.split`, which cuts at the ends of sentences


class Window(NamedTuple):
    ids: list[int]  # what the model reads, without marks
    text: int = 0  # the place of its text among those that were cut
    before: int = 0  # how many of the ids are context, at the start and at the end
    after: int = 0

    @property
    def own(self) -> list[int]:
        return self.ids[self.before : len(self.ids) - self.after]


def windows_of(texts: Iterable[list[int]], limit: int, split: Split) -> list[Window]:
    """In order, with at most `limit` ids each. A text that fits is one window, even if it is empty."""
    margin, windows = min(limit // 8, _WIDEST_MARGIN), []
    for place, ids in enumerate(texts):
        start = 0
        for own in [ids] if len(ids) <= limit else split(ids, limit - 2 * margin):
            end = start + len(own)
            before, after = min(margin, start), min(margin, len(ids) - end)
            windows.append(Window(ids[start - before : end + after], place, before, after))
            start = end
    return windows


def is_own(windows: Sequence[Window], frame: Frame, marks: bool = False) -> np.ndarray:
    """For each token of these windows, framed and end to end, whether its window answers for it.

    A word's state is the mean over its own pieces. A text's is the mean over those and the `marks` of its windows.
    """
    runs = [
        (len(frame.before), before, len(ids) - before - after, after, len(frame.after))
        for ids, _, before, after in windows
    ]
    return np.repeat(np.tile([marks, False, True, False, marks], len(runs)), np.array(runs, np.int64).ravel())
