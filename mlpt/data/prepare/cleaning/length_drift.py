"""Finds stretches of a parallel corpus where the lengths of the two sides stop following each other."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_WINDOW, _STEP = 50, 10
_LOWEST_CORRELATION = 0.35
# Lengths tell nothing where they are short or all alike, as in a glossary or a file sorted by length.
_LOWEST_MEAN, _LOWEST_SPREAD = 30, 0.25


def suspect_stretches(sizes: np.ndarray, numbers: np.ndarray) -> list[tuple[int, int]]:
    """The first and last line of each stretch. `sizes` is [rows, 2], and `numbers` gives each row's line."""
    filled = (sizes > 0).all(1)
    sizes, numbers = sizes[filled], numbers[filled]
    if len(sizes) < _WINDOW:
        return []
    windows = sliding_window_view(np.log(sizes), _WINDOW, axis=0)[::_STEP]
    means, spreads = windows.mean(2), windows.std(2)
    covariance = (windows[:, 0] * windows[:, 1]).mean(1) - means.prod(1)
    telling = ((means > np.log(_LOWEST_MEAN)) & (spreads > _LOWEST_SPREAD)).all(1)
    starts = np.flatnonzero(telling & (covariance < _LOWEST_CORRELATION * spreads.prod(1))) * _STEP
    return merge([(int(numbers[start]), int(numbers[start + _WINDOW - 1])) for start in starts])


def merge(stretches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join those of the ascending stretches that touch."""
    merged: list[tuple[int, int]] = []
    for first, last in stretches:
        start = merged.pop()[0] if merged and first <= merged[-1][1] + _STEP else first
        merged.append((start, last))
    return merged
