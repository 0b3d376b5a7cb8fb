"""Checkpoints by parameter, not by rank, so that any number of ranks in any ZeRO stage can resume from one."""

import zlib
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from mlpt.model.tensor_files import save_tensors
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.storage import Description, NewerFormatError, Record, draft_of, remove, whole
from mlpt.training.distributed.engine import WEIGHTS, Engine
from mlpt.training.distributed.world import World
from mlpt.training.run.folder import NEW_RUN, stored_checkpoints


class Progress(Record):
    """Where a run stands. The schedule and all randomness follow from the seed and the step."""

    step: int = 0
    cursors: dict[str, list[int]] = {}  # by the name of each kind of examples
    tokens: int = 0
    skipped: int = 0
    skipped_in_a_row: int = 0
    best_step: int | None = None
    best_criterion: float | None = None
    best_objectives: tuple[str, ...] = ()  # of its stage, which a new train.steps may move; version 1 has none
    validations_since_best: int = 0
    seconds: float = 0.0  # of train.minutes that are spent
    validation_seconds: float = 0.0  # that the latest one took, if the run has train.minutes


class CheckpointDescription(Description):
    FILE = "checkpoint.json"
    format: str = "mlpt checkpoint"
    version: int = 5
    progress: Progress
    loss_scaler: dict[str, int | float]
    crc32: dict[str, int]  # of each file


class Checkpoints:
    def __init__(self, run: Path, keep: int, world: World, inherited: Collection[str] = ()) -> None:
        """What is frozen among the `inherited` weights is not stored, since resuming takes the same parent."""
        self._folder, self._keep, self._world = run / "checkpoints", keep, world
        self._inherited = {f"model.{name}" for name in inherited}

    def save(self, engine: Engine, progress: Progress) -> None:
        world, folder = self._world, self._folder / _name(progress.step)
        try:
            with ExitStack() as writing:
                draft = world.on_main(lambda: writing.enter_context(whole(folder)))
                world.on_main(draft.mkdir)
                for key in engine.state_keys:  # one at a time, which bounds rank 0's memory
                    named = engine.assemble(key, but_frozen=self._inherited)
                    tensors = {name: tensor.cpu() for name, tensor in named if world.is_main}
                    world.on_main(lambda key=key, tensors=tensors: save_tensors(tensors, draft / f"{key}.safetensors"))  # type: ignore[misc]
                    del tensors
                world.on_main(lambda: _describe(draft, progress, engine.loss_scaler))
                world.on_main(writing.close)
        except OSError as error:
            raise UserError(
                f"Could not write {folder}: {error.strerror}. Earlier checkpoints are intact. "
                "Make room, then run the same command to resume."
            ) from None
        world.on_main(self._prune)

    def restore_weights(self, mixture: nn.Module, folder: Path) -> None:
        weights = mixture.state_dict()
        frozen = {name for name, each in mixture.named_parameters() if not each.requires_grad} & self._inherited
        stored = load_file(folder / f"{WEIGHTS}.safetensors")
        mixture.load_state_dict({name: weights[name] for name in frozen} | stored, assign=True)

    def restore(self, engine: Engine, folder: Path, description: CheckpointDescription) -> None:
        """All but the weights, which the engine must have been built from."""
        for key in set(engine.state_keys) - {WEIGHTS}:
            with safe_open(folder / f"{key}.safetensors", "pt") as file:
                engine.restore(key, file.get_tensor)
        engine.restore_loss_scaler(description.loss_scaler)
        engine.optimizer.applied_steps = description.progress.step - description.progress.skipped

    def distrust_from(self, step: int) -> None:
        """Set aside the checkpoints that no update has succeeded from, provided that an older one is left."""

        def set_aside() -> None:
            for folder in stored_checkpoints(self._folder)[1:]:
                if folder.name >= _name(step):
                    _set_aside(folder, "diverged")

        self._world.on_main(set_aside)

    def newest(self) -> tuple[Path, CheckpointDescription] | None:
        damaged = {}
        for folder in reversed(stored_checkpoints(self._folder)):
            try:
                description = _verified(folder)
            except NewerFormatError:
                raise
            except UserError as error:
                damaged[folder] = error
                continue
            for broken, reason in damaged.items():
                aside = _set_aside(broken, "damaged")
                say(f"{reason} Falling back to {folder.name}; the damaged checkpoint is now {aside}.")
            return folder, description
        if damaged:
            reasons = " ".join(map(str, damaged.values()))
            has_model = self._folder.with_name("model").exists()
            remedy = NEW_RUN if has_model else f"Remove {self._folder} to train from the start."
            raise UserError(f"No checkpoint is intact. {reasons} {remedy}")
        return None

    def _prune(self) -> None:
        for folder in stored_checkpoints(self._folder)[: -self._keep]:
            folder.rename(draft_of(folder))  # so that it is never there in part
        for draft in self._folder.glob(draft_of(Path("step-*")).name):
            remove(draft)


def _name(step: int) -> str:
    return f"step-{step:08}"


def _set_aside(folder: Path, label: str) -> Path:
    aside = folder.with_name(f"{label}-{folder.name}")
    remove(aside)
    return folder.rename(aside)


def _describe(draft: Path, progress: Progress, loss_scaler: dict[str, float]) -> None:
    checksums = {path.name: _crc32(path) for path in sorted(draft.iterdir())}
    CheckpointDescription(progress=progress, loss_scaler=loss_scaler, crc32=checksums).write(draft)


def _verified(folder: Path) -> CheckpointDescription:
    description = CheckpointDescription.read(folder)
    for name, checksum in description.crc32.items():
        if not (folder / name).is_file() or _crc32(folder / name) != checksum:
            raise UserError(f"{folder / name} is missing or damaged.")
    return description


def _crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 24):
            checksum = zlib.crc32(block, checksum)
    return checksum
