"""Where a run stands, by what its folder holds, and whether the job at hand may go on from there."""

from pathlib import Path

from mlpt.model.config import HEAD_SETTINGS
from mlpt.model.stored import ModelDescription
from mlpt.objectives.mixture import weights_at
from mlpt.support.errors import UserError
from mlpt.training.curriculum import Curriculum
from mlpt.training.loop import is_finished
from mlpt.training.run.best_model import publish_best
from mlpt.training.run.checkpoints import CheckpointDescription, Progress
from mlpt.training.run.folder import RunDescription, has_begun, last_logged_step

_NOT_SHAPE = {"dropout", "max_length", *HEAD_SETTINGS}  # a run may lengthen its model


def progress_so_far(run: Path, newest: tuple[Path, CheckpointDescription] | None, curriculum: Curriculum) -> Progress:
    """For the job that holds the folder and has passed `check_continues`, before it stores its own plan."""
    if not newest:
        publish_best(run, None)
        return Progress(step=last_logged_step(run) if has_begun(run) else 0)
    planned_steps = RunDescription.read(run).config.train.steps
    progress = _upgraded(*newest, curriculum, planned_steps)
    publish_best(run, progress.best_step)
    if curriculum.config.train.steps < planned_steps and progress.step < planned_steps:
        _check_is_long_enough(run, progress.step, curriculum, planned_steps)
    if not (run / "model").exists():
        if is_finished(progress, curriculum):
            raise UserError(
                f"{run} ended at step {progress.step}, with no model. Set a larger train.steps, or another --out."
            )
        return progress.model_copy(update={"best_step": None, "best_criterion": None, "best_objectives": ()})
    if not is_finished(progress, curriculum):
        _check_model_is_own(run / "model", curriculum)
    return progress


def _upgraded(folder: Path, checkpoint: CheckpointDescription, curriculum: Curriculum, planned_steps: int) -> Progress:
    """Version 1 does not name its best model's stage. The stored plan tells it, until a new length replaces that."""
    progress = checkpoint.progress
    if checkpoint.version == 1 and progress.best_step:
        objectives = tuple(weights_at(curriculum.objectives, progress.best_step, planned_steps))
        progress = progress.model_copy(update={"best_objectives": objectives})
        if curriculum.config.train.steps != planned_steps:
            checkpoint.model_copy(update={"version": 2, "progress": progress}).write(folder)
    return progress


def _check_is_long_enough(run: Path, step: int, curriculum: Curriculum, planned_steps: int) -> None:
    """Each objective that has yet to start must get its turn, and the last update its validation."""
    steps = curriculum.config.train.steps
    if steps <= step:
        raise UserError(
            f"{run} has made {step:,} updates already. To end it early, set train.steps={step + 1} or more."
        )
    for name, objective in curriculum.objectives.items():
        if round(objective.config.stop * steps) <= step <= round(objective.config.start * planned_steps):
            raise UserError(f"With train.steps={steps}, {run} is past the stage of {name} and never had it. Set more.")


def _check_model_is_own(folder: Path, curriculum: Curriculum) -> None:
    found = ModelDescription.read(folder)
    shapes = (config.model_dump(exclude=_NOT_SHAPE) for config in (found.model, curriculum.config.model))
    if next(shapes) != next(shapes) or found.languages != tuple(curriculum.vocabulary.languages):
        raise UserError(f"{folder} is not the model of this run, which would replace it. Move it elsewhere first.")
