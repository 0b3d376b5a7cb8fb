"""`mlpt pretrain` and `mlpt finetune`: the same job with different defaults."""

__lazy_modules__ = ["mlpt.cli.building.plan", "mlpt.workflows.training"]

import os
import signal
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import add_list, keywords
from mlpt.cli.building.plan import print_dry_run
from mlpt.cli.building.prepare import add_input_arguments
from mlpt.hardware import CARDS
from mlpt.support.errors import UserError
from mlpt.training.distributed.slurm import adopt_slurm_ranks, report_outcome
from mlpt.workflows.training import Stopped, train

_RECIPES = "auto, tiny, tiny-mt, base, large, 100lang, finetune, task, long, recover"


def add_arguments(parser: ArgumentParser, command: str) -> None:
    tuning = command == "finetune"
    default_recipe = "finetune, or task for --task alone" if tuning else "tiny"
    parser.epilog = "Settings such as train.steps=2000 may stand anywhere. Running the same command again resumes."
    parser.set_defaults(settings=[], mode=command)
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    parser.add_argument("--init", required=tuning, metavar="MODEL", help="the model, run or hf:NAME to start from")
    parser.add_argument("--data", type=Path, help="a folder from `mlpt prepare`, instead of raw inputs")
    add_input_arguments(parser)
    parser.add_argument("--vocab-size", type=int, metavar="N", help=SUPPRESS if tuning else "for raw inputs")
    parser.add_argument("--trim-vocab", action="store_true", help="drop the pieces that the inputs do not need")
    parser.add_argument("--like", metavar="LANG", help="start a new language's tag from this related one")
    add_list(parser, "--replay", "DATA", "what --init learned from", type=Path)
    parser.add_argument("--teacher", metavar="MODEL", help="distil this model")
    add_list(parser, "--task", "FILE", "labelled data to train a head on, or a folder with a subfolder for each label")
    add_list(parser, "--task-valid", "FILE", "default: a tenth of --task")
    parser.add_argument("--task-columns", nargs="+", default=[], metavar="TITLE", help="the texts', then the label's")
    parser.add_argument("--recipe", help=f"{_RECIPES} or a YAML file (default: {default_recipe})")
    parser.add_argument("--deepspeed_config", "--deepspeed-config", metavar="FILE", help="a file, or a name like zero2")
    parser.add_argument("--as", dest="card", choices=CARDS, help="take this GPU's precision and DeepSpeed settings")
    parser.add_argument("--dry-run", action="store_true", help="check the job and rehearse it, for H100s or --as")
    parser.add_argument("--gpus", type=int, default=8, metavar="N", help="for --dry-run (default: %(default)s)")
    # What DeepSpeed's launcher and its users pass by habit.
    parser.add_argument("--local_rank", "--local-rank", help=SUPPRESS)
    parser.add_argument("--deepspeed", action="store_true", help=SUPPRESS)


def run(arguments: Namespace) -> None:
    began = time.time()  # before torch is imported
    adopt_slurm_ranks()
    try:
        forecast = train(**keywords(arguments, "local_rank", "deepspeed"), in_process=True, began=began).forecast
    except Stopped as stopped:
        report_outcome("requeue" if stopped.args[0] == signal.SIGUSR1 else "stopped")
        raise
    except (UserError, OSError):
        report_outcome("refused")
        if os.environ.get("RANK", "0") != "0":
            time.sleep(5)  # rank 0 most likely has the same message, and the launcher ends this rank after it
        raise
    if forecast:
        print_dry_run(forecast)
    else:
        report_outcome("finished")
