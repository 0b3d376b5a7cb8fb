"""From what the user asked for to checked settings, data and models. Nothing here needs another rank or a GPU."""

import os
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from operator import add
from pathlib import Path
from typing import Any

import torch

from mlpt.config import Config, load_config
from mlpt.corpus.inputs import Inputs
from mlpt.corpus.prepare import prepare
from mlpt.corpus.store import Role, Store
from mlpt.corpus.task_data import TaskData
from mlpt.errors import UserError
from mlpt.hardware import hardware_of
from mlpt.model.hub import is_imported
from mlpt.model.stored import Model, model_folder
from mlpt.surgery.growth import check_grows_from
from mlpt.surgery.importing import open_model
from mlpt.surgery.vocabulary import change_vocabulary
from mlpt.text.languages import canonical
from mlpt.text.vocabulary import Vocabulary
from mlpt.training.auto_settings import suited_settings
from mlpt.training.curriculum import Curriculum
from mlpt.training.replay import named_replay, parents_data, parents_translations
from mlpt.training.run_folder import RunDescription, check_is_free, has_begun
from mlpt.training.zero_config import resolve_zero_config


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


@dataclass(frozen=True)
class Opened:
    description: RunDescription
    curriculum: Curriculum
    parent: Model | None  # with the run's vocabulary
    notes: list[str]


def open_job(job: Job) -> Opened:
    """The cheap checks come first, then raw inputs are prepared."""
    parent, teacher = (_open(spec, job.out) for spec in (job.init, job.teacher))
    given = _given(job, parent, teacher)
    config = load_config(job.recipe, job.settings, given)
    if parent:
        check_grows_from(parent.transformer.config, config.model)
    elif config.train.lora_rank:
        raise UserError("train.lora_rank adapts a trained model. Name one with --init.")
    resolve_zero_config(job.deepspeed_config, config.train, hardware_of(torch.device("cpu")), ranks=1)
    check_is_free(job.out)

    own = _own_data(job, parent or teacher)
    pieces = own.vocabulary if own else (parent or teacher).vocabulary  # type: ignore[union-attr]
    stores, notes = [own] if own else [], list(own.manifest.notes if own and isinstance(job.data, Inputs) else ())
    if own and parent and _with_auto_settled(job, given, config, own).sampling.replay_share:
        stores += _replay(job, parent, own, notes)
    if job.task:
        stores.append(job.task.store(job.out / "task", pieces))
    # Trimming drops the other languages' pieces, and so their tags.
    known = parent.vocabulary.languages if parent and pieces.is_extension_of(parent.vocabulary) else ()
    languages = [*known, *(code for store in stores for code in store.vocabulary.languages)]
    vocabulary, store = Vocabulary(pieces.proto, ()).with_languages(languages), reduce(add, stores)

    config = _with_auto_settled(job, given, config, store)
    description = RunDescription(
        config=config,
        data=str(store.folder.resolve()),
        data_fingerprint=store.fingerprint,
        init=None if job.init is None else str(job.init if is_imported(job.init) else Path(job.init).resolve()),
        init_fingerprint=parent.fingerprint if parent else None,
        like=job.like and canonical(job.like),
        teacher_fingerprint=teacher.fingerprint if teacher else None,
        replayable={
            _seen_from(job.out, each.folder): each.fingerprint for each in stores if Role.TASK not in each.roles
        },
    )
    parent, teacher = (model and change_vocabulary(model, vocabulary, job.like) for model in (parent, teacher))
    torch.manual_seed(config.train.seed)
    curriculum = Curriculum(config, store, vocabulary, teacher)
    return Opened(description, curriculum, parent, notes + curriculum.notes)


def _open(spec: Path | str | None, out: Path) -> Model | None:
    if spec and not is_imported(spec) and model_folder(Path(spec)).resolve() == (out / "model").resolve():
        raise UserError(f"--out {out} would overwrite the model of {spec}. Choose another --out.")
    return open_model(str(spec)) if spec else None


def _given(job: Job, parent: Model | None, teacher: Model | None) -> dict[str, Any]:
    given = {f"model.{key}": value for key, value in parent.transformer.config if key != "dropout"} if parent else {}
    if parent and not parent.transformer.config.decoder_layers and job.data and not job.teacher:
        del given["model.decoder_layers"]  # the recipe's decoder is grown on the encoder
    if parent and job.recipe in ("tiny", "tiny-mt"):  # their rate suits their own width only
        given["train.lr"] = "auto"
    if job.task:
        given |= {"model.labels": job.task.labels, "model.label_unit": job.task.unit, "objectives.task.weight": 1}
    if job.replay:
        given["sampling.replay_share"] = "auto"
    if teacher:
        given["objectives.distillation.weight"] = 1
        if job.recipe == "recover" and not teacher.target_languages:  # pairs must not pull it away from its teacher
            given["objectives.translation.weight"] = 0
    return given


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


def _with_auto_settled(job: Job, given: dict[str, Any], config: Config, store: Store) -> Config:
    stored = RunDescription.read(job.out).config.flat() if has_begun(job.out) else None
    for _ in range(2):  # the dropout follows from the steps
        config = load_config(job.recipe, job.settings, given, stored or suited_settings(config, store))
    return config


def _seen_from(run: Path, folder: Path) -> str:
    """Relative inside the run, so that the run may move."""
    return os.path.relpath(folder, run) if folder.resolve().is_relative_to(run.resolve()) else str(folder.resolve())
