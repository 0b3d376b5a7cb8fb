"""From what the user asked for to checked settings, data and models. Nothing here needs another rank or a GPU."""

import os
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from operator import add
from pathlib import Path
from typing import Any

import torch

from mlpt.config import Case, Config, most_steps, recipe_values, setting_values
from mlpt.data.inputs import Inputs
from mlpt.data.labelled.encoding import TaskData
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Role, Store
from mlpt.hardware import hardware_of
from mlpt.interop.hub import is_imported
from mlpt.interop.loading import open_model
from mlpt.model.growth import check_grows_from
from mlpt.model.stored import Model, model_folder
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.vocabulary import Vocabulary
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.zero_config import resolve_zero_config
from mlpt.training.run.folder import RunDescription, check_is_free, check_same_models, has_begun
from mlpt.training.setup.auto_settings import Asked
from mlpt.training.setup.passes import steps_within_limit
from mlpt.training.setup.replay import named_replay, parents_data, parents_translations, planned_replay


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
    is_recipe_named: bool = True  # or else it is the command's default, which says nothing about a run that has begun


@dataclass(frozen=True)
class Opened:
    description: RunDescription
    curriculum: Curriculum
    parent: Model | None  # with the run's vocabulary
    notes: list[str]


def open_job(job: Job) -> Opened:
    """The cheap checks come first, then raw inputs are prepared."""
    parent, teacher = (_open(spec, job.out) for spec in (job.init, job.teacher))
    parent_fingerprint, teacher_fingerprint = (model.fingerprint if model else None for model in (parent, teacher))
    stored = RunDescription.read(job.out) if has_begun(job.out) else None
    asked = _asked(job, parent, teacher, stored)
    config = asked.config()
    if stored:
        check_same_models(job.out, stored, parent_fingerprint, teacher_fingerprint)
    if parent:
        check_grows_from(parent.transformer.config, config.model)
    elif config.train.lora_rank:
        raise UserError("train.lora_rank adapts a trained model. Name one with --init.")
    resolve_zero_config(job.deepspeed_config, config.train, hardware_of(torch.device("cpu")), ranks=1)
    check_is_free(job.out)

    own = _own_data(job, parent or teacher)
    pieces = own.vocabulary if own else (parent or teacher).vocabulary  # type: ignore[union-attr]
    stores, notes = [own] if own else [], list(own.manifest.notes if own and isinstance(job.data, Inputs) else ())
    if own and stored:
        stores += planned_replay(job.out, stored, named_replay(job.replay, own.vocabulary), own)
    elif own and parent and asked.config(own).sampling.replay_share:
        stores += _replay(job, parent, own, notes)
    if job.task:
        stores.append(job.task.store(job.out / "task", pieces))
    # Trimming drops the other languages' pieces, and so their tags.
    known = parent.vocabulary.languages if parent and pieces.is_extension_of(parent.vocabulary) else ()
    languages = [*known, *(code for store in stores for code in store.vocabulary.languages)]
    if stored:  # version 1 gave each spelling of a language a tag
        known = stored.languages or tuple(dict.fromkeys(languages))
    vocabulary, store = Vocabulary(pieces.proto, known).with_languages(languages), reduce(add, stores)

    parent, teacher = (model and change_vocabulary(model, vocabulary, job.like) for model in (parent, teacher))
    curriculum = _curriculum(asked.config(store), store, vocabulary, teacher)
    if (most := most_steps(asked.values)) and (steps := steps_within_limit(curriculum)) < most:
        curriculum = _curriculum(asked.with_steps(steps).config(store), store, vocabulary, teacher)
        notes.append(
            f"This data is enough for {steps:,} updates of the recipe's {most:,}. train.steps=N overrules that."
        )
    description = RunDescription(
        config=curriculum.config,
        recipe=asked.recipe,
        data=str(store.folder.resolve()),
        data_fingerprint=store.fingerprint,
        init=None if job.init is None else str(job.init if is_imported(job.init) else Path(job.init).resolve()),
        init_fingerprint=parent_fingerprint,
        like=job.like and canonical(job.like),
        languages=vocabulary.languages,
        teacher_fingerprint=teacher_fingerprint,
        replayable={
            _seen_from(job.out, each.folder): each.fingerprint for each in stores if Role.TASK not in each.roles
        },
    )
    return Opened(description, curriculum, parent, notes + curriculum.notes)


def _open(spec: Path | str | None, out: Path) -> Model | None:
    if spec and not is_imported(spec) and model_folder(Path(spec)).resolve() == (out / "model").resolve():
        raise UserError(f"--out {out} would overwrite the model of {spec}. Choose another --out.")
    return open_model(str(spec)) if spec else None


def _asked(job: Job, parent: Model | None, teacher: Model | None, stored: RunDescription | None) -> Asked:
    """A run that has begun follows its stored plan. A recipe is read again only if the user names another one."""
    task = {"model.labels": job.task.labels, "model.label_unit": job.task.unit} if job.task else {}
    typed = task | setting_values(job.settings)
    if stored and (not job.is_recipe_named or stored.recipe in (None, job.recipe)):
        return Asked.of_run(stored.recipe, typed, stored.config)
    # A flag turns its part on, as far as the recipe does not say how.
    flags = {
        "objectives.task.weight": job.task and 1,
        "objectives.distillation.weight": teacher and 1,
        "sampling.replay_share": job.replay and "auto",
    }
    cases = {Case.INIT: parent, Case.ENCODER_TEACHER: teacher and not teacher.target_languages}
    recipe = recipe_values(job.recipe, [case for case, holds in cases.items() if holds])
    values = {key: value for key, value in flags.items() if value} | recipe | _shape(job, parent) | typed
    return Asked.of_run(job.recipe, values, stored.config) if stored else Asked(job.recipe, values)


def _shape(job: Job, parent: Model | None) -> dict[str, Any]:
    shape = {f"model.{key}": value for key, value in parent.transformer.config if key != "dropout"} if parent else {}
    if parent and not parent.transformer.config.decoder_layers and job.data and not job.teacher:
        del shape["model.decoder_layers"]  # the recipe's decoder is grown on the encoder
    return shape


def _own_data(job: Job, model: Model | None) -> Store | None:
    if isinstance(job.data, Inputs):
        pieces, extend = model.vocabulary if model else None, not job.teacher
        folder = job.out / "data"
        return prepare(
            job.data, folder, vocab_size=job.vocab_size, vocabulary=pieces, extend=extend, trim=job.trim_vocab
        )
    store = Store(job.data) if job.data else None
    if store and model:
        ours, theirs = ({*compress(each.pieces, ~each.is_byte)} for each in (store.vocabulary, model.vocabulary))
        # A grown or trimmed vocabulary keeps most of the smaller one's pieces. One that was learned apart does not.
        if not store.vocabulary.is_extension_of(model.vocabulary) and len(ours & theirs) < 0.9 * len(ours):
            spec = job.init or job.teacher
            raise UserError(f"{store.folder} has another vocabulary than {spec}. Prepare it with --vocab {spec}.")
    return store


def _replay(job: Job, parent: Model, own: Store, notes: list[str]) -> list[Store]:
    assert job.init is not None
    stores = named_replay(job.replay, own.vocabulary)
    if not stores and not is_imported(job.init):
        stores = parents_data(Path(job.init), own.vocabulary)
    if stores:
        stores = [store for store in stores if store.fingerprint != own.fingerprint]
        notes += [f"Replaying {store.folder.resolve()}, so that the model keeps what it learned." for store in stores]
    elif not job.trim_vocab and (stores := parents_translations(parent, own, job.out / "replay")):
        notes.append("Replaying the model's own translations of your text. Its data would serve better: see --replay.")
    return stores


def _curriculum(config: Config, store: Store, vocabulary: Vocabulary, teacher: Model | None) -> Curriculum:
    torch.manual_seed(config.train.seed)  # the objectives' heads are drawn here, and the model next
    return Curriculum(config, store, vocabulary, teacher)


def _seen_from(run: Path, folder: Path) -> str:
    """Relative inside the run, so that the run may move."""
    return os.path.relpath(folder, run) if folder.resolve().is_relative_to(run.resolve()) else str(folder.resolve())
