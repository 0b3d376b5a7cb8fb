"""`mlpt export`: a model for CTranslate2, or its encoder for transformers."""

__lazy_modules__ = [
    "mlpt.support.console",
    "mlpt.interop.exported",
    "mlpt.support.outputs",
    "mlpt.interop.exporting",
    "mlpt.interop.loading",
]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.interop.exported import is_export
from mlpt.interop.exporting import export
from mlpt.interop.loading import open_model
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.support.outputs import check_is_new


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model or run folder, or hf:NAME")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--format", choices=["ctranslate2", "transformers"], help="default: ctranslate2 if the model translates"
    )
    parser.add_argument("--int8", action="store_true", help="8-bit weights, for ctranslate2")


def run(arguments: Namespace) -> None:
    out = arguments.out
    check_is_new(out)  # before a download
    if is_export(Path(arguments.model)):
        raise UserError(f"{arguments.model} is an export already. Name the model that it was made from.")
    description = export(open_model(arguments.model), out, arguments.format, arguments.int8)
    megabytes = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6
    say(f"Wrote {out} for {description.library}: {description.precision}, {megabytes:,.1f} MB. See its README.md.")
