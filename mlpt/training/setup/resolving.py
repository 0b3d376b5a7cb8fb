"""Settles what a recipe leaves to the data: `auto`, and the length of a run of `up to` so many steps."""

from dataclasses import dataclass
from math import log2
from typing import Any

import torch

from mlpt.config import Config, config_from, most_steps
from mlpt.data.store import Role, Store
from mlpt.model.stored import Model
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.curriculum import Curriculum
from mlpt.training.setup.passes import steps_within_limit
from mlpt.training.setup.request import is_public

_PAIR_WEIGHT = 5  # pairs are worth more passes than text that is translated anew each time
_USUAL_STEPS, _BATCH_TOKENS = 2000, (512, 8192)
_VALIDATIONS, _FEWEST_TOKENS_BETWEEN_VALIDATIONS = 10, 250_000


def resolve(
    values: dict[str, Any], store: Store, vocabulary: Tokenizer, teacher: Model | None, parent: Model | None = None
) -> Curriculum:
    """Its `config` is the run's plan. Nothing changes that afterwards."""

    def curriculum_of(values: dict[str, Any]) -> Curriculum:
        config = suited_config(values, store, parent)
        torch.manual_seed(config.train.seed)  # the objectives' heads are drawn here, and the model next
        return Curriculum(config, store, vocabulary, teacher)

    curriculum = curriculum_of(values)
    if (most := most_steps(values)) and (steps := steps_within_limit(curriculum)) < most:
        curriculum = curriculum_of(values | {"train.steps": steps})
        note = f"This data is enough for {steps:,} updates of the recipe's {most:,}. train.steps=N overrules that."
        curriculum.notes.insert(0, note)
    return curriculum


@dataclass
class _Amounts:
    """Tokens of training text. Lessons count a pair once for each side that is a target."""

    own: int = 0
    paired: int = 0
    lessons: int = 0
    supervised_lessons: int = 0
    has_unpaired: bool = False

    @classmethod
    def of(cls, store: Store) -> "_Amounts":
        found = cls()
        for index, shard in store.split("train").items():
            tokens, role = sum(column.tokens for column in shard.columns), store.roles[index]
            found.lessons += (lessons := tokens * (2 if len(shard.directions) > 1 else 1))
            if role is not Role.REPLAY:
                found.own += tokens
                found.supervised_lessons += lessons * (len(shard.columns) > 1)
            if role is Role.OWN:
                found.paired += tokens * (len(shard.columns) > 1)
                found.has_unpaired |= len(shard.columns) == 1
        return found


def suited_config(values: dict[str, Any], store: Store, parent: Model | None) -> Config:
    """With a value for each `auto`. Later ones follow from earlier ones, whether those were `auto` or given."""
    amounts, draft, public = _Amounts.of(store), config_from(values), is_public(parent)
    auto: dict[str, float] = {}

    def settle(key: str, value: float) -> float:
        auto[key] = value
        return value if values.get(key) == "auto" else draft.flat()[key]

    # A public parent has less to learn, and less of its run goes to replay.
    tokens = (5_000 if public else 10_000) * max(amounts.own, _PAIR_WEIGHT * amounts.paired, 1) ** 0.5
    fewest, most = _BATCH_TOKENS
    batch = settle("train.batch_tokens", min(most, max(fewest, 2 ** round(log2(tokens / _USUAL_STEPS)))))
    steps = settle("train.steps", max(100, 100 * round(tokens / 100 / batch)))
    between = 0 if draft.valid.metric == "task" else _FEWEST_TOKENS_BETWEEN_VALIDATIONS  # labelling is quick
    settle("valid.every", int(max(steps / _VALIDATIONS, between / batch, 1)))

    def dropout(tokens: int) -> float:
        return min(0.3, max(0.0, 0.1 * log2(steps * batch / max(1, 4 * tokens))))

    # Pairs and labels are what a model overfits first, but dropout to suit them alone underfits the rest.
    mixed = (dropout(amounts.supervised_lessons or amounts.own) + 2 * dropout(amounts.lessons)) / 3
    settle("model.dropout", round(mixed, 2))
    width = draft.model.width
    relative_lr = min(0.01, 0.75 / width)
    settle("train.lr", round(relative_lr if draft.train.relative_lr else min(0.5 / width, 128 / width**2), 5))
    # Back-translation takes a third of an update for the new language. Without it, the pairs need that room.
    settle("sampling.replay_share", ((0.67, 0.8), (0.45, 0.6))[public][amounts.has_unpaired])
    return config_from(values, auto)
