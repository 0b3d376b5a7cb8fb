"""A quick look that clears the pairs which are plainly right, so that only the others need weighing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlpt.data.parallel.lexicon import Lexicon
from mlpt.data.parallel.stems import STEM_BITS, STEM_COUNT, Stems

_SLOTS = 2048  # of the table that says which stems a sentence has
_LEAST_COUNT = 1.5  # of an entry
_STAYS = 0.1  # the chance that any other stem stands unchanged in the translation
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class _Expectations:
    """For each stem of one side, its likeliest translation, and the log odds if that is there and if it is not."""

    slots: np.ndarray
    if_found: np.ndarray  # in a sentence of one stem, and more than `if_missing`
    if_missing: np.ndarray

    @classmethod
    def of(cls, stems: np.ndarray, others: np.ndarray, counts: np.ndarray, occurrences: np.ndarray) -> Self:
        """`counts` ascend, so that the last entry of a stem is its best."""
        slots, chances = np.arange(STEM_COUNT) % _SLOTS, np.full(STEM_COUNT, _STAYS, np.float32)
        slots[stems], chances[stems] = others % _SLOTS, np.minimum(counts / (occurrences[0, stems] + 1), 0.9)
        by_chance = (occurrences[1].reshape(-1, _SLOTS).sum(0) + 1) / occurrences[1].sum()
        if_missing = np.log(1 - chances)
        return cls(slots, np.log(chances / by_chance[slots]) - if_missing, if_missing)

    def log_odds(self, stems: Stems, across: Stems) -> np.ndarray:
        present = np.zeros(len(stems) * _SLOTS, bool)
        starts = np.arange(0, len(present), _SLOTS)
        present[across.spread(starts) + (across.ids & _SLOTS - 1)] = True
        found = present.take(stems.spread(starts) + self.slots.take(stems.ids))
        gains = self.if_found.take(stems.ids) - stems.spread(np.log(across.lengths + 1, dtype=np.float32))
        return stems.sums(np.maximum(gains, 0) * found + self.if_missing.take(stems.ids))


def rough_log_odds(lexicon: Lexicon, sources: Stems, targets: Stems) -> np.ndarray:
    """For each row. What a pair taught is not left out, so this does not hold for the learned ones."""
    order = np.argsort(lexicon.counts, kind="stable")
    order = order[lexicon.counts[order] > _LEAST_COUNT]
    left, right, counts = lexicon.keys[order] >> STEM_BITS, lexicon.keys[order] % STEM_COUNT, lexicon.counts[order]
    forward = _Expectations.of(left, right, counts, lexicon.occurrences)
    backward = _Expectations.of(right, left, counts, lexicon.occurrences[::-1])
    odds = np.zeros(len(sources))
    for start in range(0, len(odds), _ROWS_AT_ONCE):
        source, target = (stems.cut(start, start + _ROWS_AT_ONCE) for stems in (sources, targets))
        odds[start : start + len(source)] = (forward.log_odds(source, target) + backward.log_odds(target, source)) / 2
    return odds
