"""`mlpt prepare`, and the INPUTS that the training commands share with it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from mlpt.errors import UserError

if TYPE_CHECKING:
    from mlpt.corpus.inputs import Inputs
    from mlpt.text.vocabulary import Vocabulary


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
    group.add_argument("--test", nargs="+", action="append", default=[], metavar="FILE", help="keep out of training")
    group.add_argument("--manifest", type=Path, metavar="YAML", help="a list of corpora, with weights and columns")
    group.add_argument("--one-way", action="store_true", help="translate only from the first language named")
    group.add_argument("--strip-html", action="store_true", help="remove HTML tags and resolve entities")
    group.add_argument("--no-clean", dest="clean", action="store_false", help="keep duplicates, copies and odd lengths")
    group.add_argument("--keep-overlap", action="store_true", help="keep what also stands in --valid or --test")


def inputs_from(arguments: Namespace) -> "Inputs":
    from mlpt.corpus.inputs import Inputs

    return Inputs(**{name: getattr(arguments, name) for name in Inputs.model_fields})


def run(arguments: Namespace) -> None:
    from mlpt.cli.data_summary import print_summary
    from mlpt.corpus.prepare import prepare

    vocabulary = _vocabulary_in(arguments.vocab) if arguments.vocab else None
    print_summary(
        prepare(inputs_from(arguments), arguments.out, vocab_size=arguments.vocab_size, vocabulary=vocabulary)
    )


def _vocabulary_in(folder: Path) -> "Vocabulary":
    from mlpt.text.vocabulary import FILE, Vocabulary

    for place in (folder, folder / "model"):
        if (place / FILE).is_file():
            return Vocabulary.load(place, ())
    raise UserError(f"{folder} holds no {FILE}. Give --vocab a model, run or data folder.")
