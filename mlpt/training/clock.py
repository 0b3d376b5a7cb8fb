"""Keeps a run of `train.minutes` on time. The schedule and the stages follow its length, which this corrects."""

import time
from math import ceil, floor

from mlpt.training.curriculum import Curriculum

_FEWEST_UPDATES = 8  # to judge the pace by, since the first ones compile kernels and claim memory
_LONG_SHARE = 0.05  # of the time; once updates have taken this, fewer must do
_TOLERANCE = 0.02  # of the updates that are left
_EXIT_SECONDS = 1  # to store the model and end the process


class Clock:
    """Each rank has its own, and that of rank 0 decides."""

    def __init__(self, curriculum: Curriculum, began: float, closing_validations: float = 0) -> None:
        """`began` is the `time.time()` at which the run would have begun, had it never stopped.

        `closing_validations` is the work that follows the last update's own validation, as a multiple of that.
        """
        self._curriculum, self._closing = curriculum, 1 + closing_validations
        self._began = time.monotonic() - (time.time() - began)
        self._sums, self._objectives = [0.0], set[str]()  # the seconds of this stage's updates, added up

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def length(self, step: int, update_seconds: float, validation_seconds: float) -> int:
        """How many updates the run should have, now that this one is done."""
        curriculum, config = self._curriculum, self._curriculum.config
        steps, budget = config.train.steps, config.train.seconds
        stage_end = next(stage[-1] for stage in curriculum.stages if step in stage)
        if not config.train.minutes or step == stage_end:
            return steps
        if (objectives := {*curriculum.weights(step)}) != self._objectives:
            self._sums, self._objectives = [0.0], objectives
        self._sums.append(self._sums[-1] + update_seconds)
        count = len(self._sums) - 1
        can_wait = self._sums[-1] < _LONG_SHARE * budget and step + 1 < stage_end
        if count < (_FEWEST_UPDATES if can_wait else 2):
            return steps
        # A machine's speed drifts, so look back no farther than there is to go.
        recent = min(count // 2, max(_FEWEST_UPDATES, steps - step))
        pace = (self._sums[-1] - self._sums[-1 - recent]) / recent + validation_seconds / config.valid.every
        wanted = step + round((budget - self.seconds - self._closing * validation_seconds - _EXIT_SECONDS) / pace)
        return self._in_same_stage(step, wanted) if abs(wanted - steps) > _TOLERANCE * (steps - step) else steps

    def _in_same_stage(self, step: int, steps: int) -> int:
        """The nearest length that keeps this update and the next in their stage. So no stage is lost or repeated."""
        planned, fewest = self._curriculum.config.train.steps, step + 1
        for edge in self._curriculum.edges - {0}:
            if round(edge * planned) < step:
                steps = min(steps, max(planned, floor((step - 1) / edge)))
            else:
                fewest = max(fewest, min(planned, ceil((step + 1) / edge)))
        return max(steps, fewest)
