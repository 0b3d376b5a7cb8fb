"""Randomness as a function of keys: nothing to store, and any rank can compute any part of it."""

import numpy as np

_BLOCK_ROWS = 1 << 9
_WINDOW_ROWS = 1 << 18


def mix(keys: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """64 well-mixed bits for each key and salt, by SplitMix64's finaliser."""
    bits = keys.astype(np.uint64) + (np.atleast_1d(salt).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def uniform(keys: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """A number in [0, 1) for each key and salt."""
    return (mix(keys, salt) >> 32) / 2.0**32


def shuffled_rows(positions: np.ndarray, sizes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The row at each position of an endless stream that reads its `size` rows once an epoch, in a fresh order.

    Rows are shuffled within a window of blocks drawn from the whole stream. So a huge corpus is well mixed, yet the
    pages in use at any time fit the file cache.
    """
    epochs, positions = np.divmod(positions, sizes)
    keys = mix(keys, epochs)
    windows, inside = np.divmod(positions, _WINDOW_ROWS)
    starts = windows * _WINDOW_ROWS
    rows = starts + _permute(inside, np.minimum(_WINDOW_ROWS, sizes - starts), mix(keys, windows))
    blocks, inside = np.divmod(rows, _BLOCK_ROWS)
    whole_blocks = sizes // _BLOCK_ROWS
    moved = (blocks < whole_blocks) & (sizes > _WINDOW_ROWS)
    blocks[moved] = _permute(blocks[moved], whole_blocks[moved], keys[moved])
    return blocks * _BLOCK_ROWS + inside


def _permute(indexes: np.ndarray, sizes: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A keyed permutation of range(size): a Feistel network on a square, repeated until it lands in range."""
    sides = np.ceil(np.sqrt(sizes)).astype(np.int64)
    result = indexes.copy()
    pending = np.arange(len(indexes))
    while len(pending):
        side, key = sides[pending], keys[pending]
        left, right = np.divmod(result[pending], side)
        for turn in range(4):
            left, right = right, (left + (mix(key, right * 4 + turn) >> 1).astype(np.int64) % side) % side
        result[pending] = left * side + right
        pending = pending[result[pending] >= sizes[pending]]
    return result
