"""`mlpt export`: a model for CTranslate2, or for transformers."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.workflows.exporting"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import MODEL_HELP, keywords
from mlpt.support.console import say
from mlpt.workflows.exporting import export


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--format", choices=["ctranslate2", "transformers"], help="default: ctranslate2 if the model translates"
    )
    parser.add_argument("--int8", action="store_true", help="8-bit weights, for ctranslate2")
    parser.add_argument(
        "--shortlist",
        type=Path,
        metavar="DATA",
        help="prepared pairs; only the pieces that they make likely are scored, which is faster",
    )


def run(arguments: Namespace) -> None:
    made = export(**keywords(arguments))
    megabytes = made.size_bytes / 1e6
    say(f"Wrote {made.folder} for {made.library}: {made.precision}, {megabytes:,.1f} MB. See its README.md.")
