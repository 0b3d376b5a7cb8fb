"""Stretches where one column has slipped against the other, and the rows that belong together there."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from mlpt.data.parallel.corners import find_corners
from mlpt.data.parallel.links import Band, Gap, Shape, find_links
from mlpt.data.parallel.odds import Lengths, Sides

type Words = Callable[[Sides, np.ndarray, np.ndarray], np.ndarray]  # log odds for sources beside targets

_SHORTEST = 5  # rows
_WRONG, _CLEAR = -1.2, 0.8  # mean log odds
_CLIP = 3.0  # so that no single row decides a mean
_MARGIN = 4  # rows on either side of a stretch that are searched with it
_REACH = 64  # the most rows between a wrong pair and the end of its stretch
_DRIFT = 5  # how far the shift may stray from that of the nearest corners
_GAP = Gap(opening=-4.0, going_on=-1.0)
_WORST_LINK = -4.0  # a wrong pair amid right ones stays a pair, and is judged as one
_IMPOSSIBLE = -30.0


def suspect_stretches(log_odds: np.ndarray) -> Iterator[range]:
    """Each holds a few wrong pairs in a row, and goes on until the pairs are clearly right again."""
    if len(log_odds) < _SHORTEST:
        return
    clipped = np.clip(log_odds, -_CLIP, _CLIP)
    are_wrong = _means(clipped, _SHORTEST) < _WRONG
    are_unclear = _means(are_wrong | (_means(clipped, 2 * _MARGIN + 1) < _CLEAR), 2 * _MARGIN + 1) > 0
    are_unclear &= _means(are_wrong, 2 * _REACH + 1) > 0  # a word list is never clear, and slow to search
    edges = np.flatnonzero(np.diff(are_unclear, prepend=False, append=False)).tolist()
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        if are_wrong[start:stop].any():
            yield range(start, stop)


def realigned(sides: Sides, stretch: range, lengths: Lengths, words: Words | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the stretch, the row of its target, and whether the two are only what was left over."""
    rows, targets = np.array(stretch), np.full(len(stretch), -1)

    def by_length(sources: range, others: range, shapes: Sequence[Shape]) -> np.ndarray:
        scores = np.full((len(shapes), len(sources), len(others)), _IMPOSSIBLE, np.float32)
        ratios = sides.log_ratios(rows[sources.start : sources.stop, None], rows[others.start : others.stop])
        scores[shapes.index((1, 1))] = lengths.log_odds(ratios)
        return scores

    corners = _filled_in(find_corners(by_length, len(rows), len(rows)))
    shifts = corners[:, 1] - corners[:, 0]

    def by_length_and_words(sources: range, others: range, shapes: Sequence[Shape]) -> np.ndarray:
        # Words are slow to weigh, so only the pairs near the shift of the corner before or after are.
        after = np.searchsorted(corners[:, 0], sources, "right")[:, None]
        own = np.array(others) - np.array(sources)[:, None]
        near = np.minimum(abs(own - shifts[after - 1]), abs(own - shifts[after])) <= _DRIFT
        scores, (down, right) = by_length(sources, others, shapes), np.nonzero(near)
        if words:
            scores[0, near] += words(sides, rows[sources.start + down], rows[others.start + right])
        return np.where(near, np.maximum(scores, _WORST_LINK), _IMPOSSIBLE)

    for link in find_links(by_length_and_words, Band.around(corners, _DRIFT), {(1, 1): 0.0}, _GAP):
        if link.source and link.target:
            targets[link.source.start] = link.target.start
    # A row that nothing was taken from stays as it is.
    untouched = np.setdiff1d(np.flatnonzero(targets < 0), targets)
    targets[untouched] = untouched
    left_over = targets < 0
    targets[left_over] = np.setdiff1d(np.arange(len(rows)), targets)
    return rows[targets], left_over


def _filled_in(corners: list[tuple[int, int]]) -> np.ndarray:
    """More corners where the shift stays the same, which makes the band between them thin."""
    points = []
    for start, stop in pairwise(np.array(corners)):
        height, width = stop - start
        count = max(1, height // _DRIFT) if abs(height - width) <= _DRIFT else 1
        points.append(np.linspace(start, stop, count, endpoint=False).round().astype(int))
    return np.concatenate([*points, corners[-1:]])


def _means(values: np.ndarray, width: int) -> np.ndarray:
    """Around each value."""
    return np.convolve(np.pad(values, width // 2, "edge"), np.ones(width) / width, "valid")
