"""Labelled files as a store: each row has the pieces of a text, and its labels as a second cell.

A text has one label. For tagging, each piece has its word's, raised by the number of labels unless it is the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from mlpt.data.labelled.examples import (
    Labelled,
    Tagged,
    read_labelled,
    read_sorted_documents,
    read_tagged,
    spelled_alike,
)
from mlpt.data.readers.files import only_file_in
from mlpt.data.readers.suffixes import is_table
from mlpt.data.sources import split_argument
from mlpt.data.store import Manifest, Role, ShardWriter, Split, Store
from mlpt.model.config import LabelUnit
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.support.shared_work import Task, complete
from mlpt.text.language_names import language_of_path, language_of_title
from mlpt.text.tokenizer import Tokenizer

_HELD_OUT_ONE_IN = 10
MAX_TEXT_PIECES = 65_536  # all parts of a text pass through the model together
type Example = Labelled | Tagged
type InLanguage = tuple[str, Sequence[Example]]


class Pieces(NamedTuple):
    """An example as the model reads it, without marks."""

    ids: list[int]
    lengths: list[int]  # of what gets a label: each word, or the whole text


def encoded(examples: Sequence[Example], vocabulary: Tokenizer) -> list[Pieces]:
    distinct = list({word for example in examples if isinstance(example, Tagged) for word in example.words})
    # The space is for byte-level tokenisers, which add none. Some drop invisible characters, and so whole words.
    cut = vocabulary.encode([f" {word}" for word in distinct])
    by_word = {word: ids or [vocabulary.unknown] for word, ids in zip(distinct, cut, strict=True)}
    units = (
        [by_word[word] for word in each.words] if isinstance(each, Tagged) else [vocabulary.encode_joined(each.texts)]
        for each in examples
    )
    return [Pieces([index for ids in own for index in ids], [*map(len, own)]) for own in units]


@dataclass(frozen=True)
class TaskData:
    unit: LabelUnit
    labels: tuple[str, ...]
    examples: dict[tuple[Split, str], list[Example]]  # by split and language

    @classmethod
    def read(cls, train: Sequence[str], valid: Sequence[str], columns: Sequence[str] = ()) -> Self:
        """Each file is `PATH` or `LANG=PATH`."""
        languages, groups = zip(*(_read(argument, columns) for argument in (*train, *valid)), strict=True)
        files = list(zip(languages, spelled_alike(groups), strict=True))
        return cls.of(files[: len(train)], files[len(train) :])

    @classmethod
    def of(cls, training: Sequence[InLanguage], validation: Sequence[InLanguage]) -> Self:
        """With no validation data, a tenth of the texts is held out."""
        # By position, since the files may be translations of one another.
        validation = validation or [(code, found[_HELD_OUT_ONE_IN - 1 :: _HELD_OUT_ONE_IN]) for code, found in training]
        held = {example.texts for _, found in validation for example in found}
        examples: dict[tuple[Split, str], list[Example]] = {}
        for language, found in training:
            if kept := [example for example in found if example.texts not in held]:
                examples.setdefault(("train", language), []).extend(kept)
        if not examples:
            raise UserError("Every text of --task also stands in its validation data. Give separate texts.")
        for language, found in validation:
            if found:
                examples.setdefault(("valid", language), []).extend(found)
        every = [example for group in examples.values() for example in group]
        units = {_unit(example) for example in every}
        labels = tuple(sorted({label for example in every for label in example.labels}))
        if len(units) > 1:
            raise UserError(f"The --task files label different things: {' and '.join(sorted(units))}. Choose one.")
        if len(labels) < 2:
            raise UserError(f"The --task files have only one label, {labels[0]!r}. A head needs two or more.")
        return cls(units.pop(), labels, examples)

    def store(self, parent: Path, vocabulary: Tokenizer) -> Store:
        """Stored in a folder of `parent` that is named by its content."""
        if 2 * len(self.labels) > vocabulary.piece_count:
            raise UserError(f"The --task files have {len(self.labels):,} labels. Check which column holds them.")
        folder = parent / xxh3_64_hexdigest(repr(self).encode() + vocabulary.content())
        complete([Task(folder, lambda draft: self._write(draft, vocabulary))])
        return Store(folder, Role.TASK)

    def _write(self, folder: Path, vocabulary: Tokenizer) -> None:
        shards, numbers = [], {label: number for number, label in enumerate(self.labels)}
        for (split, language), examples in self.examples.items():
            writer = ShardWriter(folder, f"{split}-{language}", [language, language], vocabulary)
            rows = list(map(partial(_row, numbers), examples, encoded(examples, vocabulary)))
            for example, (pieces, _) in zip(examples, rows, strict=True):
                if len(pieces) > MAX_TEXT_PIECES:
                    raise UserError(
                        f"The --task text that starts with {' '.join(example.texts)[:40]!r} has {len(pieces):,} "
                        f"pieces, and the limit is {MAX_TEXT_PIECES:,}. Divide it into several examples."
                    )
            writer.append(rows)
            shards.append(writer.finish(split))
        vocabulary.save(folder)
        Manifest(languages=tuple(sorted({code for _, code in self.examples})), shards=tuple(shards)).write(folder)


def decoded_row(ids: np.ndarray, stored: np.ndarray, model: Model) -> tuple[Pieces, np.ndarray]:
    """A stored example, with the number of its label or of each word's."""
    config = model.transformer.config
    is_start = stored < len(config.labels)
    if config.label_unit == "words" and config.label_pooling == "mean":  # runs up to version 3 raised no label
        is_start[1:] &= model.vocabulary.starts_word[ids[1:]]
    starts = np.flatnonzero(is_start)
    return Pieces(ids.tolist(), np.diff(starts, append=len(ids)).tolist()), stored[starts].astype(np.int64)


def _row(numbers: dict[str, int], example: Example, pieces: Pieces) -> tuple[list[int], list[int]]:
    if isinstance(example, Labelled):
        return pieces.ids, [numbers[example.label]]
    words = zip(example.tags, pieces.lengths, strict=True)
    return pieces.ids, [numbers[tag] + len(numbers) * (place > 0) for tag, length in words for place in range(length)]


def _read(argument: str, columns: Sequence[str]) -> InLanguage:
    named, name = split_argument(argument)
    path = Path(name).expanduser()
    language = next(iter(named), (None,))[0] or language_of_path(path) or language_of_title(path.parent.name)
    if not language:
        raise UserError(f"The name {path} does not tell its language. Give it as LANG={path}.")
    if path.is_dir():
        return language, read_sorted_documents(path)
    return language, read_labelled(path, columns) if is_table(only_file_in(path)) else read_tagged(path)


def _unit(example: Example) -> LabelUnit:
    if isinstance(example, Tagged):
        return "words"
    return "pairs" if len(example.texts) > 1 else "sentences"
