"""The rough course of two long texts through their grid, however much one of them lacks.

A few short stretches of the source are each looked for in the whole target. Those that are found, and that agree on
their order, cut the grid into rectangles, which are cut again in the same way. Three rounds do for 300,000 lines.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlpt.data.parallel.links import TILE_ROWS, Evidence

_PROBES = 16
_PROBED_SHAPES = {(1, 1): -0.2, (1, 2): -2.5, (2, 1): -2.5}
_SKIP = -5.0
_LEAST_LEAD = 4.0  # in log odds, of a stretch's best place over any other
_COLUMNS_AT_ONCE = 2048


class _Find(NamedTuple):
    row: int
    column: int
    lead: float


def find_corners(evidence: Evidence, rows: int, columns: int) -> list[tuple[int, int]]:
    """Points for `Band.around`. `evidence` is asked for links of one line with one or two."""
    return [(0, 0), *_corners_within(evidence, range(rows), range(columns)), (rows, columns)]


def _corners_within(evidence: Evidence, sources: range, targets: range) -> Iterator[tuple[int, int]]:
    count = min(_PROBES, len(sources) // (2 * TILE_ROWS)) if len(targets) > TILE_ROWS else 0
    middles = [sources[len(sources) * (2 * index + 1) // (2 * count)] for index in range(count)]
    finds = [_probe(evidence, range(row - TILE_ROWS // 2, row + TILE_ROWS // 2), targets) for row in middles]
    points = [(row, column) for row, column, _ in _best_chain([find for find in finds if find.lead > _LEAST_LEAD])]
    if points:
        ends = [(sources.start, targets.start), *points, (sources.stop, targets.stop)]
        for index, ((top, left), (bottom, right)) in enumerate(pairwise(ends)):
            yield from _corners_within(evidence, range(top, bottom), range(left, right))
            yield from points[index : index + 1]


def _probe(evidence: Evidence, sources: range, targets: range) -> _Find:
    """The end of the best run of links that lies anywhere in this strip."""
    width, shapes = len(targets), list(_PROBED_SHAPES)
    tiles = [targets[start : start + _COLUMNS_AT_ONCE] for start in range(0, width, _COLUMNS_AT_ONCE)]
    scores = np.concatenate([evidence(sources, tile, shapes) for tile in tiles], axis=2)
    best = np.zeros((len(sources) + 2, width + 2), np.float32)
    for row in range(len(sources)):
        np.maximum(best[row, 1:], best[row, :-1] + _SKIP, out=best[row, 1:])
        np.maximum(best[row + 1], best[row] + _SKIP, out=best[row + 1])
        for own, ((down, right), prior) in zip(scores, _PROBED_SHAPES.items(), strict=True):
            reached = best[row + down, right : right + width]
            np.fmax(reached, best[row, :width] + own[row] + prior, out=reached)
    by_column = best[:-1, :-1].max(0)
    column = int(by_column.argmax())
    row = int(best[:-1, column].argmax())
    by_column[max(column - 2 * TILE_ROWS, 0) : column + TILE_ROWS] = 0
    return _Find(sources.start + row, targets.start + column, float(best[row, column] - by_column.max()))


def _best_chain(finds: list[_Find]) -> list[_Find]:
    """The most finds that ascend in both texts, so that a chapter out of place is left out."""
    chains: list[list[_Find]] = [[]]
    for find in finds:
        fitting = [chain for chain in chains if not chain or chain[-1].column < find.column]
        chains.append([*max(fitting, key=_worth), find])
    return max(chains, key=_worth)


def _worth(chain: list[_Find]) -> tuple[int, float]:
    return len(chain), sum(find.lead for find in chain)
