"""`mlpt demo`: the whole job on a CPU, with nothing to download."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.workflows.demonstration.folder", "mlpt.workflows.demonstration.tour"]

import shlex
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from pathlib import Path

from mlpt.cli.arguments import keywords
from mlpt.support.console import print_table
from mlpt.workflows.demonstration.folder import DemoFolder
from mlpt.workflows.demonstration.tour import Trial, demo

_SHOWN = 8  # the first of each test file, so none is picked for being right


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.epilog = "Settings such as train.steps=2 go to both training runs. Running the same demo again resumes it."
    parser.set_defaults(settings=[])
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: runs/demo, or runs/demo-2 if that holds another"
    )
    parser.add_argument("--languages", type=int, default=24, metavar="N", help="to pretrain on (default: %(default)s)")


def run(arguments: Namespace) -> None:
    with redirect_stdout(sys.stderr):  # what a step prints is progress here
        done = demo(**keywords(arguments), in_process=True)
    for trial in done.trials:
        if trial.is_tuned:
            print(f"\nHeld-out translations, {trial.source} to {trial.target}, after fine-tuning:")
            rows = trial.rows[:_SHOWN]
            print_table(
                ["source", "translation", "reference"],
                [(source, output, "the same" if output == wanted else wanted) for source, output, wanted in rows],
            )
    print("\nScores on phrases that no training file holds. A floor is what copying the source gets:")
    header = "direction", "fine-tuning", "exactly right", "BLEU", "floor", "chrF", "floor"
    print_table(header, map(_scores, done.trials))
    print(
        "\nBefore fine-tuning, the model had read Swahili, but had seen no translation of it"
        "\nand could not write it. The corpus is formulaic (dates, durations, quantities, lists"
        "\nof places): the scores show whether the system works, not how it translates free text."
        f"\n\nSee the training curves with: tensorboard --logdir {shlex.quote(str(done.folder))}"
        f"\nTry the model in a browser with: mlpt serve {shlex.quote(str(DemoFolder(done.folder).tuned))}"
    )


def _scores(trial: Trial) -> tuple[str, ...]:
    right = f"{sum(output == reference for _, output, reference in trial.rows)} of {len(trial.rows)}"
    when = "after" if trial.is_tuned else "before"
    scores = trial.bleu, trial.copied_bleu, trial.chrf, trial.copied_chrf
    return f"{trial.source}-{trial.target}", when, right, *(f"{score:.1f}" for score in scores)
