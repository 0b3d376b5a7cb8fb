"""`mlpt pretrain` and `mlpt finetune`: the same job with different defaults."""

__lazy_modules__ = [
    "mlpt.cli.building.plan",
    "mlpt.support.console",
    "mlpt.data.labelled.encoding",
    "mlpt.training.planning.estimate",
    "mlpt.training.job",
    "mlpt.training.setup.opening",
    "mlpt.training.setup.passes",
    "mlpt.training.run.folder",
]

import os
import signal
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.building.plan import print_plan
from mlpt.cli.building.prepare import add_input_arguments, inputs_from
from mlpt.data.labelled.encoding import TaskData
from mlpt.hardware import CARDS, Hardware, acting_as
from mlpt.support.console import print_table, say
from mlpt.support.errors import UserError
from mlpt.support.shipped import ds_config
from mlpt.training.distributed.slurm import adopt_slurm_ranks, report_outcome
from mlpt.training.job import train
from mlpt.training.planning.estimate import estimate
from mlpt.training.run.folder import check_continues
from mlpt.training.setup.opening import Job, open_job
from mlpt.training.setup.passes import print_passes

_DEFAULT_RECIPES = {"pretrain": "tiny", "finetune": "finetune"}
_NEEDS = {"like": "init", "replay": "init", "task_valid": "task", "task_columns": "task"}


def add_arguments(parser: ArgumentParser, command: str) -> None:
    tuning, default_recipe = command == "finetune", _DEFAULT_RECIPES[command]
    parser.epilog = "Settings such as train.steps=2000 may stand anywhere. Running the same command again resumes."
    parser.set_defaults(settings=[], default_recipe=default_recipe)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    parser.add_argument("--init", required=tuning, metavar="MODEL", help="the model, run or hf:NAME to start from")
    parser.add_argument("--data", type=Path, help="a folder from `mlpt prepare`, instead of raw inputs")
    add_input_arguments(parser)
    parser.add_argument("--vocab-size", type=int, metavar="N", help=SUPPRESS if tuning else "for raw inputs")
    parser.add_argument("--trim-vocab", action="store_true", help="drop the pieces that the inputs do not need")
    parser.add_argument("--like", metavar="LANG", help="start a new language's tag from this related one")
    parser.add_argument(
        "--replay", type=Path, nargs="+", action="extend", default=[], metavar="DATA", help="what --init learned from"
    )
    parser.add_argument("--teacher", metavar="MODEL", help="distil this model")
    parser.add_argument(
        "--task", nargs="+", action="extend", default=[], metavar="FILE", help="labelled data to train a head on"
    )
    parser.add_argument(
        "--task-valid", nargs="+", action="extend", default=[], metavar="FILE", help="default: a tenth of --task"
    )
    parser.add_argument("--task-columns", nargs="+", default=[], metavar="TITLE", help="the texts', then the label's")
    parser.add_argument(
        "--recipe",
        help=f"tiny, tiny-mt, base, large, 100lang, finetune, recover or a YAML file (default: {default_recipe})",
    )
    parser.add_argument("--deepspeed_config", "--deepspeed-config", metavar="FILE", help="a file, or a name like zero2")
    parser.add_argument("--as", dest="card", choices=CARDS, help="take this GPU's precision and DeepSpeed settings")
    parser.add_argument("--dry-run", action="store_true", help="check the job and rehearse it, for H100s or --as")
    parser.add_argument("--gpus", type=int, default=8, metavar="N", help="for --dry-run (default: %(default)s)")
    # What DeepSpeed's launcher and its users pass by habit.
    parser.add_argument("--local_rank", "--local-rank", help=SUPPRESS)
    parser.add_argument("--deepspeed", action="store_true", help=SUPPRESS)


def run(arguments: Namespace) -> int:
    adopt_slurm_ranks()
    try:
        job = _job(arguments)
        if arguments.dry_run:
            return _dry_run(job, CARDS[arguments.card or "h100"], arguments.gpus)
        with acting_as(CARDS.get(arguments.card)):
            stopped_by = train(job)
    except (UserError, OSError):
        report_outcome("refused")
        if os.environ.get("RANK", "0") != "0":
            time.sleep(5)  # rank 0 most likely has the same message, and the launcher ends this rank after it
        raise
    report_outcome({0: "finished", signal.SIGUSR1: "requeue"}.get(stopped_by, "stopped"))
    return stopped_by and 128 + stopped_by


def _job(arguments: Namespace) -> Job:
    inputs = inputs_from(arguments)
    if (inputs and arguments.data) or not (inputs or arguments.data or (arguments.task and arguments.init)):
        raise UserError("Give either --data, or raw inputs such as --parallel train.en train.de.")
    if not inputs and (arguments.vocab_size or arguments.trim_vocab):
        raise UserError("--vocab-size and --trim-vocab act on raw inputs. For --data, give them to `mlpt prepare`.")
    if arguments.replay and not (inputs or arguments.data):
        raise UserError("--replay goes beside text of your own. To train on that data with --task, name it as --data.")
    if (arguments.init or arguments.teacher) and arguments.vocab_size:
        raise UserError("The vocabulary is that of the --init or --teacher model. Remove --vocab-size.")
    for flag, needed in _NEEDS.items():
        if getattr(arguments, flag) and not getattr(arguments, needed):
            raise UserError(f"--{flag.replace('_', '-')} needs --{needed}.")
    return Job(
        out=arguments.out,
        data=arguments.data or inputs or None,
        recipe=arguments.default_recipe if arguments.recipe is None else arguments.recipe,
        is_recipe_named=arguments.recipe is not None,
        settings=tuple(arguments.settings),
        init=arguments.init,
        deepspeed_config=arguments.deepspeed_config and ds_config(arguments.deepspeed_config),
        vocab_size=arguments.vocab_size,
        trim_vocab=arguments.trim_vocab,
        like=arguments.like,
        replay=tuple(arguments.replay),
        teacher=arguments.teacher,
        task=TaskData.read(arguments.task, arguments.task_valid, arguments.task_columns) if arguments.task else None,
    )


def _dry_run(job: Job, card: Hardware, gpus: int) -> int:
    opened = open_job(job)
    curriculum = opened.curriculum
    for note in [*opened.notes, *check_continues(job.out, opened.description)]:
        say(note)
    cost = estimate(curriculum)
    languages = zip(curriculum.vocabulary.languages, cost.sizes, cost.drawn, strict=True)
    print_table(
        ["language", "tokens in the data", "share", "repeats"],
        [
            (code, int(size), f"{drawn / cost.drawn.sum():.2%}", f"{drawn / size:,.2f}")
            for code, size, drawn in languages
            if size
        ],
    )
    print()
    print_passes(curriculum, briefly=False)
    print()
    print_plan(job, opened, cost, card, gpus)
    return 0
