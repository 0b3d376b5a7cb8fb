"""The one typed configuration of a run: defaults, then a recipe, then dotted settings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from mlpt.errors import UserError, suggest
from mlpt.model.config import ModelConfig
from mlpt.storage import Record

RECIPES = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Tree = dict[str, Any]


class ObjectiveConfig(Record):
    weight: NonNegativeFloat = 0.0
    # Shares of train.steps. Objectives with different spans make a recipe's stages.
    start: Share = 0.0
    stop: Share = 1.0
    ramp: Share = 0.0

    def weight_at(self, step: int, steps: int) -> float:
        first, last = round(self.start * steps), round(self.stop * steps)
        if not first < step <= last:
            return 0.0
        return self.weight * min(1.0, (step - first) / max(1.0, self.ramp * steps))

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if self.start >= self.stop:
            raise ValueError("start must be less than stop; weight=0 turns an objective off")
        return self


class MlmConfig(ObjectiveConfig):
    rate: float = Field(0.15, gt=0, le=1)


class TranslationConfig(ObjectiveConfig):
    label_smoothing: Decay = 0.1


class AdversarialConfig(ObjectiveConfig):
    ramp: Share = 0.3
    width: PositiveInt = 256


class ContrastiveConfig(ObjectiveConfig):
    temperature: PositiveFloat = 0.1
    group_pairs: int = Field(4096, ge=2)  # pairs that serve as each other's negatives; the cost is its square


class ObjectivesConfig(Record):
    mlm: MlmConfig = MlmConfig()
    translation: TranslationConfig = TranslationConfig()
    adversarial: AdversarialConfig = AdversarialConfig()
    contrastive: ContrastiveConfig = ContrastiveConfig()


class SamplingConfig(Record):
    method: Literal["temperature", "unimax"] = "temperature"
    temperature: PositiveFloat = 3.3
    final_temperature: PositiveFloat | None = None  # anneal to this over the run
    max_epochs: PositiveFloat = 4.0  # UniMax's limit on repeats of one language
    mono_share: float = Field(0.5, gt=0, lt=1)  # of an update's tokens, when it also holds pairs


class TrainConfig(Record):
    steps: PositiveInt = 1000
    seed: NonNegativeInt = 1
    batch_tokens: PositiveInt = 4096
    micro_batch_tokens: PositiveInt = 16384
    activation_checkpointing: bool = False

    optimizer: Literal["muon", "adamw"] = "muon"
    lr: PositiveFloat = 0.002
    betas: tuple[Decay, Decay] = (0.9, 0.98)
    muon_lr_factor: PositiveFloat = 2.5
    muon_momentum: Decay = 0.95
    weight_decay: NonNegativeFloat = 0.03
    clip_norm: NonNegativeFloat = 1.0
    warmup: Share = 0.08
    decay: Share = 0.7

    log_every: PositiveInt = 10
    save_every: PositiveInt = 1000
    save_minutes: PositiveFloat = 30.0
    keep_checkpoints: int = Field(2, ge=2)  # the older one is the way back from a damaged one
    timeout_minutes: PositiveFloat = 15.0
    max_skipped: PositiveInt = 30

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
    metric: Literal["loss", "bleu"] = "loss"
    patience: NonNegativeInt = 0


class Config(Record):
    model: ModelConfig = ModelConfig()
    objectives: ObjectivesConfig = ObjectivesConfig()
    sampling: SamplingConfig = SamplingConfig()
    train: TrainConfig = TrainConfig()
    valid: ValidConfig = ValidConfig()

    def flat(self) -> dict[str, Any]:
        return dict(_flatten(self.model_dump(mode="json")))


def load_config(recipe: str, settings: Sequence[str] = (), shape: ModelConfig | None = None) -> Config:
    """`shape` is that of a model to start from. It replaces the recipe's, except for dropout."""
    values = _read_recipe(recipe, Path())
    if shape:
        values |= {f"model.{key}": value for key, value in shape if key != "dropout"}
    for setting in settings:
        key, _, text = setting.partition("=")
        values[key] = _parse_yaml(text, setting)
    known = Config().flat()
    for key in values:
        if key not in known:
            raise UserError(f"There is no setting {key}. {suggest(key, known)}")
    try:
        return Config.model_validate(_nest(values))
    except ValidationError as error:
        problem = error.errors()[0]
        key, reason = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        raise UserError(f"{key}={values[key]}: {reason}." if key in values else f"{key}: {reason}.") from None


def _read_recipe(name: str, folder: Path, ancestors: tuple[Path, ...] = ()) -> dict[str, Any]:
    named = {path.stem: path for path in RECIPES.glob("*.yaml")}
    path = named.get(name, folder / name).resolve()
    if not path.is_file():
        raise UserError(f"The recipe {name} is neither a file nor a known name. {suggest(name, named)}")
    if path in ancestors:
        raise UserError(f"The recipe {path} extends itself. Remove its `extends` line.")
    tree = _parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(tree, dict):
        raise UserError(f"{path} must hold sections such as `model:` and `train:`.")
    parent = tree.pop("extends", None)
    inherited = _read_recipe(str(parent), path.parent, (*ancestors, path)) if parent else {}
    return inherited | dict(_flatten(tree))


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _flatten(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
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
