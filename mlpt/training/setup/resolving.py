"""Settles what a recipe leaves to the data: `auto`, and the length of a run of `up to` so many steps."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from math import log2

import torch

from mlpt.config import MAY_BE_AUTO, Config, ValidConfig, Values, config_from, most_steps
from mlpt.data.store import Role, Store
from mlpt.model.stored import Model
from mlpt.objectives.mixture import OBJECTIVES
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.curriculum import Curriculum
from mlpt.training.setup import new_model
from mlpt.training.setup.passes import steps_within_limit
from mlpt.training.setup.request import is_public
from mlpt.training.setup.speed import Speed

_PAIR_WEIGHT = 5  # pairs are worth more passes than text that is translated anew each time
_USUAL_STEPS, _BATCH_TOKENS = 2000, (512, 8192)
_VALIDATIONS, _FEWEST_TOKENS_BETWEEN_VALIDATIONS = 10, 250_000
_NEW_MODELS_VALIDATIONS = 4  # its last is nearly always its best
_NARROW_WIDTH = 128
_VALIDATED_SHARE, _FEWEST_VALIDATED = 0.015, 10


def resolve(
    values: Values,
    store: Store,
    vocabulary: Tokenizer,
    teacher: Model | None,
    parent: Model | None = None,
    speed: Speed | None = None,
) -> Curriculum:
    """Its `config` is the run's plan. Only the clock of `train.minutes` changes that afterwards, and only its length.

    With a `speed`, the length follows from that and `train.minutes`.
    """

    def curriculum_of(values: Values) -> Curriculum:
        config = suited_config(values, store, parent, speed)
        torch.manual_seed(config.train.seed)  # the objectives' heads are drawn here, and the model next
        return Curriculum(config, store, vocabulary, teacher)

    curriculum = curriculum_of(values)
    if not speed and (most := most_steps(values)) and (steps := steps_within_limit(curriculum)) < most:
        curriculum = curriculum_of(values | {"train.steps": steps})
        note = f"This data is enough for {steps:,} updates of the recipe's {most:,}. train.steps=N overrules that."
        curriculum.notes.insert(0, note)
    if speed or new_model.is_designed(values):
        curriculum.notes[:0] = _choices(values, curriculum, speed)
    return curriculum


def _choices(values: Values, curriculum: Curriculum, speed: Speed | None) -> Iterator[str]:
    train, plan = curriculum.config.train, curriculum.config.flat()
    if speed:
        yield (
            f"At {speed.ceiling / 1e9:,.0f} GFLOP/s, train.minutes={train.minutes:g} is enough for about "
            f"{train.steps:,} updates. The run corrects that as it goes."
        )
    asked = config_from(values).flat()
    keys = [key for key in MAY_BE_AUTO if values.get(key) == "auto" and key != "train.steps"]
    unused = tuple(f"objectives.{name}." for name in OBJECTIVES if name not in curriculum.objectives)
    keys = [key for key in keys if not key.startswith(unused)]
    keys += [key for key in ("valid.sentences", "valid.bleu_sentences") if plan[key] != asked[key]]
    chosen = [f"{key}={plan[key]}" for key in keys]
    if chosen:
        yield f"With {len(curriculum.vocabulary):,} pieces, mlpt chose {' '.join(chosen)}."


@dataclass
class _Amounts:
    """Tokens of training text. Lessons count a pair once for each side that is a target."""

    own: int = 0
    examples: int = 0  # of the own data: texts or pairs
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
                found.examples += shard.rows * max(1, len(shard.columns) // 2)
                found.supervised_lessons += lessons * (len(shard.columns) > 1)
            if role is Role.OWN:
                found.paired += tokens * (len(shard.columns) > 1)
                found.has_unpaired |= len(shard.columns) == 1
        return found


def _quick_validation(store: Store, valid: ValidConfig, tokens: float) -> Values:
    """The clock may learn only at the end what translating and labelling cost, so they must be a small part of a run.

    Translating takes about as long as training on the same tokens, and a loss a third of that.
    """
    shards = store.split("valid").values()
    uses = [len(shard.directions) or 1 for shard in shards]
    sizes = [sum(column.tokens for column in shard.columns[:2]) / shard.rows for shard in shards]
    measured = min(1, valid.directions / max(1, sum(uses)))

    def cost(sentences: int) -> float:
        each = zip(shards, uses, sizes, strict=True)
        return measured * sum(min(sentences, shard.rows) * count * size for shard, count, size in each)

    def fitted(asked: int, room: float) -> int:
        return min(asked, max(_FEWEST_VALIDATED, bisect_right(range(1, asked + 1), room, key=cost)))

    return {
        "valid.sentences": fitted(valid.sentences, 3 * tokens),
        "valid.bleu_sentences": fitted(valid.bleu_sentences, tokens),
    }


def suited_config(values: Values, store: Store, parent: Model | None, speed: Speed | None = None) -> Config:
    """With a value for each `auto`. Later ones follow from earlier ones, whether those were `auto` or given."""
    amounts, public, auto = _Amounts.of(store), is_public(parent), new_model.design(values, store, speed)
    draft, pieces = config_from(values, auto), len(store.vocabulary)

    def settle(key: str, value: float) -> float:
        auto[key] = value
        return value if values.get(key) == "auto" else draft.flat()[key]

    # A public parent has less to learn, and less of its run goes to replay.
    tokens = (5_000 if public else 10_000) * max(amounts.own, _PAIR_WEIGHT * amounts.paired, 1) ** 0.5
    tokens = speed.tokens(draft, pieces) if speed else tokens
    fewest, most = _BATCH_TOKENS
    usual_batch = min(most, max(fewest, 2 ** round(log2(tokens / _USUAL_STEPS))))
    new_batch = new_model.batch_tokens(new_model.tokens_read(values, draft, pieces, speed))
    batch = settle("train.batch_tokens", usual_batch if parent else new_batch)
    steps = settle("train.steps", max(100, 100 * round(tokens / 100 / batch)))
    if speed:
        values = values | {"train.steps": (steps := speed.steps(config_from(values, auto), pieces))}
        values |= _quick_validation(store, draft.valid, _VALIDATED_SHARE * tokens)
    between = 0 if draft.valid.metric == "task" else _FEWEST_TOKENS_BETWEEN_VALIDATIONS  # labelling is quick
    settle("valid.every", int(max(steps / (_VALIDATIONS if parent else _NEW_MODELS_VALIDATIONS), between / batch, 1)))

    # In a narrow model, a weight decay that is fitted to the passes does a part of dropout's work.
    is_held_back = values.get("train.weight_decay") == "auto" and draft.model.width <= _NARROW_WIDTH
    per_doubling, free_passes = (0.07, 6) if is_held_back else (0.1, 4)

    def dropout(tokens: int) -> float:
        return min(0.3, max(0.0, per_doubling * log2(steps * batch / max(1, free_passes * tokens))))

    # Pairs and labels are what a model overfits first, but dropout to suit them alone underfits the rest.
    mixed = (dropout(amounts.supervised_lessons or amounts.own) + 2 * dropout(amounts.lessons)) / 3
    settle("model.dropout", round(mixed, 2))
    width = draft.model.width
    tuning_lr = min(0.01, 0.75 / width) if draft.train.relative_lr else min(0.5 / width, 128 / width**2)
    is_masked = draft.objectives.mlm.weight >= draft.objectives.translation.weight
    new_lr = new_model.rate(width, steps, batch * amounts.examples / max(1, amounts.own), is_masked)
    is_fitted = not parent and draft.train.optimizer == "muon" and not draft.train.relative_lr
    lr = settle("train.lr", round(new_lr if is_fitted else tuning_lr, 5))
    muon_rate = lr * settle("train.muon_lr_factor", new_model.muon_factor(width))
    settle("train.weight_decay", new_model.weight_decay(muon_rate, max(1, amounts.lessons) / batch))
    # Back-translation takes a third of an update for the new language. Without it, the pairs need that room.
    settle("sampling.replay_share", ((0.67, 0.8), (0.45, 0.6))[public][amounts.has_unpaired])
    return config_from(values, auto)
