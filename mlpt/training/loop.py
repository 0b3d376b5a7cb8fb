"""The training loop: train, log, validate, save, and agree on when to stop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mlpt.data.batching.plan import Cursors
from mlpt.model.stored import Model, transformer_from
from mlpt.model.trained_on import TrainedOn
from mlpt.objectives.mixture import Update
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.origin import Origin
from mlpt.training.clock import Clock
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.engine import Engine
from mlpt.training.distributed.world import World
from mlpt.training.monitoring.monitor import Monitor
from mlpt.training.run.best_model import publish_best, set_best_aside
from mlpt.training.run.checkpoints import Checkpoints, Progress
from mlpt.training.run.folder import store_config
from mlpt.training.stopping import Stopping
from mlpt.training.validation import Validator


@dataclass
class Loop:
    folder: Path
    curriculum: Curriculum
    inherited_targets: tuple[str, ...]  # languages that the initial model could write
    origin: Origin | None
    trained_on: TrainedOn
    engine: Engine
    checkpoints: Checkpoints
    validator: Validator
    monitor: Monitor
    stopping: Stopping
    clock: Clock
    world: World
    progress: Progress

    def run(self, mark_update: Callable[[], None]) -> int:
        """Train until the run is finished (0) or a signal stops it (the signal's number)."""
        curriculum, world = self.curriculum, self.world
        cursors = curriculum.planner.first_cursors()
        if self.progress.step:
            cursors = {kind: np.array(self.progress.cursors[kind.name], np.int64) for kind in cursors}
        else:
            self._validate()
        saved_at = began = time.monotonic()
        for step, update, after in curriculum.updates(self.progress.step + 1, cursors, world):
            train = curriculum.config.train
            update.prepare(curriculum.objectives, self._working_model)
            applied = self.engine.train(update, train.lr_at(step))
            self._advance(step, update, applied, seconds := time.monotonic() - began)
            mark_update()
            if step % train.log_every == 0 or step == train.steps:
                self.monitor.log_update(step, update, self._figures())
            if step % curriculum.config.valid.every == 0 or any(step == stage[-1] for stage in curriculum.stages):
                self._validate()

            steps = self.clock.length(step, seconds, self.progress.validation_seconds) if world.is_main else 0
            is_late = time.monotonic() - saved_at > train.save_minutes * 60
            signal, is_due, steps = world.highest(self.stopping.signal, is_late, steps)
            if steps != train.steps:
                curriculum.set_length(steps)
            finished = is_finished(self.progress, curriculum)
            # While updates fail, the newest checkpoints are the way back, and must not be pushed out.
            is_routine = applied and (is_due or step % train.save_every == 0)
            if finished or signal or is_routine or self.progress.best_step == step:
                self._save(after)
                saved_at = time.monotonic()
            if finished or signal:
                return 0 if finished else signal
            self.stopping.alive()
            began = time.monotonic()
        return 0

    def _save(self, cursors: Cursors) -> None:
        self._change(cursors={kind.name: counts.tolist() for kind, counts in cursors.items()})
        if (config := self.curriculum.config).train.minutes:
            self._change(seconds=self.clock.seconds)
            self.world.on_main(lambda: store_config(self.folder, config))
        self.checkpoints.save(self.engine, self.progress)
        self.world.on_main(lambda: publish_best(self.folder, self.progress.best_step))

    def _advance(self, step: int, update: Update, applied: bool, seconds: float) -> None:
        self._change(
            step=step,
            tokens=self.progress.tokens + self.monitor.count(update, seconds),
            skipped=self.progress.skipped + (not applied),
            skipped_in_a_row=0 if applied else self.progress.skipped_in_a_row + 1,
        )
        train = self.curriculum.config.train
        if self.progress.skipped_in_a_row >= train.max_skipped:
            self.checkpoints.distrust_from(step - self.progress.skipped_in_a_row)
            own = [name for name, loss in update.losses.items() if not loss.isfinite()]
            broken = sorted({name for names in self.world.gather(own) for name in names})
            cause = f"the loss of {' and '.join(broken)} is" if broken else "the losses are finite, but gradients are"
            raise UserError(
                f"Training has diverged: {self.progress.skipped_in_a_row} updates in a row were skipped up to step "
                f"{step}, where {cause} not finite. The last good checkpoint is kept. Run the same command with "
                f"a lower train.lr (now {train.lr}), or in bf16 if this was fp16."
            )

    def _figures(self) -> dict[str, float]:
        progress = self.progress
        return {
            "lr": self.curriculum.config.train.lr_at(progress.step),
            "gradient_norm": math.nan if progress.skipped_in_a_row else self.engine.gradient_norm,
            "loss_scale": self.engine.loss_scaler.get("cur_scale", 1.0),
            "skipped_steps": progress.skipped,
            "tokens": progress.tokens,
        }

    def _validate(self) -> None:
        step, train, began = self.progress.step, self.curriculum.config.train, time.monotonic()
        model = self._working_model()
        validation = self.validator.run(model, step)
        is_best = step > 0 and self._is_best(validation.criterion) and _is_finite(model)
        del model
        if is_best:
            exact, keeps_head = self.engine.exact_weights(), self.curriculum.has_sound_head(step)
            self.world.on_main(lambda: set_best_aside(self.folder, step, self._model(exact), keeps_head))
            self._change(
                best_step=step,
                best_criterion=validation.criterion,
                best_objectives=tuple(self.curriculum.weights(step)),
                validations_since_best=0,
            )
        elif step:
            self._change(validations_since_best=self.progress.validations_since_best + 1)
        self.monitor.log_validation(step, validation, is_best)
        if train.minutes:
            self._change(validation_seconds=time.monotonic() - began)
        if self.world.is_main and step < train.steps and is_finished(self.progress, self.curriculum):
            say(f"Stopping early: no better model in {self.progress.validations_since_best} validations.")

    def _is_best(self, criterion: float | None) -> bool:
        """With nothing to measure, the latest model is kept. Stages measure different things, so each starts anew."""
        best, is_same_stage = self.progress.best_criterion, _is_best_of_this_stage(self.progress, self.curriculum)
        if criterion is None:
            return True
        return math.isfinite(criterion) and (best is None or not is_same_stage or criterion < best)

    def _working_model(self) -> Model:
        """Whole on each rank, so that ranks can decode apart under any ZeRO stage."""
        return self._model(self.engine.inference_weights())

    def _model(self, weights: dict[str, torch.Tensor]) -> Model:
        curriculum = self.curriculum
        targets = {*self.inherited_targets, *curriculum.target_languages(self.progress.step)}
        transformer = transformer_from(curriculum.model_config(self.progress.step), len(curriculum.vocabulary), weights)
        return Model(transformer, curriculum.vocabulary, tuple(sorted(targets)), False, self.origin, self.trained_on)

    def _change(self, **fields: Any) -> None:
        self.progress = self.progress.model_copy(update=fields)


def is_finished(progress: Progress, curriculum: Curriculum) -> bool:
    """Early stopping waits for the last stage."""
    config = curriculum.config
    is_stale = 0 < config.valid.patience <= progress.validations_since_best
    stops_early = is_stale and progress.step in curriculum.stages[-1] and _is_best_of_this_stage(progress, curriculum)
    return progress.step >= config.train.steps or stops_early


def _is_finite(model: Model) -> bool:
    """By each tensor's extremes, which takes no copy of it."""
    extremes = [extreme for weight in model.transformer.parameters() for extreme in weight.aminmax()]
    return bool(torch.stack(extremes).isfinite().all())


def _is_best_of_this_stage(progress: Progress, curriculum: Curriculum) -> bool:
    return {*progress.best_objectives} == curriculum.weights(progress.step).keys()
