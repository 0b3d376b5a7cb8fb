"""From what the user asked for to a running loop."""

import ctypes
import hashlib
import signal
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch

from mlpt.config import load_config
from mlpt.console import say
from mlpt.corpus.inputs import Inputs
from mlpt.corpus.prepare import prepare
from mlpt.corpus.store import Store
from mlpt.errors import UserError
from mlpt.model.stored import WEIGHTS, Model, model_folder
from mlpt.model.transformer import Transformer
from mlpt.objectives.mixture import Mixture
from mlpt.surgery.growth import check_grows_from, inherit
from mlpt.training.checkpoints import Checkpoints, Progress
from mlpt.training.curriculum import Curriculum
from mlpt.training.engine import Engine
from mlpt.training.loop import Loop, is_finished
from mlpt.training.monitor import Monitor
from mlpt.training.run_folder import RunDescription, check_continues, check_is_free, exclusive
from mlpt.training.stopping import Stopping
from mlpt.training.validation import Validator
from mlpt.training.world import World, join_world
from mlpt.training.zero_config import resolve_zero_config


@dataclass(frozen=True)
class Job:
    out: Path
    data: Path | Inputs
    recipe: str
    settings: tuple[str, ...] = ()
    init: Path | None = None
    deepspeed_config: Path | None = None
    vocab_size: int | None = None


@dataclass(frozen=True)
class Opened:
    description: RunDescription
    curriculum: Curriculum
    parent: Model | None


def open_job(job: Job) -> Opened:
    """Check all that needs no other rank and no GPU, the cheap things first, and prepare raw inputs."""
    parent = Model.load(job.init) if job.init else None
    config = load_config(job.recipe, job.settings, parent.transformer.config if parent else None)
    if parent:
        check_grows_from(parent.transformer.config, config.model)
    if job.init and model_folder(job.init).resolve() == (job.out / "model").resolve():
        raise UserError(f"--out {job.out} would overwrite the --init model. Choose another --out.")
    resolve_zero_config(job.deepspeed_config, config.train, on_gpu=False, ranks=1)
    check_is_free(job.out)

    if isinstance(job.data, Path):
        store = Store(job.data)
    else:
        store = prepare(
            job.data, job.out / "data", vocab_size=job.vocab_size, vocabulary=parent.vocabulary if parent else None
        )
    if parent and parent.vocabulary.pieces != store.vocabulary.pieces:
        raise UserError(f"{store.folder} has another vocabulary than {job.init}. Prepare it with --vocab {job.init}.")
    vocabulary = parent.vocabulary.with_languages(store.vocabulary.languages) if parent else store.vocabulary
    description = RunDescription(
        config=config,
        data=str(store.folder.resolve()),
        data_fingerprint=store.fingerprint,
        init=str(job.init.resolve()) if job.init else None,
        init_fingerprint=_fingerprint(job.init) if job.init else None,
    )
    torch.manual_seed(config.train.seed)
    return Opened(description, Curriculum(config, store, vocabulary), parent)


def train(job: Job) -> int:
    """Start or resume the run. Returns 0 once it is finished, or the number of the signal that stopped it."""
    opened = open_job(job)
    config = opened.description.config
    _tune_process()
    with (
        Stopping(config.train.timeout_minutes) as stopping,
        join_world(config.train.timeout_minutes) as world,
        ExitStack() as held,
    ):
        world.on_main(lambda: held.enter_context(exclusive(job.out)))
        try:
            return _train(job, opened, world, stopping)
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "allocate memory" not in str(error):
                raise
            tokens = min(config.train.micro_batch_tokens, config.train.batch_tokens // world.size)
            raise UserError(
                f"Rank {world.rank} ran out of memory. Set train.micro_batch_tokens={max(1, tokens // 2)}, which "
                "leaves the result as it is; or train.activation_checkpointing=true; or use ds_configs/zero3.json."
            ) from None


def _train(job: Job, opened: Opened, world: World, stopping: Stopping) -> int:
    curriculum, config, out = opened.curriculum, opened.description.config, job.out
    tell = say if world.is_main else lambda _: None
    changes = world.on_main(lambda: check_continues(out, opened.description))
    checkpoints = Checkpoints(out, config.train.keep_checkpoints, world)
    newest = checkpoints.newest()
    progress = newest[1].progress if newest else Progress()
    if is_finished(progress, curriculum):
        tell(f"{out} is finished, at step {progress.step}. Its model is {out / 'model'}.")
        return 0
    world.on_main(lambda: opened.description.write(out))

    zero = resolve_zero_config(job.deepspeed_config, config.train, world.device.type == "cuda", world.size)
    mixture = _build_mixture(opened, world, newest[0] if newest else None)
    for note in [*curriculum.notes, *zero.notes, *changes]:
        tell(note)
    tell(
        f"Training {sum(parameter.numel() for parameter in mixture.model.parameters()):,} parameters on "
        f"{len(curriculum.store.vocabulary.languages)} languages with {', '.join(curriculum.objectives)}: "
        f"{world.size} x {world.device.type}, ZeRO-{zero.stage}, {zero.precision}, {config.train.optimizer}."
    )
    tell(f"Watch it with: tensorboard --logdir {out / 'tensorboard'}")
    engine = Engine(mixture, config.train, zero, world, out / "logs" / f"deepspeed-rank{world.rank}.log")
    if newest:
        checkpoints.restore(engine, *newest)
        tell(f"Resuming after step {progress.step}.")
    stopping.alive()

    inherited = opened.parent.target_languages if opened.parent else ()
    validator = Validator(curriculum, world, stopping.alive)
    with Monitor(out, curriculum, world, zero.dtype, progress.step) as monitor:
        loop = Loop(out, curriculum, inherited, engine, checkpoints, validator, monitor, stopping, world, progress)
        stopped_by = loop.run()
    if stopped_by:
        tell(f"{signal.Signals(stopped_by).name}: saved at step {loop.progress.step}. The same command resumes.")
    elif loop.progress.best_step is None:
        raise UserError(
            f"No validation loss was finite, so there is no model. Train anew with train.lr below {config.train.lr}."
        )
    else:
        tell(f"Finished. The model of step {loop.progress.best_step} is in {out / 'model'}.")
    return stopped_by


def _build_mixture(opened: Opened, world: World, checkpoint: Path | None) -> Mixture:
    config = opened.description.config
    transformer = Transformer(config.model, len(opened.curriculum.vocabulary))
    for stack in filter(None, (transformer.encoder, transformer.decoder)):
        stack.recompute_activations = config.train.activation_checkpointing
    mixture = Mixture(transformer, opened.curriculum.objectives, world.sum)
    if checkpoint:
        mixture.load_state_dict(Checkpoints.weights(checkpoint))
    elif opened.parent:
        inherit(transformer, opened.parent)
    return mixture


def _fingerprint(model: Path) -> str:
    with (model_folder(model) / WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tune_process() -> None:
    torch.set_flush_denormal(True)  # a CPU is very slow on the tiny probabilities of a trained softmax
    # glibc would hand each large tensor back to the kernel, and fault its pages in again at the next update.
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)
