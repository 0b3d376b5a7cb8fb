"""`mlpt prepare`, and the INPUTS that the training commands share with it."""

__lazy_modules__ = [
    "mlpt.cli.building.data_summary",
    "mlpt.data.inputs",
    "mlpt.data.prepare.folder",
    "mlpt.data.store",
    "mlpt.interop.hub",
    "mlpt.model.stored",
    "mlpt.interop.loading",
    "mlpt.text.vocabulary",
]

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mlpt.cli.building.data_summary import print_summary
from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Manifest
from mlpt.interop.hub import is_imported
from mlpt.interop.loading import imported_vocabulary
from mlpt.model.stored import ModelDescription
from mlpt.support.errors import UserError
from mlpt.text.vocabulary import FILE, Vocabulary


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
    group.add_argument("--mono", nargs="+", action="extend", default=[], metavar="FILE", help="monolingual text")
    group.add_argument("--parallel", nargs="+", action="append", default=[], metavar="FILE", help="one parallel corpus")
    group.add_argument("--valid", nargs="+", action="append", default=[], metavar="FILE", help="one validation corpus")
    group.add_argument("--test", nargs="+", action="append", default=[], metavar="FILE", help="keep out of training")
    group.add_argument("--manifest", type=Path, metavar="YAML", help="a list of corpora, with weights and columns")
    group.add_argument("--one-way", action="store_true", help="translate only from the first language named")
    group.add_argument("--strip-html", action="store_true", help="remove HTML tags and resolve entities")
    group.add_argument("--no-clean", dest="clean", action="store_false", help="keep duplicates, copies and odd lengths")
    group.add_argument("--keep-overlap", action="store_true", help="keep what also stands in --valid or --test")


def inputs_from(arguments: Namespace) -> Inputs:
    inputs = Inputs(**{name: getattr(arguments, name) for name in Inputs.model_fields})
    if not inputs and inputs != Inputs():
        raise UserError(
            "--one-way, --strip-html, --no-clean and --keep-overlap act on raw inputs, as in `mlpt prepare`."
        )
    return inputs


def run(arguments: Namespace) -> None:
    if arguments.fixed_vocab and not arguments.vocab:
        raise UserError("--fixed-vocab needs --vocab MODEL.")
    store = prepare(
        inputs_from(arguments),
        arguments.out,
        vocab_size=arguments.vocab_size,
        vocabulary=_vocabulary_of(arguments.vocab) if arguments.vocab else None,
        extend=not arguments.fixed_vocab,
        trim=arguments.trim_vocab,
    )
    print_summary(store)


def _vocabulary_of(spec: str) -> Vocabulary:
    for folder in (Path(spec), Path(spec) / "model"):
        if (folder / FILE).is_file():
            return Vocabulary.load(folder, _languages_in(folder))
    if not is_imported(spec):
        raise UserError(f"{spec} holds no {FILE}. Give --vocab a model, run or data folder, or hf:NAME.")
    return imported_vocabulary(spec)


def _languages_in(folder: Path) -> tuple[str, ...]:
    """Those of a data or model folder. A SentencePiece model on its own has none."""
    if (folder / Manifest.FILE).is_file():
        return Manifest.read(folder).languages
    if not (folder / "config.json").is_file():
        return ()
    return ModelDescription.read(folder).languages
