"""The arguments that several commands have, and what they stand for."""

__lazy_modules__ = ["mlpt.inference.encoder", "mlpt.inference.hub_encoder", "mlpt.interop.loading"]

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from pathlib import Path
from typing import Any

from mlpt.inference.encoder import Encoder
from mlpt.inference.hub_encoder import encoder_of
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.text.normalize import is_encodable

MODEL_HELP = "a model or run folder, or hf:NAME"
NEUTRAL_LAYER_HELP = "the last; for an hf: masked language model, pruned or not, two thirds of the way up"


def add_model_and_layer(parser: ArgumentParser, default_layer: str) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--layer", type=int, metavar="N", help=f"0 is the embeddings (default: {default_layer})")


def add_language(parser: ArgumentParser, flag: str = "--language", of: str = "the text") -> None:
    parser.add_argument(flag, metavar="LANG", help=f"of {of}, for a model that reads a language's tag, such as NLLB")


def add_list(parser: _ActionsContainer, flag: str, metavar: str, help: str, **options: Any) -> None:
    """A flag with one or more values. Given again, it adds to them."""
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help, **options)


def add_reading_options(parser: _ActionsContainer) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="of the text files that are not in UTF-8, such as cp1252")
    parser.add_argument("--sheet", metavar="NAME", help="read only this sheet of each workbook")
    add_list(parser, "--varieties", "LANG", "keep these regions apart, such as pt-BR pt-PT")


def reads_documents(arguments: Namespace) -> bool:
    """Whether FILE stands for whole documents, and not for lines."""
    if arguments.documents and arguments.file in (None, Path("-")):
        raise UserError("--documents reads a file or a folder. Name one.")
    return bool(arguments.documents or (arguments.file and arguments.file.is_dir()))


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def typed_text(text: str) -> str:
    if not is_encodable(text):
        raise ArgumentTypeError("it is not UTF-8. Check the terminal's encoding")
    return text


def open_encoder(spec: str) -> Encoder:
    return encoder_of(load_model(spec, device=None))


def check_new_file(path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix:
        raise UserError(f"{path} would be written as {suffix}. End its name with that.")
    if path.exists():
        raise UserError(f"{path} exists already. Remove it, or choose another name.")


def keywords(arguments: Namespace, *own: str) -> dict[str, Any]:
    """A command's flags are the keywords of its workflow. `own` names those that the command deals with itself."""
    return {name: value for name, value in vars(arguments).items() if name not in ("run", *own)}
