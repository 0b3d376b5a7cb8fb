"""`mlpt rate`: a spreadsheet in which people rate an evaluation's translations, and their grades in its report."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.workflows.applying.rating"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import add_list, keywords, positive
from mlpt.support.console import print_table
from mlpt.workflows.applying.rating import add_ratings, rating_sheet


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("evaluation", type=Path, metavar="EVALUATION", help="the --out folder of `mlpt evaluate`")
    step = parser.add_mutually_exclusive_group(required=True)
    step.add_argument("--out", type=Path, metavar="SHEET.xlsx", help="write a sheet to be rated")
    add_list(step, "--read", "SHEET", "read filled sheets, one from each rater, into the report")
    parser.add_argument("--direction", metavar="FROM-TO", help="for --out, if the evaluation has several")
    parser.add_argument(
        "--sentences", type=positive, default=50, metavar="N", help="for --out: from each test set (default: 50)"
    )


def run(arguments: Namespace) -> None:
    if arguments.out:
        rating_sheet(**keywords(arguments, "read"))
        return
    rows = (
        (
            rating.set,
            rating.route,
            rating.model,
            rating.raters,
            f"{rating.rated} of {rating.asked}",
            f"{rating.mean:.2f} ({rating.low:.2f} to {rating.high:.2f})",
            f"{rating.usable:.0f}%",
        )
        for rating in add_ratings(arguments.evaluation, arguments.read)
    )
    print_table(["set", "direction", "by", "raters", "rated", "mean grade (95%)", "good or perfect"], rows)
