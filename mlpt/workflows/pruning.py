"""Trims the vocabulary, cuts heads, units and layers, then learns back from the whole model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack

from xxhash import xxh3_64_hexdigest

from mlpt.config import load_config
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from mlpt.pruning import shapes
from mlpt.pruning.excerpt import Table, streams_of, write_store
from mlpt.pruning.probes import draw_probes
from mlpt.pruning.report import Measured, Yardstick
from mlpt.pruning.scope import narrow_to, with_tags_of, without_unprotected
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import hidden, new_output
from mlpt.support.shipped import ds_config
from mlpt.support.storage import remove as remove_path
from mlpt.text.languages import regional
from mlpt.training.setup.request import Job
from mlpt.workflows.calls import Location, RawInputs, Settings, Words, Written, as_typed, listed, workflow
from mlpt.workflows.preparing import inputs_from
from mlpt.workflows.training import carry_out

Part = Literal["heads", "units", "layers"]


@dataclass(frozen=True)
class Pruned(Written):
    before: Measured
    after: Measured


@workflow
def prune(
    model: Location,
    out: Location,
    *,
    amount: float | None = None,
    languages: Words = (),
    remove: Part | Sequence[Part] = ("heads", "units", "layers"),
    data: Location | None = None,
    recover: bool = True,
    recipe: Location = "recover",
    settings: Settings = (),
    deepspeed_config: Location | None = None,
    in_process: bool = False,
    verbose: bool = False,
    **inputs: Unpack[RawInputs],
) -> Pruned:
    """Make a model, run or `hf:NAME` smaller, as the model folder `out`. Returns the size, speed and quality of both.

    After an interrupt, the same call resumes the recovery.

    Args:
        amount: 0.3 leaves 30% fewer parameters in all.
        languages: Trim the vocabulary to these.
        remove: What may be cut.
        data: A folder from `prepare`. Or give that function's raw inputs here, such as `parallel=["a.en", "a.de"]`.
        recover: Train after cutting, with the whole model as teacher.
        recipe, settings, deepspeed_config, in_process: Those of the recovery, as in `train`.
        verbose: Show progress on standard error.
    """
    codes = list(dict.fromkeys(regional(code) for word in listed(languages) for code in word.split(",") if code))
    raw, settings, parts, out = inputs_from(inputs), as_typed(settings), listed(remove), Path(out)
    if amount is None and not languages:
        raise UserError("Say how much to remove: --amount 0.3, --languages en de, or both.")
    if not 0 <= (amount or 0) < 1:
        raise UserError(f"--amount is a share from 0 to 1, such as 0.3 for 30%, not {amount:g}.")
    if bool(raw) == bool(data):
        raise UserError("Give either --data, or raw inputs such as --parallel train.en train.de.")
    if settings and not recover:
        raise UserError(f"{settings[0]} is a setting of the recovery. Remove it or --no-recover.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("Prune in one process. To recover on many, use --no-recover, then `mlpt finetune --teacher`.")
    load_config(str(recipe), settings)
    zero = ds_config(str(deepspeed_config)) if deepspeed_config else None

    with new_output(out) as draft, _work_folder(out) as work:
        whole = load_model(model, device=None).whole()
        if amount and whole.origin and whole.transformer.decoder and not _is_taught(whole):
            raise UserError(
                f"{model} has not learned to translate, so no text can show which parts of its decoder matter. "
                "Train it with `mlpt finetune` first, or only trim its vocabulary with --languages."
            )
        store = Store(Path(data)) if data else prepare(raw, work / "scratch" / "data", vocabulary=whole.vocabulary)
        whole = with_tags_of(whole, store)
        teacher, tables = narrow_to(whole, store, codes)
        small, translates = teacher, bool(whole.target_languages)
        if (goal := shapes.parameter_goal(whole.transformer, teacher.transformer, amount, parts)) is not None:
            probes = draw_probes(teacher, streams_of(tables, "train", pairs=translates))
            small = replace(teacher, transformer=shapes.prune(teacher.transformer, probes, goal, parts))
            if recover:
                job = Job(work, None, str(recipe), settings, deepspeed_config=zero, is_inner=True)
                small = _recovered(small, teacher, tables, job, in_process)
            small = without_unprotected(small, tables)
        yardstick = Yardstick(tables, translates)
        small.save(draft)
    say(f"The model is in {out}. Measuring it.")
    return Pruned(out, yardstick.measure(whole, str(model)), yardstick.measure(small, str(out)))


def _is_taught(model: Model) -> bool:
    """Unlike mT5 as it is published."""
    return bool(model.target_languages or model.transformer.config.labels)


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    """Only the checkpoints of an unfinished recovery outlive the call."""
    work = hidden(out, "pruning")
    remove_path(work / "scratch")
    try:
        yield work
    except BaseException:
        remove_path(work / "scratch" if any(work.glob("*/checkpoints/step-*")) else work)
        raise
    remove_path(work)


def _recovered(student: Model, teacher: Model, tables: list[Table], job: Job, in_process: bool) -> Model:
    """`job` has the user's settings, and the work folder as its `out`."""
    scratch = job.out / "scratch"
    student.save(scratch / "student")
    teacher.save(scratch / "teacher")
    useful = [table for table in tables if table.directions or not teacher.target_languages]
    store = write_store(useful, teacher.vocabulary, scratch / "excerpt")
    # Named by all that decides it, so that the same command resumes and another starts anew.
    key = student.fingerprint, store.fingerprint, load_config(job.recipe, job.settings)
    run = job.out / xxh3_64_hexdigest(repr(key).encode())
    job = replace(job, out=run, data=store.folder, init=scratch / "student", teacher=scratch / "teacher")
    carry_out(job, in_process)
    recovered = load_model(run, device=None).whole()  # with a tag for each language of the data, if it had none
    record = recovered.trained_on.with_parent(student.trained_on.coverage.parent)  # and not the scratch folder
    return replace(student, transformer=recovered.transformer, vocabulary=recovered.vocabulary, trained_on=record)
