"""What all workflows share: the forms of their arguments, the checks on them, and results that serve as paths."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, TypedDict

from pydantic import PlainValidator, ValidationError, validate_call, with_config

from mlpt.support.console import reporting
from mlpt.support.errors import UserError, explained, suggest


def _location(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("Input should be a path")
    return os.path.expanduser(value)  # noqa: PTH111, since a Path would respell `de=./FILE` and `hf:./FOLDER`


type Location = Annotated[str | os.PathLike[str], PlainValidator(_location)]
type Files = Location | Sequence[Location]
type Corpora = Files | Sequence[Files]  # the files of one corpus, or a list of such lists
type Words = str | Sequence[str]
type Settings = Mapping[str, Any] | Words  # {"train.steps": 2000}, or ["train.steps=2000"]


@with_config(extra="forbid")
class RawInputs(TypedDict, total=False):
    """The keywords that name raw text. `prepare` explains them."""

    mono: Files
    parallel: Corpora
    documents: Corpora
    valid: Corpora
    test: Corpora
    manifest: Location | None
    one_way: bool
    strip_html: bool
    clean: bool
    keep: str | Sequence[str]
    keep_overlap: bool
    encoding: str | None
    sheet: str | None
    varieties: Words


@dataclass(frozen=True)
class Written:
    """A result that stands for its folder wherever a path is wanted."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)


def workflow[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Check the arguments against their annotations, honour `verbose`, and raise each mistake as a `UserError`."""
    checked, names = validate_call(function), list(signature(function).parameters)
    if names[-1] == "inputs":
        names[-1:] = RawInputs.__annotations__

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            with reporting(bool(keywords.get("verbose"))):
                return checked(*arguments, **keywords)
        except ValidationError as error:
            if error.title != function.__name__:
                raise
            raise UserError(f"{error.title}(): {_mistake(error, names)}") from None
        except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise UserError(explained(error)) from None

    return call


def _mistake(error: ValidationError, names: list[str]) -> str:
    problem = error.errors()[0]
    name = names[min(at, len(names) - 1)] if isinstance(at := problem["loc"][0], int) else at
    if problem["type"].startswith("missing"):
        return f"{name} is required."
    if problem["type"] == "unexpected_positional_argument":
        return f"give {problem['input']!r} with its keyword."
    if problem["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        hint = ' A setting goes in settings={"train.steps": 2000}.' * ("settings" in names)
        return f"there is no keyword {name}. {suggest(name, names)}{hint}"
    return f"{name}={problem['input']!r}: {problem['msg'].removeprefix('Value error, ')}."


def listed(given: Files) -> tuple[str, ...]:
    """One or several as a tuple. Inside a workflow, each path is a string already."""
    return tuple(map(str, [given] if isinstance(given, str | os.PathLike) else given))


def grouped(given: Any) -> tuple[tuple[str, ...], ...]:
    """`Corpora` as a list of corpora."""
    is_one = isinstance(given, str) or all(isinstance(each, str) for each in given)
    return tuple(filter(None, map(listed, [given] if is_one else given)))


def as_typed(settings: Settings) -> tuple[str, ...]:
    """As on a command line."""
    if not isinstance(settings, Mapping):
        return listed(settings)
    typed: list[str] = []
    for key, value in settings.items():
        if isinstance(value, Mapping):
            typed += [f"{key}.{each}" for each in as_typed(value)]
        else:
            typed.append(f"{key}={json.dumps(value, default=str)}")
    return tuple(typed)
