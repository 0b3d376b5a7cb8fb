"""From a job to its plan, data and models, step by step. Nothing here needs another rank or a GPU."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mlpt.config import config_from
from mlpt.data.store import Role
from mlpt.hardware import hardware_of
from mlpt.interop.hub import is_imported
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model, model_folder
from mlpt.model.transformer import PIECE_TENSORS, Transformer
from mlpt.model.vocabulary_change import change_vocabulary
from mlpt.objectives.mixture import Mixture
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.training.adaptation import adapt, built_around, check_grows_from, inheritance
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.distributed.zero_config import resolve_zero_config
from mlpt.training.linked_pieces import LinkedTransformer
from mlpt.training.run.folder import RunDescription, check_is_free, check_same_models, has_begun
from mlpt.training.setup.corpus import gather_stores, joint_vocabulary
from mlpt.training.setup.lexicon import start_from_translations
from mlpt.training.setup.rates import Scale, new_rows, rate_scales
from mlpt.training.setup.request import Job, asked_values
from mlpt.training.setup.resolving import resolve
from mlpt.training.setup.speed import Speed
from mlpt.training.used_pieces import ROWS, UsedPiecesTransformer, trained_ids


@dataclass
class Opened:
    job: Job  # with its plan, so that another process opens it to the same run
    description: RunDescription
    curriculum: Curriculum
    parent: Model | None  # with the run's vocabulary
    notes: list[str]
    is_new_V: np.ndarray  # the pieces and tags that the parent lacked

    @property
    def inherited(self) -> dict[str, Tensor]:
        return inheritance(self.description.config.model, self.parent.transformer) if self.parent else {}

    @cached_property
    def trained_pieces(self) -> np.ndarray | None:
        return trained_ids(self.curriculum)

    def build_mixture(self, world: World) -> Mixture:
        """What the engine trains: the model, around its parent's tensors and with its adapters, and the objectives."""
        config, inherited, pieces = self.description.config, self.inherited, self.trained_pieces
        if world.device.type == "meta":
            inherited = {name: tensor.to(world.device) for name, tensor in inherited.items()}
        plain = LinkedTransformer if config.train.linked_pieces else Transformer
        kind = plain if pieces is None else UsedPiecesTransformer
        transformer = built_around(kind, config.model, len(self.curriculum.vocabulary), inherited)
        for stack in filter(None, (transformer.encoder, transformer.decoder)):
            stack.recompute_activations = config.train.activation_checkpointing
        adapt(transformer, config.train, set(inherited), pieces)
        return Mixture(transformer, self.curriculum.objectives, world.sum)

    def rate_scales(self, mixture: Mixture) -> dict[str, Scale]:
        """By the names of the mixture's parameters, which must still have their first values."""
        train, model = self.description.config.train, mixture.model
        scales = rate_scales(model, train, self.inherited, self.is_new_V)
        if scales and (pieces := self.trained_pieces) is not None:
            for name in scales.keys() & PIECE_TENSORS:
                scales[name + ROWS] = scales[name]._replace(is_new=scales[name].is_new[pieces])
        heads = rate_scales(mixture.heads, train, (), self.is_new_V)
        return {
            f"{part}.{name}": scale
            for part, own in (("model", scales), ("heads", heads))
            for name, scale in own.items()
        }

    def release_parent(self) -> None:
        """Only its outline stays."""
        if self.parent:
            self.parent.transformer.to("meta")

    def reopen_parent(self) -> Model:
        assert self.job.init is not None
        return change_vocabulary(load_model(self.job.init).whole(), self.curriculum.vocabulary, self.job.like)


def open_job(job: Job) -> Opened:
    """The cheap checks come first, then raw inputs are prepared."""
    parent, teacher = (_open(spec, job) for spec in (job.init, job.teacher))
    parent_fingerprint, teacher_fingerprint = (
        model.fingerprint if model and not job.is_outline else None for model in (parent, teacher)
    )
    stored = RunDescription.read(job.out) if has_begun(job.out) else None
    draft = config_from(values := asked_values(job, parent, teacher, stored))
    if stored:
        check_same_models(job.out, stored, parent_fingerprint, teacher_fingerprint)
    if parent and draft.train.linked_pieces:
        raise UserError("train.linked_pieces is for a new model, and would undo what the --init model has learned.")
    if parent:
        check_grows_from(parent.transformer.config, draft.model)
    elif draft.train.lora_rank:
        raise UserError("train.lora_rank adapts a trained model. Name one with --init.")
    resolve_zero_config(job.deepspeed_config, draft.train, hardware_of(torch.device("cpu")), ranks=1)
    check_is_free(job.out)
    is_to_be_timed = draft.train.minutes and not stored and not job.planned
    job = replace(
        job, speed=(job.speed or Speed.measured(draft.train, job.deepspeed_config)) if is_to_be_timed else None
    )

    stores, notes = gather_stores(job, values, parent, teacher, stored)
    vocabulary, store = joint_vocabulary(stores, parent, stored), reduce(add, stores)
    is_new_V = new_rows(parent.vocabulary, vocabulary) if parent else np.ones(len(vocabulary), bool)
    parent, teacher = (model and change_vocabulary(model, vocabulary, job.like) for model in (parent, teacher))
    curriculum = resolve(values, store, vocabulary, teacher, parent, job.speed)
    if parent and (share := curriculum.config.train.translated_start) and is_new_V.any() and not job.is_outline:
        start_from_translations(parent.transformer, store, int(is_new_V.argmax()), share)
    description = RunDescription(
        config=curriculum.config,
        recipe=stored.recipe if stored else job.recipe,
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
    return Opened(
        replace(job, planned=curriculum.config), description, curriculum, parent, notes + curriculum.notes, is_new_V
    )


def _open(spec: Path | str | None, job: Job) -> Model | None:
    if not spec:
        return None
    if not is_imported(spec) and model_folder(Path(spec)).resolve() == (job.out / "model").resolve():
        raise UserError(f"--out {job.out} would overwrite the model of {spec}. Choose another --out.")
    return load_model(spec).outline() if job.is_outline else load_model(spec).whole()


def _seen_from(run: Path, folder: Path) -> str:
    """Relative inside the run, so that the run may move."""
    return os.path.relpath(folder, run) if folder.resolve().is_relative_to(run.resolve()) else str(folder.resolve())
