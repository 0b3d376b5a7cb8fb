"""`mlpt prepare`, and the INPUTS that the training commands share with it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlpt.corpus.inputs import Inputs


def add_arguments(parser: ArgumentParser, command: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DATA", help="the folder to write")
    add_input_arguments(parser)
    vocabulary = parser.add_mutually_exclusive_group()
    vocabulary.add_argument("--vocab-size", type=int, metavar="N", help="default: to suit the corpus")
    vocabulary.add_argument("--vocab", type=Path, metavar="MODEL", help="use this model's vocabulary")


def add_input_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs", "The language comes from the name (train.de.gz) or from LANG=FILE.")
    group.add_argument("--mono", nargs="+", action="extend", default=[], metavar="FILE", help="monolingual text")
    group.add_argument("--parallel", nargs="+", action="append", default=[], metavar="FILE", help="one parallel corpus")
    group.add_argument("--valid", nargs="+", action="append", default=[], metavar="FILE", help="one validation corpus")
    group.add_argument("--one-way", action="store_true", help="translate only from the first language named")


def inputs_from(arguments: Namespace) -> "Inputs":
    from mlpt.corpus.inputs import Inputs

    return Inputs(mono=arguments.mono, parallel=arguments.parallel, valid=arguments.valid, one_way=arguments.one_way)


def run(arguments: Namespace) -> None:
    from mlpt.corpus.prepare import prepare

    prepare(inputs_from(arguments), arguments.out, vocab_size=arguments.vocab_size)
