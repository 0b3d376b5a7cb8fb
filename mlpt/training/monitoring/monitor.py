"""What a run shows: metrics.jsonl, validation.jsonl, TensorBoard and the terminal. Only rank 0 writes."""

import re
import time
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from torch.utils.tensorboard import SummaryWriter

from mlpt.hardware import peak_memory_bytes
from mlpt.objectives.base import BY_LANGUAGE
from mlpt.objectives.mixture import Update
from mlpt.support.console import messages, say
from mlpt.support.storage import remove
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.monitoring.cost import batch_flops, matmul_ceiling
from mlpt.training.planning.estimate import estimate
from mlpt.training.run.folder import METRICS, VALIDATION, append_record, forget_after, read_records
from mlpt.training.validation import Validation

_TIMED_UPDATES, _TIMED_SECONDS = 20, 20  # whichever comes first


class Monitor:
    def __init__(self, run: Path, curriculum: Curriculum, world: World, dtype: torch.dtype, resumed_step: int) -> None:
        self._run, self._curriculum, self._world, self._resumed_step = run, curriculum, world, resumed_step
        self._estimate, is_timed = estimate(curriculum), curriculum.config.train.minutes
        self._ceiling = sum(world.gather(matmul_ceiling(world.device, dtype)))
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            TimeRemainingColumn(),
            console=messages,
            disable=not (world.is_main and messages.is_terminal),
            refresh_per_second=2,
            speed_estimate_period=600,
        )
        self._task = self._bar.add_task("", total=self._steps, completed=resumed_step)
        # FLOPs and seconds
        self._timed: list[tuple[float, float]] | None = [] if world.is_main and not is_timed else None
        self._board: SummaryWriter | None = None
        self._tokens = self._flops = self._seconds = self._waited = 0.0

    @property
    def _steps(self) -> int:
        return self._curriculum.config.train.steps

    def __enter__(self) -> Self:
        self._world.on_main(self._open_logs)
        if not self._bar.disable:
            self._bar.start()
        self._started = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        if self._board:
            self._board.close()

    def _open_logs(self) -> None:
        """TensorBoard's files are written anew from the logs, so that every reader finds each step once."""
        for path in self._run.glob("tensorboard/events.out.tfevents.*"):
            remove(path)
        self._board = SummaryWriter(str(self._run / "tensorboard"), flush_secs=20)
        for name in (METRICS, VALIDATION):
            forget_after(self._run / name, self._resumed_step or -1)
            for record in read_records(self._run / name):
                self._draw(name, record)

    def count(self, update: Update, seconds: float) -> int:
        """Note a finished update, and return its tokens."""
        tokens = sum(int(examples.tokens.sum()) for examples in update.plan.values())
        self._tokens += tokens
        model, scored = self._curriculum.config.model, self._estimate.scored_pieces
        self._flops += (flops := sum(batch_flops(model, scored, batch) for batch in update.batches))
        self._forecast(flops * self._world.size, seconds)
        self._seconds += seconds
        self._waited += update.waited_seconds
        self._bar.update(self._task, advance=1, total=self._steps)
        return tokens

    def _forecast(self, flops: float, seconds: float) -> None:
        """Say once how long the run will take. The first updates are no guide, since they compile kernels."""
        if (timed := self._timed) is None:
            return
        timed.append((flops, seconds))
        left = self._steps - self._resumed_step - len(timed)
        if left and len(timed) < _TIMED_UPDATES and sum(own for _, own in timed[2:]) < _TIMED_SECONDS:
            return
        self._timed, rate = None, np.median([work / own for work, own in timed[len(timed) // 2 :]])
        minutes = self._estimate.flops * left / self._steps / rate / 60
        duration = f"about {minutes / 60:,.1f} hours" if minutes > 600 else f"about {minutes:.0f} minutes"
        say(f"At this speed, the updates that are left take {duration if minutes >= 1.5 else 'a minute or less'}.")

    def log_update(self, step: int, update: Update, figures: dict[str, float]) -> None:
        """Losses are this update's own. Speeds are means since the last line."""
        own = {key: value.cpu().numpy() for key, value in [*update.losses.items(), *update.tallies.items()]}
        gathered = self._world.gather((own, peak_memory_bytes(self._world.device) / 1e9))
        totals: dict[Any, Any] = {key: np.sum([part[key] for part, _ in gathered], 0, dtype=float) for key in own}
        record: dict[str, float] = {"loss": sum(weight * totals[name] for name, weight in update.weights.items())}
        record |= {f"loss/{name}": totals[name] for name in update.weights} | figures
        record |= {
            "tokens_per_second": self._tokens / self._seconds,
            "utilisation": sum(self._world.gather(self._flops)) / self._seconds / self._ceiling,
            "data_wait_share": self._waited / self._seconds,
            "memory_gb": max(memory for _, memory in gathered),
        }
        self._tokens = self._flops = self._seconds = self._waited = 0.0
        record |= {f"weight/{name}": weight for name, weight in update.weights.items()}
        languages = self._curriculum.vocabulary.languages
        for name, key in update.tallies:
            sums, counts = totals[name, key]
            if key == BY_LANGUAGE:
                record |= {f"{name}_by_language/{languages[at]}": sums[at] / counts[at] for at in counts.nonzero()[0]}
            else:
                record[f"{name}/{key}"] = sums / counts
        self._write(METRICS, step, record)

        status = f"loss {record['loss']:.3f}  {record['tokens_per_second']:,.0f} tokens/s"
        self._bar.update(self._task, description=status)
        if self._world.is_main and self._bar.disable:
            left = (time.monotonic() - self._started) / (step - self._resumed_step) * (self._steps - step)
            parts = "".join(
                f"  {name} {record[f'loss/{name}']:.3f}" for name in update.weights if len(update.weights) > 1
            )
            say(f"step {step}/{self._steps}  {status}{parts}  {timedelta(seconds=round(left))} left")

    def log_validation(self, step: int, validation: Validation, is_best: bool) -> None:
        if not validation.scores:
            return
        self._write(VALIDATION, step, validation.scores | {"samples": validation.samples})
        if self._world.is_main:
            figures = "  ".join(
                f"{key.replace('loss/', '').replace('/task', '').replace('bleu', 'BLEU').replace('f1', 'F1')} "
                f"{value:.2f}"
                for key, value in validation.scores.items()
                if re.fullmatch(r"(loss|accuracy|f1)/\w+|bleu", key)
            )
            say(f"validation at step {step}  {figures}{'  (best so far)' if is_best else ''}")

    def _write(self, name: str, step: int, values: dict[str, Any]) -> None:
        def write() -> None:
            record = {"step": step, **values, "time": time.time()}
            append_record(self._run / name, record)
            self._draw(name, record)

        self._world.on_main(write)

    def _draw(self, name: str, record: dict[str, Any]) -> None:
        assert self._board is not None
        step, when = record["step"], record["time"]
        for key, value in record.items():
            if key == "samples":
                for direction, texts in value.items():
                    # TensorBoard renders Markdown. In an indented block, the user's text stays text.
                    lines = zip(("source:     ", "translation:", "reference:  "), texts, strict=True)
                    block = "\n".join(f"    {title} {text}" for title, text in lines)
                    self._board.add_text(f"samples/{direction}", block, step, when)
            elif key not in ("step", "time") and value is not None:
                self._board.add_scalar(_tag(name, key), value, step, when)


def _tag(log: str, key: str) -> str:
    """TensorBoard groups charts by what precedes the first slash. A hundred languages get a group of their own."""
    if log == METRICS:
        return key
    if detail := re.fullmatch(r"(?:loss/(\w+)|(bleu))/(.+)", key):
        return f"valid_{detail[1] or detail[2]}/{detail[3]}"
    return f"valid/{key}"
