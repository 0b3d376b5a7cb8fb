"""Labelled data: tables of sentences or sentence pairs with a class, sorted documents, and words with a tag."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

from mlpt.data.labelled.spellings import usual_spellings
from mlpt.data.labelled.tables import labelled_entries
from mlpt.data.readers.files import File, only_file_in
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.splits import SPLIT
from mlpt.data.texts import read_documents
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize

_COMMENT = re.compile(r"# (\w[\w. ]*=|newdoc|newpar)")  # a bare # is a word
_CONLLU_COLUMNS = 10


@dataclass(frozen=True)
class Labelled:
    texts: tuple[str, ...]  # a sentence, or a pair
    label: str
    language: str | None = None  # as the table spells it, if it has such a column

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,)

    def respelled(self, spellings: dict[str, str]) -> Self:
        return self if spellings[self.label] == self.label else replace(self, label=spellings[self.label])


@dataclass(frozen=True)
class Tagged:
    words: tuple[str, ...]
    tags: tuple[str, ...]

    @property
    def texts(self) -> tuple[str, ...]:
        return self.words

    @property
    def labels(self) -> tuple[str, ...]:
        return self.tags

    def respelled(self, spellings: dict[str, str]) -> Self:
        return replace(self, tags=tuple(spellings[tag] for tag in self.tags))


def read_labelled(path: Path, columns: Sequence[str] = ()) -> list[Labelled]:
    """The rows of a CSV, TSV, xlsx, JSON Lines or Parquet file. `columns` titles the texts, then the label."""
    if len(columns) not in (0, 2, 3):
        raise UserError(f"Name the column of the text, or those of a pair, then the label's; not {' '.join(columns)}.")
    file = only_file_in(path)
    examples = [Labelled(entry.texts, entry.label, entry.language) for entry in labelled_entries(file, columns)]
    if not examples:
        raise UserError(f"{file} has a header and no rows.")
    return spelled_alike([examples])[0]


def read_sorted_documents(folder: Path) -> list[Labelled]:
    """Each document below the folder, with the name of the subfolder that it is in as its label."""
    examples = []
    for document in read_documents([folder]):
        label, *inside = document.path.relative_to(folder).parts
        if not inside:
            raise UserError(f"{document.path} has no label. Move it into a subfolder of {folder} that is named by one.")
        examples.append(Labelled((document.text,), normalize(label)))
    if all(SPLIT.fullmatch(example.label.lower()) for example in examples):
        raise UserError(
            f"{folder} needs a subfolder of documents for each label, such as sport, and not for each split."
        )
    return examples


def read_tagged(path: Path) -> list[Tagged]:
    """The sentences of a CoNLL-U file with their UPOS, or of a file with a word first and its tag last on each line."""
    file = only_file_in(path)
    lines = [(number, line.strip()) for number, line in enumerate(file_lines(file), 1)]
    first = next((line.split("\t") for _, line in lines if line and not line.startswith("#")), [""])
    is_conllu = file.suffix == ".conllu" or (len(first) == _CONLLU_COLUMNS and first[0][0].isdecimal())
    sentences = []
    for _, block in groupby(lines, lambda entry: bool(entry[1])):
        filled = [(number, line) for number, line in block if line]
        if pairs := list(_conllu_words(file, filled) if is_conllu else _conll_words(file, filled)):
            words, tags = zip(*pairs, strict=True)
            sentences.append(Tagged(tuple(map(normalize, words)), tuple(map(normalize, tags))))
    if not sentences:
        raise UserError(f"{file} holds no tagged words. It needs CoNLL-U, or a word and its tag on each line.")
    return spelled_alike([sentences])[0]


def spelled_alike[Example: (Labelled, Tagged)](groups: Sequence[Sequence[Example]]) -> list[list[Example]]:
    """The groups, such as the files of one task, with one spelling for each label."""
    every = [example for group in groups for example in group]
    are_tags = any(isinstance(example, Tagged) for example in every)
    spellings = usual_spellings((label for example in every for label in example.labels), are_tags)
    return [[example.respelled(spellings) for example in group] for group in groups]


def _conllu_words(file: File, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[str, str]]:
    for number, line in lines:
        if line.startswith("#"):
            continue
        cells = line.split("\t")
        if len(cells) != _CONLLU_COLUMNS:
            raise UserError(f"{file}, line {number}: CoNLL-U has 10 columns with tabs between, not {len(cells)}.")
        if cells[0].strip().isdecimal():  # not a multiword token (1-2) or an empty node (8.1)
            if cells[3] == "_":
                raise UserError(f"{file}, line {number}: '{cells[1]}' has no part of speech in column 4.")
            yield cells[1], cells[3]


def _conll_words(file: File, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[str, str]]:
    width = 0
    for number, line in lines:
        if _COMMENT.match(line) or line.startswith("-DOCSTART-"):
            continue
        cells = re.split("\t+" if "\t" in line else " +", line)
        width = width or len(cells)
        if len(cells) < 2 or len(cells) != width:
            raise UserError(
                f"{file}, line {number}: expected a word and its tag{f' in {width} columns' * (width > 2)}, and found "
                f"{line[:60]!r}. Use tabs if a word holds a space, and a blank line between sentences."
            )
        yield cells[0], cells[-1]
