"""Pretraining and fine-tuning: the same job with different defaults."""

import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

from mlpt.data.labelled.encoding import TaskData
from mlpt.hardware import CARDS, acting_as
from mlpt.support.errors import UserError, suggest
from mlpt.support.outputs import no_empty_folders_on_failure
from mlpt.support.shipped import ds_config
from mlpt.training.job import train as train_job
from mlpt.training.run.folder import METRICS, VALIDATION, read_records
from mlpt.training.setup.request import Job
from mlpt.workflows.apart import apart
from mlpt.workflows.calls import Files, Location, RawInputs, Settings, Words, Written, as_typed, listed, workflow
from mlpt.workflows.planning import Forecast, dry_run_of
from mlpt.workflows.preparing import inputs_from


@dataclass(frozen=True)
class Run(Written):
    forecast: Forecast | None = field(default=None, repr=False)  # only from a dry run

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """Each logged update: `step`, `loss`, `loss/OBJECTIVE`, `lr`, `tokens_per_second` and more."""
        return read_records(self.folder / METRICS)

    @property
    def validations(self) -> list[dict[str, Any]]:
        """Each validation: `step`, `loss/OBJECTIVE`, `bleu` and more."""
        return read_records(self.folder / VALIDATION)


class Stopped(KeyboardInterrupt):
    """A signal, whose number is `args[0]`, ended the training. It has saved its state, so the same call resumes."""


@workflow
def train(
    out: Location,
    *,
    data: Location | None = None,
    init: Location | None = None,
    recipe: Location | None = None,
    settings: Settings = (),
    vocab_size: int | None = None,
    trim_vocab: bool = False,
    like: str | None = None,
    replay: Files = (),
    teacher: Location | None = None,
    task: Files = (),
    task_valid: Files = (),
    task_columns: Words = (),
    deepspeed_config: Location | None = None,
    mode: Literal["pretrain", "finetune"] | None = None,
    card: str | None = None,
    dry_run: bool = False,
    gpus: int = 8,
    in_process: bool = False,
    began: float | None = None,
    verbose: bool = False,
    **inputs: Unpack[RawInputs],
) -> Run:
    """Pretrain a model in the run folder `out`, or fine-tune `init`. The same call again resumes.

    Training has a process of its own. An interrupt saves a checkpoint, and then raises `KeyboardInterrupt`.

    Args:
        data: A folder from `prepare`. Or give that function's raw inputs here, such as `parallel=["a.en", "a.de"]`.
        init: The model, run or `hf:NAME` to start from.
        recipe: auto, tiny, tiny-mt, base, large, 100lang, finetune, task, long, recover or a YAML file.
        settings: What to change in the recipe: `{"train.steps": 2000}` or `["train.steps=2000"]`.
        vocab_size: For raw inputs, without `init`.
        trim_vocab: Drop the pieces of `init` that the raw inputs do not need.
        like: Start a new language's tag from this related one.
        replay: The data folders that `init` learned from.
        teacher: Distil this model.
        task: Labelled data to train a head on.
        task_valid: By default, a tenth of `task`.
        task_columns: The titles of the texts, then of the label.
        deepspeed_config: A file, or a name like "zero2".
        mode: Whose default recipe to take: that of "pretrain" or of "finetune". By default, "finetune" with `init`.
        card: Take this GPU's precision and DeepSpeed settings, like `--as`.
        dry_run: Only check the job and rehearse it for `gpus` H100s, or `card`. The result has the `forecast`.
        in_process: Train in this process, and keep it for that, as each rank under a launcher does. Main thread only.
        began: The `time.time()` from which `train.minutes` counts. By default, that of this call.
        verbose: Show progress on standard error.
    """
    began, raw = began or time.time(), inputs_from(inputs)
    if (raw and data) or not (raw or data or (task and init)):
        raise UserError("Give either --data, or raw inputs such as --parallel train.en train.de.")
    if not raw and (vocab_size or trim_vocab):
        raise UserError("--vocab-size and --trim-vocab act on raw inputs. For --data, give them to `mlpt prepare`.")
    if replay and not (raw or data):
        raise UserError("--replay goes beside text of your own. To train on that data with --task, name it as --data.")
    if (init or teacher) and vocab_size:
        raise UserError("The vocabulary is that of the --init or --teacher model. Remove --vocab-size.")
    if (like or replay) and not init:
        raise UserError(f"--{'like' if like else 'replay'} needs --init.")
    if (task_valid or task_columns) and not task:
        raise UserError(f"--task-{'valid' if task_valid else 'columns'} needs --task.")
    if card and card not in CARDS:
        raise UserError(f"There is no card {card}. {suggest(card, CARDS)}")
    tuning_recipe = "finetune" if raw or data else "task"
    default_recipe = tuning_recipe if (mode == "finetune" if mode else init) else "tiny"
    job = Job(
        out=Path(out),
        data=Path(data) if data else raw or None,
        recipe=default_recipe if recipe is None else str(recipe),
        is_recipe_named=recipe is not None,
        settings=as_typed(settings),
        init=str(init) if init else None,
        deepspeed_config=ds_config(str(deepspeed_config)) if deepspeed_config else None,
        vocab_size=vocab_size,
        trim_vocab=trim_vocab,
        like=like,
        replay=tuple(map(Path, listed(replay))),
        teacher=str(teacher) if teacher else None,
        task=TaskData.read(listed(task), listed(task_valid), listed(task_columns)) if task else None,
        began=began,
    )
    with no_empty_folders_on_failure(job.out):
        if dry_run:
            return Run(job.out, dry_run_of(job, CARDS[card or "h100"], gpus, in_process))
        carry_out(job, in_process, card)
    return Run(job.out)


def carry_out(job: Job, in_process: bool, card: str | None = None) -> None:
    work = partial(_train_as, job, card)
    if signal := work() if in_process else apart(work):
        raise Stopped(signal)


def _train_as(job: Job, card: str | None) -> int:
    with acting_as(CARDS.get(card or "")):
        return train_job(job)
