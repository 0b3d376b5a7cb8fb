"""The search for links between the lines of two texts that keep their order.

A path runs through a grid from (0, 0) to (source lines, target lines). Each step is a link of some shape, or passes a
line that has no partner. All paths within a band are summed, forward and backward, which gives each link a probability.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

type Shape = tuple[int, int]  # a link's source lines and target lines
# The log odds, against chance, that the link which starts at two lines is a translation: [shapes, sources, targets].
type Evidence = Callable[[range, range, Sequence[Shape]], np.ndarray]

TILE_ROWS = 32
_DETOUR = 120  # the most rows and columns from the diagonal between two corners, which keeps a band's size linear
_LEAST_PROBABILITY = 0.02


class Link(NamedTuple):
    """One side is empty if the other, a single line, has no partner."""

    source: range
    target: range
    probability: float

    @property
    def sides(self) -> tuple[range, range]:
        return self.source, self.target


class Gap(NamedTuple):
    """The log odds of a line without a partner: of the first in a run, and of each after it."""

    opening: float = -4.0
    going_on: float = -1.0


# A whole passage may be missing too. Were that cheap to open, the lines beside it would scatter over its length.
LONG_GAP = Gap(-14.0, -0.02)


@dataclass(frozen=True)
class Band:
    """The columns that are searched, in each row of the grid. Neither edge ever moves back."""

    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def around(cls, corners: ArrayLike, width: int) -> Self:
        """The rectangles between points that ascend from (0, 0) to the grid's end, and `width` lines around them."""
        rows, columns = np.asarray(corners).T
        each = np.arange(rows[-1] + 1)
        before, after = np.maximum(each - width, 0), np.minimum(each + width + 1, rows[-1])
        left = columns[np.maximum(np.searchsorted(rows, before) - 1, 0)]
        right = columns[np.minimum(np.searchsorted(rows, after, "right"), len(rows) - 1)]
        starts = np.maximum(left - width, np.interp(before - _DETOUR, rows, columns, left=0) - _DETOUR)
        stops = np.minimum(right + width, np.interp(after + _DETOUR, rows, columns) + _DETOUR)
        return cls(np.maximum(starts, 0).astype(int), np.minimum(stops, columns[-1]).astype(int) + 1)


def find_links(evidence: Evidence, band: Band, shapes: Mapping[Shape, float], gap: Gap) -> list[Link]:
    """Links that hold each line of both texts once, in order. `shapes` has the log odds of each shape."""
    grid = _Grid(evidence, band, shapes, gap)
    return _chosen(list(grid.likely_links()), grid.rows, grid.columns)


class _Grid:
    """Between two links, a path passes source lines first and target lines second, so that it is counted once."""

    def __init__(self, evidence: Evidence, band: Band, shapes: Mapping[Shape, float], gap: Gap) -> None:
        self.rows, self.columns = len(band.starts) - 1, int(band.stops[-1]) - 1
        self._windows = list(map(slice, band.starts.tolist(), band.stops.tolist()))
        self._shapes = list(shapes)
        self._opening, self._going_on = np.array([gap, LONG_GAP]).T[:, :, None]
        self._heights, self._widths = np.array(self._shapes).T[:, :, None]
        self._ring = int(self._heights.max()) + 1  # a link reaches no further, so only so many rows are held whole
        self._numbers = np.arange(self.columns + self._widths.max() + 1)
        self._scores = list(self._scored_rows(evidence, np.array([*shapes.values()], np.float32)))

    def _scored_rows(self, evidence: Evidence, priors: np.ndarray) -> Iterator[np.ndarray]:
        """For each row, [shapes, its window]. A link that runs past the end leads nowhere, whatever its score."""
        for first in range(0, self.rows + 1, TILE_ROWS):
            windows = self._windows[first : first + TILE_ROWS]
            left, right = windows[0].start, windows[-1].stop
            sources, targets = range(first, min(first + TILE_ROWS, self.rows)), range(left, min(right, self.columns))
            tile = np.zeros((len(priors), len(windows), right - left), np.float32)
            if sources and targets:
                tile[:, : len(sources), : len(targets)] = np.nan_to_num(evidence(sources, targets, self._shapes))
            for row, window in enumerate(windows):
                yield tile[:, row, window.start - left : window.stop - left] + priors[:, None]

    def _forward(self) -> Iterator[np.ndarray]:
        """For each row, the log of the summed paths that reach its cells."""
        kinds = np.arange(len(self._shapes))[:, None]
        arriving = np.full((len(kinds), self._ring, len(self._numbers)), -np.inf)
        arriving[0, 0, 0] = 0
        passed = np.full((2, len(self._numbers)), -np.inf)  # by passing the source line above, in either gap
        for row, (window, scores) in enumerate(zip(self._windows, self._scores, strict=True)):
            linked = np.logaddexp.reduce(arriving[:, row % self._ring, window])
            arriving[:, row % self._ring, window.start : window.stop + self._widths.max()] = -np.inf
            reached = self._with_runs(np.logaddexp(linked, np.logaddexp(*passed[:, window])))
            passed[:, window] = np.logaddexp(linked + self._opening, passed[:, window] + self._going_on)
            arriving[kinds, (row + self._heights) % self._ring, self._numbers[window] + self._widths] = reached + scores
            yield reached

    def likely_links(self) -> Iterator[Link]:
        forward = list(self._forward())
        total = forward[-1][-1]
        onward = np.full((self._ring, len(self._numbers)), -np.inf)  # the paths from the end of a link to the goal
        passing = np.full((2, len(self._numbers)), -np.inf)  # those from the row below, within a run of source lines
        for row in reversed(range(self.rows + 1)):
            window = self._windows[row]
            through = (
                self._scores[row] + onward[(row + self._heights) % self._ring, self._numbers[window] + self._widths]
            )
            leaving = np.logaddexp.reduce(through)
            if row == self.rows:
                leaving[-1] = 0
            leaving = self._with_runs(leaving[::-1])[::-1]
            onward[row % self._ring, self._windows[min(row + self._ring, self.rows)]] = -np.inf
            onward[row % self._ring, window] = np.logaddexp(leaving, np.logaddexp(*passing[:, window] + self._opening))
            passing[:, window] = np.logaddexp(leaving, passing[:, window] + self._going_on)
            probabilities = np.exp(forward[row] + through - total)
            for kind, offset in np.argwhere(probabilities > _LEAST_PROBABILITY).tolist():
                (height, width), column = self._shapes[kind], window.start + offset
                yield Link(range(row, row + height), range(column, column + width), probabilities[kind, offset].item())

    def _with_runs(self, paths: np.ndarray) -> np.ndarray:
        """To each cell of a row, add the paths that come from an earlier one by passing target lines."""
        costs = self._numbers[: len(paths) - 1] * self._going_on
        runs = np.logaddexp.accumulate(paths[:-1] - costs, axis=1) + costs + self._opening
        paths[1:] = np.logaddexp(paths[1:], np.logaddexp(*runs))
        return paths


def _chosen(candidates: list[Link], rows: int, columns: int) -> list[Link]:
    """The likeliest links first, as far as they fit together and are likelier than that their lines have no partner."""
    lone_sources, lone_targets = [1.0] * rows, [1.0] * columns
    for link in candidates:
        for lone, lines in (lone_sources, link.source), (lone_targets, link.target):
            for line in lines:
                lone[line] = max(lone[line] - link.probability, 0)
    kept = [Link(range(0), range(0), 1), Link(range(rows, rows), range(columns, columns), 1)]
    # The links that are likelier than not always fit together, and in this order each of them lands at the end.
    for link in sorted(candidates, key=lambda link: (-min(link.probability, 0.501), link.source.start)):
        place = bisect(kept, link.source.start, key=lambda other: other.source.start)
        is_wanted = link.probability > min(lone_sources[link.source.start], lone_targets[link.target.start])
        if is_wanted and _precedes(kept[place - 1], link) and _precedes(link, kept[place]):
            kept.insert(place, link)
    links: list[Link] = []
    for last, link in pairwise(kept):
        row, column = link.source.start, last.target.stop
        links += (Link(range(i, i + 1), range(column, column), lone_sources[i]) for i in range(last.source.stop, row))
        links += (Link(range(row, row), range(j, j + 1), lone_targets[j]) for j in range(column, link.target.start))
        links.append(link)
    return links[:-1]


def _precedes(first: Link, second: Link) -> bool:
    return first.source.stop <= second.source.start and first.target.stop <= second.target.start
