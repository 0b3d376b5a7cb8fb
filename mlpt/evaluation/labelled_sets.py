"""Finds the languages and splits of a labelled data set in the names of its files and folders."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlpt.data.labelled.examples import Labelled, Tagged, spelled_alike
from mlpt.data.readers.files import File
from mlpt.data.readers.splits import SPLIT, split_of_name
from mlpt.data.sources import split_argument
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.subject import Subject
from mlpt.support.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_name, language_of_title

_TREEBANK = re.compile(r"([a-z]{2,3})_\w+-ud-")


@dataclass(frozen=True)
class LabelledSet[Example: (Labelled, Tagged)]:
    name: str
    trained_on: str
    train: list[Example]  # empty if all models have their own head, and its training data is not among the files
    dev: list[Example]  # in the training language, as nothing else may choose the checkpoint
    tests: dict[str, list[Example]]


def language_label(name: str, varieties: tuple[str, ...] = ()) -> str:
    """The tag of a code or an English name. Any other name serves as it is, since most encoders are told none."""
    return language_of_title(name, varieties) or name


def labelled_set[Example: (Labelled, Tagged)](
    arguments: Sequence[str],
    read: Callable[[Path], list[Example]],
    train_languages: Sequence[str],
    languages: Collection[str],
    findings: Findings,
    subjects: Sequence[Subject] = (),
) -> LabelledSet[Example]:
    """Folders and files as one task. It trains on the first of `train_languages` that it has.

    If all `subjects` have their own head for it, nothing need train, and so no test file is divided.
    """
    files = [found for argument in arguments for found in _files(argument)]
    name = Path(os.path.commonpath([path.absolute().parent for path, _ in files])).name
    splits: dict[str, dict[str, list[Example]]] = {}
    origins: dict[tuple[str, str], Path] = {}
    for (path, given), examples in zip(files, spelled_alike([read(path) for path, _ in files]), strict=True):
        split, named = split_of_name(path.name) or "test", given or _language(path)
        for example in examples:
            stated = example.language if isinstance(example, Labelled) and not given else None
            language = language_label(stated) if stated else named
            if (other := origins.setdefault((language, split), path)) != path:
                raise UserError(
                    f"{other} and {path} both look like the {split} file of '{language}'. "
                    "Put train, dev or test in each name, and give the language as LANG=FILE."
                )
            splits.setdefault(language, {}).setdefault(split, []).append(example)

    everything = [example for own in splits.values() for examples in own.values() for example in examples]
    kept = {key: splits[key] for key in sorted(splits) if not languages or key in languages}
    if subjects and all(subject.has_head_for(everything) for subject in subjects):
        source = _learned_language(splits, subjects)
        train, dev = _train_and_dev(splits[source]) if source else ([], [])
        tests = _last_split({key: splits[key] for key in [source] if key} | kept)
    else:
        source = _training_language(name, splits, train_languages)
        train, dev, tests = _divide(name, source, {source: splits[source]} | kept, findings)
    limit = findings.settings.limit
    thinned = {language: _at_most(limit, examples) for language, examples in tests.items()}
    return LabelledSet(name, source, _at_most(limit, train), _at_most(limit, dev), thinned)


def _files(argument: str) -> Iterator[tuple[Path, str | None]]:
    columns, text = split_argument(argument)
    path, given = Path(text).expanduser(), columns[0][0] if columns else None
    if not path.is_dir():
        yield path, given
        return
    inside = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]
    # A treebank has the plain text of each CoNLL-U file beside it.
    annotated = [file for file in inside if File(path=file).suffix == ".conllu"] or inside
    if not (chosen := [file for file in annotated if split_of_name(file.name)]):
        raise UserError(f"{path} has no file with train, dev or test in its name. Rename them, or name each file.")
    yield from ((file, given) for file in chosen)


def _language(path: Path) -> str:
    """From `de_pud-ud-test.conllu`, `test-de.tsv`, `deu_Latn/test.tsv` or `german/test.csv`."""
    stem = SPLIT.sub("", Path(File(path=path).name).stem.lower()).strip("._- ")
    if treebank := _TREEBANK.match(path.name):
        return language_label(treebank[1])
    own, folder = language_of_title(stem) or language_of_name(stem.replace("..", ".")), path.absolute().parent.name
    return own if own and is_well_known(own) else language_of_title(folder) or own or folder


def _training_language(name: str, splits: Mapping[str, Collection[str]], wanted: Sequence[str]) -> str:
    trainable = [language for language, own in splits.items() if "train" in own] or list(splits)
    chosen = [language for language in wanted if language in trainable]
    if not chosen and len(trainable) > 1:
        raise UserError(
            f"{name} has no training data in {' or '.join(wanted)}. "
            f"Give --train-language one of: {' '.join(sorted(trainable))}."
        )
    return (chosen or trainable)[0]


def _divide[Example](
    name: str, source: str, splits: dict[str, dict[str, list[Example]]], findings: Findings
) -> tuple[list[Example], list[Example], dict[str, list[Example]]]:
    own = splits[source]
    tests = {language: parts["test"] for language, parts in splits.items() if "test" in parts}
    if untested := [language for language in splits if language not in tests]:
        findings.note(f"{name} has no test file in: {' '.join(untested)}.")
    if "train" in own or "dev" in own:
        train, dev = _train_and_dev(own)
    else:
        # By position and alike in all languages, so that no test sentence is the translation of a training sentence.
        findings.note(f"{name} has test files only. Of each ten sentences, 7 train, 1 validates and 2 test.")
        train, dev = _tenths(own["test"], range(7)), _tenths(own["test"], [7])
        tests = {language: _tenths(examples, [8, 9]) for language, examples in tests.items()}
    if not (dev and tests and all(tests.values())):
        raise UserError(
            f"{name} needs ten examples or more to train on in '{source}', and a file with `test` in its name."
        )
    return train, dev, tests


def _train_and_dev[Example](own: dict[str, list[Example]]) -> tuple[list[Example], list[Example]]:
    if "train" in own and "dev" in own:
        return own["train"], own["dev"]
    pool = own.get("train") or own["dev"]
    return _tenths(pool, range(9)), _tenths(pool, [9])


def _learned_language[Example: (Labelled, Tagged)](
    splits: dict[str, dict[str, list[Example]]], subjects: Sequence[Subject]
) -> str:
    """The one language whose training file the heads have learned, or else none."""
    learned = [key for key, own in splits.items() if all(each.has_learned(own.get("train", [])) for each in subjects)]
    return learned[0] if len(learned) == 1 else ""


def _last_split[Example](splits: dict[str, dict[str, list[Example]]]) -> dict[str, list[Example]]:
    """The test files. Where a user gives only others, they are meant."""
    for split in ("test", "dev", "train"):
        if tests := {language: own[split] for language, own in splits.items() if split in own}:
            return tests
    return {}


def _tenths[Example](examples: list[Example], wanted: Collection[int]) -> list[Example]:
    return [example for place, example in enumerate(examples) if place % 10 in wanted]


def _at_most[Example](limit: int | None, examples: list[Example]) -> list[Example]:
    """Evenly spaced, since a file may be sorted by label."""
    count = min(limit or len(examples), len(examples))
    return [examples[place * len(examples) // count] for place in range(count)]
