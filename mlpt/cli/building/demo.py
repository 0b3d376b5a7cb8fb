"""`mlpt demo`: the whole job on a CPU, with nothing to download."""

__lazy_modules__ = ["mlpt.workflows.demo.tour"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli import main
from mlpt.workflows.demo.tour import run_demo


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Settings such as train.steps=2 go to both training runs. Running the same demo again resumes it."
    parser.set_defaults(settings=[])
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: runs/demo, or runs/demo-2 if that holds another"
    )
    parser.add_argument("--languages", type=int, default=24, metavar="N", help="to pretrain on (default: %(default)s)")


def run(arguments: Namespace) -> int:
    return run_demo(arguments.out, arguments.languages, arguments.settings, main.run)
