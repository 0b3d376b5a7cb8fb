"""`mlpt prepare`, and the INPUTS that the training commands share with it."""

__lazy_modules__ = ["mlpt.workflows.data_summary", "mlpt.workflows.preparing"]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.arguments import add_list, add_reading_options, keywords
from mlpt.workflows.data_summary import print_summary
from mlpt.workflows.preparing import prepare


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="the folder to write")
    add_input_arguments(parser)
    vocabulary = parser.add_mutually_exclusive_group()
    vocabulary.add_argument("--vocab-size", type=int, metavar="N", help="default: to suit the corpus")
    vocabulary.add_argument("--vocab", metavar="MODEL", help="use this model's vocabulary, with new pieces if needed")
    parser.add_argument("--fixed-vocab", action="store_true", help="with --vocab: add no pieces")
    parser.add_argument("--trim-vocab", action="store_true", help="with --vocab: drop the pieces of other languages")


def add_input_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs", "The language comes from the name (train.de.gz) or from LANG=FILE.")
    add_list(group, "--mono", "FILE", "monolingual text")
    group.add_argument("--parallel", nargs="+", action="append", default=[], metavar="FILE", help="one parallel corpus")
    group.add_argument(
        "--documents",
        nargs=2,
        action="append",
        default=[],
        metavar=("SOURCE", "TARGET"),
        help="a document and its translation, or two folders of them",
    )
    group.add_argument("--valid", nargs="+", action="append", default=[], metavar="FILE", help="one validation corpus")
    group.add_argument("--test", nargs="+", action="append", default=[], metavar="FILE", help="keep out of training")
    group.add_argument("--manifest", type=Path, metavar="YAML", help="a list of corpora, with weights and columns")
    add_reading_options(group)
    group.add_argument("--one-way", action="store_true", help="translate only from the first language named")
    group.add_argument("--strip-html", action="store_true", help="remove HTML tags and resolve entities")
    group.add_argument("--no-clean", dest="clean", action="store_false", help="mend nothing, and keep doubtful lines")
    add_list(group, "--keep", "RULE", "turn off these rules of cleaning, such as duplicate or wrong_pair")
    group.add_argument("--keep-overlap", action="store_true", help="keep what also stands in --valid or --test")


def run(arguments: Namespace) -> None:
    print_summary(prepare(**keywords(arguments)))
