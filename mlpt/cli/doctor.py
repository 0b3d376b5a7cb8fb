"""`mlpt doctor`: whether this machine, or every task of a job, is fit to train."""

import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from mlpt.errors import UserError
from mlpt.training.slurm import adopt_slurm_ranks


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Run it alone, or on every task of a job: srun --nodes=2 --ntasks-per-node=8 ... mlpt doctor"
    parser.add_argument("--data", type=Path, help="check that every node reads the same prepared data here")
    parser.add_argument("--out", type=Path, metavar="RUN", help="check that all nodes share this run folder")
    parser.add_argument("--local_rank", "--local-rank", help=SUPPRESS)


def run(arguments: Namespace) -> None:
    from mlpt.training.doctor import examine

    adopt_slurm_ranks()
    failed = []
    for finding in examine(arguments.data, arguments.out):
        # One rank speaks and fails for all, so that no launcher ends it before its report is out.
        if os.environ["RANK"] == "0":
            print(f"{'ok' if finding.is_ok else 'FAILED':<7}{finding.check:<12}{finding.text}", flush=True)
            failed += [] if finding.is_ok else [finding.check]
    if failed:
        raise UserError(f"Failed: {', '.join(dict.fromkeys(failed))}. The lines marked FAILED say why.")
