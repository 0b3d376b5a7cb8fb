"""Labelled data: tables of sentences or sentence pairs with a class, and files of words with a tag."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path

from mlpt.corpus.files import File, only_file_in
from mlpt.corpus.lines import file_lines
from mlpt.corpus.readers.delimited import DELIMITERS, delimited_rows
from mlpt.corpus.readers.records import field_text, json_records, parquet_records
from mlpt.corpus.readers.sheets import HEADER_WITHIN_ROWS, sheet_rows, workbook_sheets
from mlpt.corpus.readers.table import Row
from mlpt.errors import UserError
from mlpt.text.normalize import normalize

# Titles are compared without case, spaces and punctuation. Earlier ones win.
_LABEL_TITLES = "goldlabel", "label", "category", "class", "sentiment", "topic", "intent"
_TEXT_TITLES = (
    *(("premise", "hypothesis"), ("premise", "hypo"), ("sentence1", "sentence2"), ("text1", "text2")),
    *(("texta", "textb"), ("text",), ("sentence",), ("content",), ("review",), ("tweet",)),
)
_LANGUAGE_TITLES = "language", "lang"
_RECORD_READERS = dict.fromkeys([".json", ".jsonl", ".ndjson"], json_records) | {".parquet": parquet_records}
_COMMENT = re.compile(r"# (\w[\w. ]*=|newdoc|newpar)")  # a bare # is a word
_CONLLU_COLUMNS = 10


@dataclass(frozen=True)
class Labelled:
    texts: tuple[str, ...]  # a sentence, or a pair
    label: str
    language: str | None = None  # as the table spells it, if it has such a column


@dataclass(frozen=True)
class Tagged:
    words: tuple[str, ...]
    tags: tuple[str, ...]


def read_labelled(path: Path, columns: Sequence[str] = ()) -> list[Labelled]:
    """The rows of a CSV, TSV, xlsx, JSON Lines or Parquet file. `columns` titles the texts, then the label."""
    if len(columns) not in (0, 2, 3):
        raise UserError(f"Name the column of the text, or those of a pair, then the label's; not {' '.join(columns)}.")
    file = only_file_in(path)
    titles, chosen, rows = _table(file, columns)
    language = next((place for place, title in enumerate(titles) if _folded(title) in _LANGUAGE_TITLES), None)
    examples, spellings = [], dict[str, str]()
    for number, row in rows:
        cells = [*map(normalize, row), *[""] * (len(titles) - len(row))]
        if any(cells[len(titles) :]):
            raise UserError(
                f"{file}, line {number}: {len(cells)} cells where the header has {len(titles)}. "
                "Put quotes around a cell that holds the separator, and double the quotes inside it."
            )
        *texts, label = wanted = [cells[place] for place in chosen]
        if not any(wanted) or wanted == [normalize(titles[place]) for place in chosen]:
            continue  # an empty row, or the header again where files were joined
        if not all(wanted):
            title = titles[chosen[wanted.index("")]].strip()
            raise UserError(f"{file}, line {number}: '{title}' is empty. Fill it in, or remove the row.")
        if (earlier := spellings.setdefault(label.casefold().rstrip("."), label)) != label:
            raise UserError(f"{file}, line {number}: '{label}' looks like the label '{earlier}'. Spell them alike.")
        examples.append(Labelled(tuple(texts), label, None if language is None else cells[language] or None))
    if not examples:
        raise UserError(f"{file} has a header and no rows.")
    return examples


def read_tagged(path: Path) -> list[Tagged]:
    """The sentences of a CoNLL-U file with their UPOS, or of a file with a word first and its tag last on each line."""
    file = only_file_in(path)
    lines = [(number, line.strip(" \t\r")) for number, line in enumerate(file_lines(file), 1)]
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
    return sentences


def _table(file: File, columns: Sequence[str]) -> tuple[Sequence[str], list[int], Iterator[Row]]:
    """The header, the places of the texts and the label in it, and the rows below it."""
    first: Sequence[str] = []
    for rows in _readings(file):
        for _, titles in islice(rows, HEADER_WITHIN_ROWS):
            first = first or titles
            if chosen := _choose(titles, columns):
                return titles, chosen, rows
    wanted = ", ".join(columns) or "text and label, or premise, hypothesis and label"
    raise UserError(f"{file} needs a header with the columns {wanted}. It starts with {', '.join(first)[:120]!r}.")


def _readings(file: File) -> Iterator[Iterator[Row]]:
    """The file's rows, once for each sheet or possible separator."""
    if file.suffix in _RECORD_READERS:
        records = list(_RECORD_READERS[file.suffix](file))
        titles = list(dict.fromkeys(title for _, record in records for title in record))
        rows = ((number, [field_text(record.get(title)) for title in titles]) for number, record in records)
        yield chain([(0, titles)], rows)
    elif file.suffix == ".xlsx":
        yield from (sheet_rows(file, sheet) for sheet in workbook_sheets(file))
    else:
        yield from (delimited_rows(file_lines(file), delimiter) for delimiter in DELIMITERS)


def _folded(title: str) -> str:
    return re.sub(r"[\W_]", "", normalize(title)).casefold()


def _choose(titles: Sequence[str], columns: Sequence[str]) -> list[int]:
    folded = [_folded(title) for title in titles]
    usual = [(*texts, label) for texts in _TEXT_TITLES for label in _LABEL_TITLES]
    for wanted in [tuple(map(_folded, columns))] if columns else usual:
        if {*wanted} <= {*folded}:
            return [folded.index(title) for title in wanted]
    return []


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
