"""How often each language is drawn."""

import numpy as np

from mlpt.config import SamplingConfig


def language_shares(
    sizes: np.ndarray, config: SamplingConfig, progress: float = 0.0, budget_tokens: float = np.inf
) -> np.ndarray:
    """Each language's share of the tokens, given its size in tokens, at `progress` (0 to 1) through the run."""
    sizes = np.asarray(sizes, np.float64)
    if config.method == "unimax":
        amounts = _unimax(sizes * config.max_epochs, budget_tokens)
    else:
        final = config.final_temperature or config.temperature
        temperature = config.temperature + (final - config.temperature) * progress
        amounts = (sizes / sizes.max()) ** (1 / temperature)
    return amounts / amounts.sum()


def _unimax(limits: np.ndarray, budget: float) -> np.ndarray:
    """Spend the budget as evenly as each language's limit allows (Chung et al., 2023)."""
    amounts = np.empty_like(limits)
    for served, language in enumerate(np.argsort(limits)):
        amounts[language] = min(limits[language], budget / (len(limits) - served))
        budget -= amounts[language]
    return amounts
