"""A part of a corpus that is small enough to count quickly."""

from math import ceil

import numpy as np

from mlpt.data.parallel.stems import offsets, runs
from mlpt.data.store import Store


def sampled_columns(store: Store, shard: int, columns: list[int], share: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each column, its pieces and where each text starts, in rows from all over the shard that have them all."""
    stored, bounds = store.shards[shard], store.offsets(shard)
    rows = np.linspace(0, stored.rows - 1, ceil(min(1, share) * stored.rows)).round().astype(np.intp)
    cells = rows[:, None] * len(stored.columns) + columns
    firsts, lengths = bounds[cells], bounds[cells + 1] - bounds[cells]
    whole = lengths.all(1)
    return [
        (store.tokens(shard)[runs(first, length)].astype(np.intp), offsets(length))
        for first, length in zip(firsts[whole].T, lengths[whole].T, strict=True)
    ]
