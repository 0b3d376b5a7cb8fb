"""`mlpt doctor`: whether this machine, or every task of a job, is fit to train. With --as, it rehearses a job."""

__lazy_modules__ = [
    "mlpt.cli.building.plan",
    "mlpt.training.doctor",
    "mlpt.training.setup.request",
    "mlpt.workflows.planning",
]

import json
import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from mlpt.cli.building.plan import print_plan
from mlpt.hardware import CARDS
from mlpt.support.errors import UserError
from mlpt.support.shipped import ds_config
from mlpt.training.distributed.slurm import adopt_slurm_ranks
from mlpt.training.doctor import examine
from mlpt.training.setup.request import Job
from mlpt.workflows.planning import plan_ahead


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Run it alone, or on every task of a job: srun --nodes=2 --ntasks-per-node=8 ... mlpt doctor"
    parser.set_defaults(settings=[])
    parser.add_argument("--data", type=Path, help="check that every node reads the same, undamaged data here")
    parser.add_argument("--out", type=Path, metavar="RUN", help="check that all nodes share this run folder")
    parser.add_argument("--recipe", help="default: tiny; with --as, 100lang; with --init, finetune")
    parser.add_argument("--init", metavar="MODEL", help="the model, run or hf:NAME that the job starts from")
    parser.add_argument("--deepspeed_config", "--deepspeed-config", metavar="FILE", help="a file, or a name like zero2")
    parser.add_argument("--json", action="store_true", help="print JSON")
    planning = parser.add_argument_group("to rehearse and plan a job for GPUs that are not here")
    planning.add_argument("--as", dest="card", choices=CARDS, help="the card")
    planning.add_argument("--gpus", type=int, metavar="N", help="how many (default: 1)")
    planning.add_argument("--manifest", type=Path, metavar="FILE", help="the corpus, in place of --data")
    planning.add_argument("--vocab-size", type=int, metavar="N", help="without --data and --init")
    parser.add_argument("--local_rank", "--local-rank", help=SUPPRESS)


def run(arguments: Namespace) -> None:
    for flag in ("gpus", "manifest", "vocab_size"):
        if getattr(arguments, flag) is not None and not arguments.card:
            raise UserError(f"--{flag.replace('_', '-')} is for a rehearsal. Name its card, as in --as h100.")
    job = Job(
        out=Path(),
        data=arguments.data,
        recipe=arguments.recipe or ("finetune" if arguments.init else "100lang" if arguments.card else "tiny"),
        settings=tuple(arguments.settings),
        init=arguments.init,
        deepspeed_config=arguments.deepspeed_config and ds_config(arguments.deepspeed_config),
    )
    (_plan if arguments.card else _examine)(job, arguments)


def _plan(job: Job, arguments: Namespace) -> None:
    if arguments.out:
        raise UserError("--out is checked on the machine that trains. Leave out --as, or --out.")
    gpus = 1 if arguments.gpus is None else arguments.gpus
    print_plan(plan_ahead(job, CARDS[arguments.card], gpus, arguments.manifest, arguments.vocab_size), arguments.json)


def _examine(job: Job, arguments: Namespace) -> None:
    adopt_slurm_ranks()
    failed = []
    for finding in examine(job, arguments.data, arguments.out):
        # One rank speaks and fails for all, so that no launcher ends it before its report is out.
        if os.environ["RANK"] == "0":
            line = f"{'ok' if finding.is_ok else 'FAILED':<7}{finding.check:<12}{finding.text}"
            print(json.dumps(asdict(finding)) if arguments.json else line, flush=True)
            failed += [] if finding.is_ok else [finding.check]
    if failed:
        raise UserError(f"Failed: {', '.join(dict.fromkeys(failed))}. The lines marked FAILED say why.")
