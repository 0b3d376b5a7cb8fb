"""The one typed configuration of a run: defaults, then a recipe, then dotted settings."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Self, cast

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from mlpt.data.batching.plan import PlanConfig
from mlpt.data.batching.sampling import SamplingConfig
from mlpt.model.config import ModelConfig
from mlpt.objectives.base import Decay, Share
from mlpt.objectives.mixture import OBJECTIVES
from mlpt.support.errors import UserError, suggest
from mlpt.support.storage import Record
from mlpt.support.yaml_files import parse_yaml

RECIPES = Path(__file__).parent / "recipes"
MAY_BE_AUTO = (
    *(f"model.{key}" for key in ("width", "heads", "ffn_width", "encoder_layers", "decoder_layers", "positions")),
    "model.dropout",
    *(f"objectives.{name}.weight" for name in ("mlm", "contrastive", "adversarial", "word_by_word", "backtranslation")),
    "objectives.word_by_word.stop",
    "objectives.backtranslation.start",
    "sampling.replay_share",
    "sampling.unpaired_share",
    *(f"train.{key}" for key in ("steps", "batch_tokens", "lr", "muon_lr_factor", "weight_decay", "linked_pieces")),
    "valid.every",
)
_UNTIL_SETTLED = {"model.width": 768, "model.heads": 1}  # each suits whatever the other is likely to be
Tree = dict[str, Any]
Values = dict[str, Any]  # by dotted key
_SECTIONS: Tree = {name: (type(objective.defaults), objective.defaults) for name, objective in OBJECTIVES.items()}
ObjectivesConfig: Any = cast(Any, create_model("ObjectivesConfig", __base__=Record, **_SECTIONS))


class Case(StrEnum):
    """What a command may bring, for which a recipe can have other values under `when:`."""

    NEW_MODEL = "new_model"
    INIT = "init"
    PUBLIC_PARENT = "public_parent"
    PUBLIC_ENCODER = "public_encoder"
    ENCODER_TEACHER = "encoder_teacher"


class TrainConfig(PlanConfig):
    minutes: PositiveFloat | None = Field(
        None, description="How long the run takes, start-up included. `steps` then follows from the machine's speed."
    )
    micro_batch_tokens: PositiveInt = 16384
    activation_checkpointing: bool = False
    compile: bool | Literal["auto"] = "auto"  # on GPUs
    profile: NonNegativeInt = 0  # updates to trace

    optimizer: Literal["muon", "adamw", "adafactor"] = "muon"
    pieces: Literal["all", "used"] = "all"  # whose embeddings train
    linked_pieces: bool = Field(
        False, description="A new model's pieces learn from their translations, and from the halves that spell them."
    )
    lr: PositiveFloat = 0.002
    relative_lr: bool = Field(False, description="Multiply each tensor's rate by the size (RMS) of its first values.")
    new_lr_factor: PositiveFloat = Field(
        60.0, description="With `relative_lr`, how many times as fast the pieces, tags and parts learn that are new."
    )
    betas: tuple[Decay, Decay] = (0.9, 0.98)
    muon_lr_factor: PositiveFloat = 2.5
    muon_momentum: Decay = 0.95
    weight_decay: NonNegativeFloat = 0.03
    clip_norm: NonNegativeFloat = 1.0
    warmup: Share = 0.08
    decay: Share = 0.7
    average: Decay = 0.0  # the model is a moving average of the weights, which keeps this much at each update

    translated_start: Share = Field(
        0.0, description="How far a new piece starts toward the pieces that it translates, from those that spell it."
    )
    freeze: tuple[str, ...] = ()  # parts of the model, such as encoder.layers.0
    lora_rank: NonNegativeInt = 0

    log_every: PositiveInt = 10
    save_every: PositiveInt = 1000
    save_minutes: PositiveFloat = 30.0
    keep_checkpoints: int = Field(2, ge=2)  # the older one is the way back from a damaged one
    timeout_minutes: PositiveFloat = 15.0
    max_skipped: PositiveInt = 30

    @field_validator("freeze", mode="before")
    @classmethod
    def _split_at_commas(cls, parts: Any) -> Any:
        return [part.strip() for part in parts.split(",")] if isinstance(parts, str) else parts

    @model_validator(mode="after")
    def _check_pieces(self) -> Self:
        if self.linked_pieces and self.pieces == "used":
            raise ValueError("pieces=used does not go with linked_pieces=true, under which all pieces learn")
        return self

    @property
    def seconds(self) -> float:
        return 60 * (self.minutes or math.inf)

    def lr_at(self, step: int) -> float:
        """Linear warm-up, a plateau, then linear decay toward zero. Steps count from 1."""
        rising = step / max(1.0, self.warmup * self.steps)
        falling = (self.steps - step + 1) / max(1.0, self.decay * self.steps)
        return self.lr * min(1.0, rising, falling)


class ValidConfig(Record):
    every: PositiveInt = 1000
    sentences: PositiveInt = 500  # for the loss, of each language and direction
    bleu_sentences: NonNegativeInt = 200
    directions: PositiveInt = 256  # a corpus of n languages has n(n-1)
    metric: Literal["loss", "bleu", "task"] = "loss"
    patience: NonNegativeInt = 0


class Config(Record):
    model: ModelConfig = ModelConfig()
    objectives: ObjectivesConfig = ObjectivesConfig()
    sampling: SamplingConfig = SamplingConfig()
    train: TrainConfig = TrainConfig()
    valid: ValidConfig = ValidConfig()

    @model_validator(mode="after")
    def _check_objectives(self) -> Self:
        for settings in dict(self.objectives).values():
            settings.check(self.model)
        return self

    def flat(self) -> dict[str, Any]:
        return dict(_leaves(self.model_dump(mode="json")))


def load_config(recipe: str, settings: Sequence[str] = ()) -> Config:
    """The recipe and the settings alone, as they stand before any data or model is known."""
    return config_from(recipe_values(recipe) | setting_values(settings))


def recipe_values(recipe: str, cases: Collection[Case] = ()) -> dict[str, Any]:
    return _read_recipe(recipe, Path(), cases)


def setting_values(settings: Sequence[str]) -> dict[str, Any]:
    parts = (setting.partition("=") for setting in settings)
    return {key: parse_yaml(text, f"{key}={text}") for key, _, text in parts}


def with_one_length(values: Values) -> Values:
    """Either length replaces the one before. A run that is given a time uses it, and does not stop early."""
    if values.get("train.minutes") is None:
        return values | ({"train.minutes": None} if "train.steps" in values else {})
    if "train.steps" in values:
        raise UserError("train.steps and train.minutes both say how long to train. Give one of them.")
    return {"valid.patience": 0} | values


def most_steps(values: Mapping[str, Any]) -> int | None:
    """The N of `train.steps: up to N`, a length that little data may shorten."""
    found = re.fullmatch(r"up to (\d{1,18})", str(values.get("train.steps")))
    return int(found[1]) if found else None


def config_from(values: dict[str, Any], auto: Mapping[str, Any] | None = None) -> Config:
    """`values` are by dotted key. `auto` is what that word stands for in a few settings, once the data is known."""
    known = Config().flat()
    meanings = {**known, **_UNTIL_SETTLED, **(auto or {})}
    values = values | {key: meanings[key] for key in MAY_BE_AUTO if values.get(key) == "auto"}
    if steps := most_steps(values):
        values["train.steps"] = steps
    for key in values:
        if key not in known:
            raise UserError(f"There is no setting {key}. {suggest(key, known)}")
    try:
        return Config.model_validate(_nest(values))
    except ValidationError as error:
        problem = error.errors()[0]
        key, reason = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        message = f"{key}={values[key]}: {reason}." if key in values else f"{key}: {reason}.".lstrip(": ")
        raise UserError(message) from None


def _read_recipe(name: str, folder: Path, cases: Collection[Case], ancestors: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file's own values win over all that it extends, and its cases over its own values."""
    named = {path.stem: path for path in RECIPES.glob("*.yaml")}
    path = named.get(name, folder / name).resolve()
    if not path.is_file():
        raise UserError(f"The recipe {name} is neither a file nor a known name. {suggest(name, named)}")
    if path in ancestors:
        raise UserError(f"The recipe {path} extends itself. Remove its `extends` line.")
    tree = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(tree, dict):
        raise UserError(f"{path} must hold sections such as `model:` and `train:`.")
    parent, by_case = tree.pop("extends", None), tree.pop("when", {})
    if not isinstance(by_case, dict) or not all(isinstance(sections, dict) for sections in by_case.values()):
        raise UserError(f"`when` in {path} must hold cases with sections, as in `init: {{train: {{lr: auto}}}}`.")
    values = _read_recipe(str(parent), path.parent, cases, (*ancestors, path)) if parent else {}
    values |= with_one_length(_flatten(tree, str(path)))
    for case, sections in by_case.items():
        if case not in list(Case):
            raise UserError(f"`when` in {path} has no case {case}. {suggest(str(case), Case)}")
        case_values = _flatten(sections, f"`when: {case}` in {path}")
        if case in cases:
            values |= with_one_length(case_values)
    return values


def _flatten(tree: Tree, origin: str) -> dict[str, Any]:
    """By dotted key. To YAML, `train.lr: 1` and `train: {lr: 2}` are different keys, so it lets both stand."""
    values: dict[str, Any] = {}
    for key, value in _leaves(tree):
        if key in values:
            raise UserError(f"{origin} sets {key} twice, to {values[key]} and to {value}. Keep one.")
        values[key] = value
    return values


def _leaves(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _nest(values: dict[str, Any]) -> Tree:
    tree: Tree = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree
