"""The rules that judge a row by itself. Each cell gets a fate: kept, or the reason why not."""

from collections.abc import Sequence

import numpy as np

from mlpt.data.dropped import Fate
from mlpt.text.scripts import is_dense

MAX_LENGTH_RATIO = 3
_LENGTH_SLACK = 15  # added to both lengths, since "UK" may rightly become five words
_SHORTEST_COPY_WORDS, _SHORTEST_COPY_SIZE = 3, 40  # names and dates are rightly the same in many languages


def sizes_of(texts: Sequence[str], language: str) -> np.ndarray:
    """Lengths that compare across scripts: characters, but UTF-8 bytes for Chinese, Japanese and Korean."""
    return np.fromiter(map(len, map(str.encode, texts) if is_dense(language) else texts), np.int64, len(texts))


def empty_fates(sizes: np.ndarray, reason: Fate, is_on: bool) -> np.ndarray:
    """The first fate of each cell. `sizes` and the result are [rows, columns]."""
    fates = np.zeros(sizes.shape, np.uint8)
    if is_on:
        drop(fates, sizes == 0, reason)
    else:
        fates[sizes == 0] = reason
    return fates


def copies(firsts: Sequence[str], sizes: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """The cells that were left untranslated. `firsts` is the first column's text."""
    found = (hashes == hashes[:, :1]) & (sizes > 0)
    found[:, 0] = False
    for row in np.flatnonzero(found.any(1)).tolist():
        words = sum(any(map(str.isalpha, word)) for word in firsts[row].split())
        found[row] &= words >= _SHORTEST_COPY_WORDS or sizes[row].max() >= _SHORTEST_COPY_SIZE
    return found


def extreme_lengths(sizes: np.ndarray) -> np.ndarray:
    padded = np.ma.masked_array(sizes + _LENGTH_SLACK, sizes == 0)
    usual = padded[:, ::-1] if sizes.shape[1] == 2 else np.ma.median(padded, axis=1, keepdims=True)
    return (np.ma.maximum(padded / usual, usual / padded) > MAX_LENGTH_RATIO).filled(False)


def drop(fates: np.ndarray, cells: np.ndarray, reason: Fate) -> None:
    """Give `reason` to those of `cells` that are still kept. A sentence whose last translation is gone goes too."""
    cells = cells & (fates == Fate.KEPT)
    fates[cells] = reason
    kept = fates == Fate.KEPT
    fates[kept & (cells.any(1) & (kept.sum(1) < 2))[:, None]] = reason
