"""What `auto` stands for in a recipe, given the data."""

from dataclasses import dataclass, replace
from math import log2
from typing import Any, Self

from mlpt.config import Config, config_from, most_steps
from mlpt.data.store import Role, Store

_PAIR_WEIGHT = 5  # pairs are worth more passes than text that is translated anew each time


@dataclass(frozen=True)
class Asked:
    """A job's settings by dotted key, of which some may wait for the data."""

    recipe: str | None
    values: dict[str, Any]

    @classmethod
    def of_run(cls, recipe: str | None, values: dict[str, Any], stored: Config) -> Self:
        """For a run that has begun. Whatever `values` leave out, or leave to the data, stays as it was settled."""
        planned = stored.flat()
        values = planned | values | ({"train.steps": stored.train.steps} if most_steps(values) else {})
        return cls(recipe, config_from(values, planned).flat())

    def with_steps(self, steps: int) -> Self:
        return replace(self, values=self.values | {"train.steps": steps})

    def config(self, store: Store | None = None) -> Config:
        config = config_from(self.values)
        if store:
            for _ in range(2):  # the dropout follows from the steps
                config = config_from(self.values, _suited_settings(config, store))
        return config


def _suited_settings(config: Config, store: Store) -> dict[str, float]:
    everything = own = supervised = paired = 0
    has_unpaired = False
    for index, shard in store.split("train").items():
        tokens, role = sum(column.tokens for column in shard.columns), store.roles[index]
        everything += (lessons := tokens * (2 if len(shard.directions) > 1 else 1))  # each side is a target in turn
        if role is not Role.REPLAY:
            own, supervised = own + tokens, supervised + lessons * (len(shard.columns) > 1)
        if role is Role.OWN:
            paired += tokens * (len(shard.columns) > 1)
            has_unpaired |= len(shard.columns) == 1

    def dropout(tokens: int) -> float:
        return min(0.3, max(0.0, 0.1 * log2(config.train.steps * config.train.batch_tokens / max(1, 4 * tokens))))

    return {
        # Pairs and labels are what a model overfits first, but dropout to suit them alone underfits the rest.
        "model.dropout": round((dropout(supervised or own) + 2 * dropout(everything)) / 3, 2),
        "train.steps": max(100, 100 * round(100 * max(own, _PAIR_WEIGHT * paired) ** 0.5 / config.train.batch_tokens)),
        "train.lr": round(min(0.5 / config.model.width, 128 / config.model.width**2), 5),
        # Back-translation takes a third of an update for the new language. Without it, the pairs need that room.
        "sampling.replay_share": 0.8 if has_unpaired else 0.67,
    }
