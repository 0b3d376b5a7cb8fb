"""Settles what a recipe leaves to the data: `auto`, and the length of a run of `up to` so many steps."""

from math import log2
from typing import Any

import torch

from mlpt.config import config_from, most_steps
from mlpt.data.store import Role, Store
from mlpt.model.stored import Model
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.curriculum import Curriculum
from mlpt.training.setup.passes import steps_within_limit

_PAIR_WEIGHT = 5  # pairs are worth more passes than text that is translated anew each time


def resolve(values: dict[str, Any], store: Store, vocabulary: Tokenizer, teacher: Model | None) -> Curriculum:
    """Its `config` is the run's plan. Nothing changes that afterwards."""

    def curriculum_of(values: dict[str, Any]) -> Curriculum:
        config = config_from(values, _suited_settings(values, store))
        torch.manual_seed(config.train.seed)  # the objectives' heads are drawn here, and the model next
        return Curriculum(config, store, vocabulary, teacher)

    curriculum = curriculum_of(values)
    if (most := most_steps(values)) and (steps := steps_within_limit(curriculum)) < most:
        curriculum = curriculum_of(values | {"train.steps": steps})
        note = f"This data is enough for {steps:,} updates of the recipe's {most:,}. train.steps=N overrules that."
        curriculum.notes.insert(0, note)
    return curriculum


def _suited_settings(values: dict[str, Any], store: Store) -> dict[str, float]:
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
    config = config_from(values)
    suited_steps = max(100, 100 * round(100 * max(own, _PAIR_WEIGHT * paired) ** 0.5 / config.train.batch_tokens))
    steps = suited_steps if values.get("train.steps") == "auto" else config.train.steps

    def dropout(tokens: int) -> float:
        return min(0.3, max(0.0, 0.1 * log2(steps * config.train.batch_tokens / max(1, 4 * tokens))))

    return {
        # Pairs and labels are what a model overfits first, but dropout to suit them alone underfits the rest.
        "model.dropout": round((dropout(supervised or own) + 2 * dropout(everything)) / 3, 2),
        "train.steps": suited_steps,
        "train.lr": round(min(0.5 / config.model.width, 128 / config.model.width**2), 5),
        # Back-translation takes a third of an update for the new language. Without it, the pairs need that room.
        "sampling.replay_share": 0.8 if has_unpaired else 0.67,
    }
