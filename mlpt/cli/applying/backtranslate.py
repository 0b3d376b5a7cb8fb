"""`mlpt backtranslate`: monolingual text and its translation, as a corpus for `--parallel`."""

__lazy_modules__ = ["mlpt.support.console", "mlpt.text.languages", "mlpt.workflows.applying.backtranslation"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.applying.translate import add_translation_arguments, open_translator
from mlpt.cli.arguments import check_new_file
from mlpt.support.console import say
from mlpt.text.languages import canonical
from mlpt.workflows.applying.backtranslation import backtranslate


def add_arguments(parser: ArgumentParser, command: str) -> None:
    add_translation_arguments(parser, beam=1)
    parser.add_argument("--to", dest="target", required=True, metavar="LANG", help="the language of the synthetic side")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.jsonl", help="the new corpus")


def run(arguments: Namespace) -> None:
    out = arguments.out
    check_new_file(out, ".jsonl")
    translator = open_translator(arguments)
    real, synthetic = (
        canonical(code, translator.vocabulary.languages) for code in (arguments.source, arguments.target)
    )
    backtranslate(translator, arguments.file, out, real, synthetic, arguments.pivot)
    say(f"List {out} in a --manifest with `directions: [{synthetic}>{real}]`; give --valid held-out real pairs.")
