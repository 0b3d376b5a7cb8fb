"""What the user asked for, and the settings that this comes to before any data is read."""

import time
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from mlpt.config import Case, Config, config_from, most_steps, recipe_values, setting_values, with_one_length
from mlpt.data.inputs import Inputs
from mlpt.data.labelled.encoding import TaskData
from mlpt.interop.families import was_a_translator
from mlpt.interop.to_transformers import exportable_head
from mlpt.model.config import ModelConfig
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.training.run.folder import NEW_RUN, RunDescription
from mlpt.training.setup.speed import FEWEST_STEPS, Speed


@dataclass(frozen=True)
class Job:
    out: Path
    data: Path | Inputs | None
    recipe: str
    settings: tuple[str, ...] = ()
    init: Path | str | None = None
    deepspeed_config: Path | None = None
    vocab_size: int | None = None
    trim_vocab: bool = False
    like: str | None = None
    replay: tuple[Path, ...] = ()
    teacher: Path | str | None = None
    task: TaskData | None = None
    is_inner: bool = False  # a step of another command, which reports the result itself
    is_outline: bool = False  # only the shapes of its models are read, which is enough to rehearse it
    is_recipe_named: bool = True  # or else it is the command's default, which says nothing about a run that has begun
    planned: Config | None = None  # once it is resolved; then neither the recipe nor the settings are read again
    speed: Speed | None = None  # of the machine that train.minutes is planned for; by default, this one's is measured
    began: float = field(default_factory=time.time)


def is_public(parent: Model | None) -> bool:
    """Whether it descends from an imported translator: a well-trained one, with weights of any scale."""
    return bool(parent and parent.transformer.config.decoder_layers and was_a_translator(parent))


def asked_values(
    job: Job, parent: Model | None, teacher: Model | None, stored: RunDescription | None
) -> dict[str, Any]:
    """By dotted key. Some may wait for the data, unless the run has begun: then they stay as they were settled."""
    if job.planned:
        return job.planned.flat()
    task = {"model.labels": job.task.labels, "model.label_unit": job.task.unit} if job.task else {}
    values = task | with_one_length(setting_values(job.settings))
    if not stored:
        asked = _recipe_values(job, parent, teacher) | _shape(job, parent)
        return asked | (_head(config_from(asked | values).model) if job.task else {}) | values
    if job.is_recipe_named and stored.recipe and Path(stored.recipe).name != Path(job.recipe).name:
        raise UserError(f"{job.out} follows the plan that it began with, from --recipe {stored.recipe}. {NEW_RUN}")
    planned = stored.config.flat()
    values |= {"train.steps": stored.config.train.steps} if most_steps(values) else {}
    config, before = config_from(planned | values, planned), stored.config.train
    if (minutes := config.train.minutes) and minutes > (before.minutes or 0):  # more time reopens a finished run
        steps = ceil(before.steps * minutes / before.minutes) if before.minutes else before.steps + FEWEST_STEPS
        return config.flat() | {"train.steps": steps}
    return config.flat()


def _recipe_values(job: Job, parent: Model | None, teacher: Model | None) -> dict[str, Any]:
    """A flag turns its part on, as far as the recipe does not say how."""
    flags = {
        "objectives.task.weight": job.task and 1,
        "valid.metric": job.task and "task",
        "objectives.distillation.weight": teacher and 1,
        "sampling.replay_share": job.replay and "auto",
    }
    cases = {
        Case.NEW_MODEL: not parent,
        Case.INIT: parent,
        Case.PUBLIC_PARENT: is_public(parent),
        Case.PUBLIC_ENCODER: parent and parent.origin and not was_a_translator(parent),
        Case.ENCODER_TEACHER: teacher and not teacher.target_languages,
    }
    recipe = recipe_values(job.recipe, [case for case, holds in cases.items() if holds])
    return {key: value for key, value in flags.items() if value} | recipe


def _head(config: ModelConfig) -> dict[str, Any]:
    """In a shape that `transformers` has for this encoder, so that it can be exported."""
    pooling, transform = exportable_head(config)
    return {"model.label_pooling": pooling, "model.label_transform": transform}


def _shape(job: Job, parent: Model | None) -> dict[str, Any]:
    shape = {f"model.{key}": value for key, value in parent.transformer.config if key != "dropout"} if parent else {}
    if parent and not parent.transformer.config.decoder_layers and job.data and not job.teacher:
        del shape["model.decoder_layers"]  # the recipe's decoder is grown on the encoder
    return shape
