"""Starts or resumes a job on its ranks."""

import ctypes
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from mlpt.hardware import hardware_of, without_subnormals
from mlpt.model.trained_on import TrainedOn
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.training.clock import Clock
from mlpt.training.distributed.engine import Engine
from mlpt.training.distributed.world import World, join_world
from mlpt.training.linked_pieces import links_of
from mlpt.training.loop import Loop, is_finished
from mlpt.training.monitoring.comparison import compare, comparison_work
from mlpt.training.monitoring.monitor import Monitor
from mlpt.training.monitoring.profiling import profiling
from mlpt.training.planning.rehearsal import fitted_zero_config
from mlpt.training.run.checkpoints import Checkpoints
from mlpt.training.run.folder import check_continues, exclusive
from mlpt.training.run.lineage import parent_to_pass_on
from mlpt.training.run.recording import record_of
from mlpt.training.run.resuming import progress_so_far
from mlpt.training.setup.opening import Job, Opened, open_job
from mlpt.training.setup.passes import print_passes
from mlpt.training.stopping import Stopping
from mlpt.training.validation import Validator


def train(job: Job) -> int:
    """Start or resume the run. Returns 0 once it is finished, or the number of the signal that stopped it."""
    opened = open_job(job)
    config = opened.description.config
    with (
        tuned_process(),
        Stopping(config.train.timeout_minutes) as stopping,
        join_world(config.train.timeout_minutes) as world,
        ExitStack() as held,
    ):
        world.on_main(lambda: held.enter_context(exclusive(job.out)))
        try:
            return _train(opened, world, stopping)
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, torch.OutOfMemoryError | MemoryError) and "allocate memory" not in str(error):
                raise
            tokens = min(opened.curriculum.micro_batch_tokens, config.train.batch_tokens // world.size)
            raise UserError(
                f"Rank {world.rank} ran out of memory. Set train.micro_batch_tokens={max(1, tokens // 2)}, which "
                "leaves the result as it is; or train.activation_checkpointing=true; or --deepspeed_config zero3."
            ) from None


def _train(opened: Opened, world: World, stopping: Stopping) -> int:
    curriculum, config, out = opened.curriculum, opened.description.config, opened.job.out
    tell = say if world.is_main else lambda _: None
    changes = world.on_main(lambda: check_continues(out, opened.description))
    checkpoints = Checkpoints(out, config.train.keep_checkpoints, world, opened.inherited)
    newest = world.on_main(checkpoints.newest)
    progress = world.on_main(lambda: progress_so_far(out, newest, curriculum))
    if is_finished(progress, curriculum):
        tell(f"{out} is finished, at step {progress.step}. Its model is {out / 'model'}.")
        return 0

    zero, mixture = fitted_zero_config(opened, world), opened.build_mixture(world)
    placement = {"device": hardware_of(world.device).name, "ranks": world.size, "zero_stage": zero.stage}
    placement |= {"precision": zero.precision, "micro_batch_tokens": curriculum.micro_batch_tokens}
    world.on_main(lambda: opened.description.model_copy(update={"placement": placement}).write(out))
    scales = opened.rate_scales(mixture)
    if newest:
        checkpoints.restore_weights(mixture, newest[0])
    elif config.train.linked_pieces:
        links = world.on_main(lambda: links_of(curriculum.store, curriculum.vocabulary))
        mixture.model.load_state_dict(links, strict=False)
    opened.release_parent()
    inherited, origin = (opened.parent.target_languages, opened.parent.origin) if opened.parent else ((), None)
    if inherited and not any(curriculum.needs(stage.start).decoded for stage in curriculum.stages):
        inherited = ()
        tell("The encoder trains without the decoder, so this model will not translate. Add --parallel to keep that.")
    for note in [*opened.notes, *zero.notes, *changes]:
        tell(note)
    if world.is_main:
        print_passes(curriculum, briefly=True)
    tell(
        f"Training {sum(each.numel() for each in mixture.model.parameters() if each.requires_grad):,} parameters on "
        f"{len(curriculum.vocabulary.languages)} languages with {', '.join(curriculum.objectives)}: "
        f"{world.size} x {world.device.type}, ZeRO-{zero.stage}, {zero.precision}, {config.train.optimizer}."
    )
    tell(f"Watch it with: tensorboard --logdir {out / 'tensorboard'}")
    engine = Engine(mixture, config.train, zero, world, out / "logs" / f"deepspeed-rank{world.rank}.log", scales)
    if newest:
        checkpoints.restore(engine, *newest)
        tell(f"Resuming after step {progress.step}, by the plan in {out / opened.description.FILE}.")
    stopping.alive()

    trained_on = world.on_main(lambda: TrainedOn.read(out / "model"))  # from an earlier job of this run
    if not len(trained_on):
        trained_on = record_of(curriculum, opened.parent, world, stopping.alive)
        trained_on = trained_on.with_parent(parent_to_pass_on(opened.description))
    validator, compares = Validator(curriculum, world, stopping.alive), opened.parent and not opened.job.is_inner
    with Monitor(out, curriculum, world, zero.dtype, progress.step) as monitor:
        lineage = inherited, origin, trained_on
        closing = comparison_work(validator, curriculum, world) if compares and config.train.minutes else 0
        clock = Clock(curriculum, opened.job.began - progress.seconds, closing)
        loop = Loop(
            out, curriculum, *lineage, engine, checkpoints, validator, monitor, stopping, clock, world, progress
        )
        trace = out / "profile" / f"rank{world.rank}.json"
        with profiling(trace, config.train.profile, config.train.steps - progress.step) as mark_update:
            stopped_by = loop.run(mark_update)
    progress = loop.progress
    del loop, engine, mixture  # the comparison needs the room
    if stopped_by:
        tell(f"{signal.Signals(stopped_by).name}: saved at step {progress.step}. The same command resumes.")
    elif progress.best_step is None:
        raise UserError(
            f"No validation loss was finite, so there is no model. Train anew with train.lr below {config.train.lr}."
        )
    elif not opened.job.is_inner:
        if opened.parent:
            compare(out, opened.reopen_parent, curriculum, world, stopping.alive)
        tell(f"Finished. The model of step {progress.best_step} is in {out / 'model'}.")
    return stopped_by


@contextmanager
def tuned_process() -> Iterator[None]:
    # glibc would hand each large tensor back to the kernel, and fault its pages in again at the next update.
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)
    with without_subnormals():
        yield
