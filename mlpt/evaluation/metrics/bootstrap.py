"""Confidence intervals and paired tests, by resampling the sentences of a test set (Koehn, 2004)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000
_SEED = 12345


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: np.ndarray  # test sets of one size are resampled alike, which is what pairs two estimates

    @property
    def interval(self) -> tuple[float, float]:
        """The central 95%."""
        low, high = np.percentile(self.resampled, [2.5, 97.5])
        return float(low), float(high)

    def p_value(self, other: "Estimate") -> float:
        """Two-sided: how often two equally good systems would differ this much on these sentences."""
        differences = self.resampled - other.resampled
        as_large = np.abs(differences - differences.mean()) >= abs(self.value - other.value) - 1e-9
        return (int(as_large.sum()) + 1) / (len(differences) + 1)


@dataclass(frozen=True)
class Tally:
    """What each sentence adds to a corpus score."""

    counts: np.ndarray  # [sentences, anything]
    formula: Callable[[list[float]], float]  # from the sums of the columns to the score
    signature: str = ""

    @classmethod
    def mean_of(cls, values: np.ndarray) -> "Tally":
        return cls(np.asarray(values, np.float64)[:, None], lambda sums: sums[0] / len(values))

    @property
    def value(self) -> float:
        return self.formula(self.counts.sum(0).tolist())

    def estimate(self) -> Estimate:
        random, counts, size = np.random.default_rng(_SEED), self.counts.astype(np.float64), len(self.counts)
        weights = (np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
        return Estimate(self.value, np.array([self.formula((drawn @ counts).tolist()) for drawn in weights]))
