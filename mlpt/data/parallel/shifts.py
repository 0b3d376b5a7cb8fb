"""Stretches where one column has slipped against the other, and the rows that belong together there."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mlpt.data.parallel.corners import find_corners
from mlpt.data.parallel.links import Band, Gap, Shape, find_links
from mlpt.data.parallel.odds import Lengths, Sides

type Words = Callable[[Sides, np.ndarray, np.ndarray], np.ndarray]  # log odds for sources beside targets

_SHORTEST, _MOST_ODDS = 5, -1.2  # a stretch is suspect if so many rows have less than these log odds on average
_CLIP = 3.0  # so that no single row decides that
_MARGIN = 4  # rows on either side of a stretch that are searched with it
_DRIFT = 5  # how far the shift may stray from that of the nearest corners
_GAP = Gap(opening=-4.0, going_on=-1.0)
_WORST_LINK = -4.0  # a wrong pair amid right ones stays a pair, and is judged as one
_IMPOSSIBLE = -30.0


def suspect_stretches(log_odds: np.ndarray) -> Iterator[range]:
    if len(log_odds) < _SHORTEST:
        return
    means = np.convolve(np.clip(log_odds, -_CLIP, _CLIP), np.ones(_SHORTEST) / _SHORTEST, "valid")
    firsts = np.flatnonzero(means < _MOST_ODDS)
    for run in np.split(firsts, np.flatnonzero(np.diff(firsts) > _SHORTEST + 2 * _MARGIN) + 1) if len(firsts) else ():
        yield range(max(run[0] - _MARGIN, 0), min(run[-1] + _SHORTEST + _MARGIN, len(log_odds)))


def realigned(sides: Sides, stretch: range, lengths: Lengths, words: Words | None) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the stretch, the row of its target, and whether the two are only what was left over."""
    rows, targets = np.array(stretch), np.full(len(stretch), -1)

    def by_length(sources: range, others: range, shapes: Sequence[Shape]) -> np.ndarray:
        scores = np.full((len(shapes), len(sources), len(others)), _IMPOSSIBLE, np.float32)
        scores[shapes.index((1, 1))] = lengths.log_odds(sides.log_ratios(rows[sources, None], rows[others]))
        return scores

    corners = np.array(find_corners(by_length, len(rows), len(rows)))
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
