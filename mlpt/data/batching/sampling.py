"""How often each language is drawn, and how a limit on repeats moves tokens from one corpus to the others."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from mlpt.support.storage import Record

Part = Annotated[float, Field(gt=0, lt=1)]


class SamplingConfig(Record):
    method: Literal["temperature", "unimax"] = "temperature"
    temperature: PositiveFloat = 3.3
    final_temperature: PositiveFloat | None = None  # anneal to this over the run
    max_epochs: PositiveFloat = 4.0  # UniMax's limit on repeats of one language
    max_passes: PositiveFloat | None = 40.0  # over any one corpus; what it cannot fill goes to the others
    copy_share: float = Field(0.0, ge=0, le=1)  # of the pairs, which get a number to copy
    # Shares of an update's tokens.
    mono_share: Part = 0.5  # beside pairs
    unpaired_share: Part = 0.5  # for back-translation
    labelled_share: Part = 0.5
    long_share: Part = 0.5  # for passages of documents
    replay_share: float = Field(0.0, ge=0, lt=1)  # of the pairs, and of the monolingual text

    @property
    def pass_limit(self) -> float | None:
        """UniMax keeps a higher limit of its own."""
        return self.max_passes and max(self.max_passes, self.max_epochs if self.method == "unimax" else 0)


def odds_of(share: float) -> float:
    return share / (1 - share)


def language_shares(
    sizes: np.ndarray,
    config: SamplingConfig,
    progress: float = 0.0,
    budget_tokens: float = np.inf,
    epoch_costs: np.ndarray | None = None,
) -> np.ndarray:
    """Each language's share of the text, given its size in tokens, at `progress` (0 to 1) through the run.

    `epoch_costs` is what one epoch of each language takes from the budget, where that is not just its size.
    """
    sizes = np.asarray(sizes, np.float64)
    if config.method == "unimax":
        amounts = _unimax(sizes, sizes if epoch_costs is None else epoch_costs, config.max_epochs, budget_tokens)
    else:
        final = config.final_temperature or config.temperature
        temperature = config.temperature + (final - config.temperature) * progress
        amounts = (sizes / sizes.max()) ** (1 / temperature)
    return amounts / amounts.sum()


def within_limits(amounts: np.ndarray, limits: np.ndarray, total: float) -> np.ndarray:
    """Share out `total` in proportion to `amounts`, but give none more than its limit."""
    order = np.argsort(limits / amounts)
    # For each number of those that reach their limit first, the factor by which the others would fill the total.
    factors = (total - (limits[order].cumsum() - limits[order])) / amounts[order][::-1].cumsum()[::-1]
    return np.minimum(amounts * factors.max(), limits)


def _unimax(sizes: np.ndarray, epoch_costs: np.ndarray, max_epochs: float, budget: float) -> np.ndarray:
    """Read equally much of each language, but none for more than `max_epochs` (Chung et al., 2023)."""
    order = np.argsort(sizes)
    limits, prices = sizes[order] * max_epochs, (epoch_costs / sizes)[order]
    for limit, price, price_of_rest in zip(limits, prices, prices[::-1].cumsum()[::-1], strict=True):
        if budget < limit * price_of_rest:
            return np.minimum(sizes * max_epochs, budget / price_of_rest)
        budget = max(0.0, budget - limit * price)
    return sizes
