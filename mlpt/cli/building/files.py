"""`mlpt files`: copies of the shipped Slurm scripts, DeepSpeed files and manifests, to run or edit."""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.support.console import say
from mlpt.support.outputs import new_output
from mlpt.support.shipped import FOLDER, shipped_files


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "A file that is there already is never overwritten."
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="gets slurm/, ds_configs/ and manifests/")


def run(arguments: Namespace) -> None:
    for name in shipped_files():
        original, copy = FOLDER / name, arguments.folder / name
        if not copy.exists():
            with new_output(copy) as draft:
                shutil.copy(original, draft)
            say(f"Wrote {copy}.")
        elif copy.read_bytes() == original.read_bytes():
            say(f"{copy} is up to date.")
        else:
            say(f"Kept {copy}, which differs from {original}. To get that one, delete yours and run this again.")
