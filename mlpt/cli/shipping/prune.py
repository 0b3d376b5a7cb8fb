"""`mlpt prune`: trim the vocabulary, cut heads, units and layers, then learn back from the whole model."""

__lazy_modules__ = [
    "mlpt.config",
    "mlpt.support.console",
    "mlpt.data.prepare.folder",
    "mlpt.data.store",
    "mlpt.hardware",
    "mlpt.model.stored",
    "mlpt.support.outputs",
    "mlpt.support.storage",
    "mlpt.interop.loading",
    "mlpt.pruning.excerpt",
    "mlpt.pruning.probes",
    "mlpt.pruning.report",
    "mlpt.pruning.scope",
    "mlpt.pruning.shapes",
    "mlpt.text.languages",
    "mlpt.training.job",
    "xxhash",
]

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from mlpt.cli.building.prepare import add_input_arguments, inputs_from
from mlpt.config import load_config
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.hardware import default_device
from mlpt.interop.loading import open_model
from mlpt.model.stored import Model
from mlpt.pruning.excerpt import Table, streams_of, write_store
from mlpt.pruning.probes import draw_probes
from mlpt.pruning.report import Yardstick, print_comparison
from mlpt.pruning.scope import narrow_to, with_tags_of, without_unprotected
from mlpt.pruning.shapes import parameter_goal, prune
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import hidden, new_output
from mlpt.support.storage import remove
from mlpt.text.languages import canonical
from mlpt.training.job import Job, train

_PARTS = "heads", "units", "layers"


class _Stopped(Exception):
    """A signal ended the recovery, which has saved its state."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Settings of the recovery, such as train.steps=1000, may stand anywhere."
    parser.set_defaults(settings=[])
    parser.add_argument("model", metavar="MODEL", help="a model or run folder, or hf:NAME")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the model folder to write")
    parser.add_argument("--amount", type=float, metavar="SHARE", help="0.3 leaves 30%% fewer parameters in all")
    parser.add_argument(
        "--languages", nargs="+", action="extend", default=[], metavar="LANG", help="trim the vocabulary to these"
    )
    parser.add_argument("--remove", nargs="+", choices=_PARTS, default=_PARTS, help="what may be cut (default: all)")
    parser.add_argument("--data", type=Path, help="a folder from `mlpt prepare`, instead of raw inputs")
    add_input_arguments(parser)
    parser.add_argument("--no-recover", dest="recover", action="store_false", help="do not train after cutting")
    parser.add_argument("--recipe", default="recover", help="of the recovery: a name or a YAML file")
    parser.add_argument("--deepspeed_config", "--deepspeed-config", type=Path, metavar="FILE", help="see ds_configs/")


def run(arguments: Namespace) -> int:
    languages = list(dict.fromkeys(canonical(code) for word in arguments.languages for code in word.split(",") if code))
    _check(arguments)
    try:
        with new_output(arguments.out) as draft, _work_folder(arguments.out) as work:
            whole, model, yardstick = _prune(arguments, languages, work)
            model.save(draft)
    except _Stopped as stopped:
        return 128 + stopped.signal
    say(f"The model is in {arguments.out}. Measuring it.")
    print_comparison(yardstick.measure(whole, arguments.model), yardstick.measure(model, str(arguments.out)))
    return 0


def _check(arguments: Namespace) -> None:
    if arguments.amount is None and not arguments.languages:
        raise UserError("Say how much to remove: --amount 0.3, --languages en de, or both.")
    if not 0 <= (arguments.amount or 0) < 1:
        raise UserError(f"--amount is a share from 0 to 1, such as 0.3 for 30%, not {arguments.amount:g}.")
    if bool(inputs_from(arguments)) == bool(arguments.data):
        raise UserError("Give either --data, or raw inputs such as --parallel train.en train.de.")
    if arguments.settings and not arguments.recover:
        raise UserError(f"{arguments.settings[0]} is a setting of the recovery. Remove it or --no-recover.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("Prune in one process. To recover on many, use --no-recover, then `mlpt finetune --teacher`.")
    load_config(arguments.recipe, arguments.settings)


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    """Only the checkpoints of an unfinished recovery outlive the command."""
    work = hidden(out, "pruning")
    remove(work / "scratch")
    try:
        yield work
    except BaseException:
        remove(work / "scratch" if any(work.glob("*/checkpoints/step-*")) else work)
        raise
    remove(work)


def _prune(arguments: Namespace, languages: list[str], work: Path) -> tuple[Model, Model, Yardstick]:
    """The whole model, the pruned one, and what to compare them by."""
    device = default_device()
    whole = open_model(arguments.model, device)
    if arguments.data:
        store = Store(arguments.data)
    else:
        store = prepare(inputs_from(arguments), work / "scratch" / "data", vocabulary=whole.vocabulary)
    whole = with_tags_of(whole, store)
    teacher, tables = narrow_to(whole, store, languages)
    model, translates = teacher, bool(whole.target_languages)
    goal = parameter_goal(whole.transformer, teacher.transformer, arguments.amount, arguments.remove)
    if goal is not None:
        probes = draw_probes(teacher, streams_of(tables, "train", pairs=translates))
        model = replace(teacher, transformer=prune(teacher.transformer, probes, goal, arguments.remove))
        if arguments.recover:
            recovery = _recover(arguments, model, teacher, tables, work)
            model = replace(model, transformer=Model.load(recovery, device).transformer)
        model = without_unprotected(model, tables)
    return whole, model, Yardstick(tables, translates)


def _recover(arguments: Namespace, student: Model, teacher: Model, tables: list[Table], work: Path) -> Path:
    """Returns the run folder."""

    scratch, settings = work / "scratch", tuple(arguments.settings)
    student.save(scratch / "student")
    teacher.save(scratch / "teacher")
    useful = [table for table in tables if table.directions or not teacher.target_languages]
    store = write_store(useful, teacher.vocabulary, scratch / "excerpt")
    # Named by all that decides it, so that the same command resumes and another starts anew.
    key = (
        student.fingerprint,
        store.fingerprint,
        load_config(arguments.recipe, settings),
    )
    job = Job(
        out=work / xxh3_64_hexdigest(repr(key).encode()),
        data=store.folder,
        recipe=arguments.recipe,
        settings=settings,
        init=scratch / "student",
        teacher=scratch / "teacher",
        deepspeed_config=arguments.deepspeed_config,
        is_inner=True,
    )
    if signal := train(job):
        raise _Stopped(signal)
    return job.out
