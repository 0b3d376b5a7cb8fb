"""The first stage: each share of a corpus is read once, into parts."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched, chain, islice
from pathlib import Path

import numpy as np

from mlpt.data.prepare.cleaning.markup import strip_html
from mlpt.data.prepare.cleaning.rules import sizes_of
from mlpt.data.prepare.parts import CONTENTS, Contents, Outline, Plan, Staged
from mlpt.data.readers.formats import open_table
from mlpt.data.readers.lines import MAX_LINE_CHARACTERS
from mlpt.data.readers.shares import shares_of
from mlpt.data.readers.table import Table
from mlpt.data.request import SourceFile
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize_all

SHARE_BYTES = 32_000_000
PART_CHARACTERS = 8_000_000
_CHUNK_ROWS = 32
_CELL_OVERHEAD = 16  # bounds the rows in a part of very short lines


@dataclass
class _Batch:
    numbers: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)  # normalised
    written: list[str] = field(default_factory=list)  # unchanged, but on one line


def write_plan(corpus: Corpus, work: Path, draft: Path) -> None:
    files = tuple(map(SourceFile.of, corpus.paths))
    plan = Plan(shares=shares_of(corpus, SHARE_BYTES, work), files=files)
    # Pydantic's own JSON refuses a file's name that is not UTF-8.
    draft.write_text(json.dumps(plan.model_dump(), default=os.fspath), encoding="utf-8")


def read_share(staged: Staged, share: Corpus, draft: Path) -> None:
    draft.mkdir()
    table = open_table(share)
    width = len(table.languages)
    outlines: list[Outline] = []
    characters = np.zeros(width, np.int64)
    for batch in _batches(staged, table):
        outlines.append(_write(staged.corpus, batch, table, draft / str(len(outlines))))
        characters += [sizes_of(batch.cells[at::width], code).sum() for at, code in enumerate(table.languages)]
    contents = Contents(
        languages=table.languages,
        counted=table.counted,
        sheets=table.sheets,
        document_gap=table.document_gap,
        parts=outlines,
        characters=characters.tolist(),
        notes=table.notes,
    )
    (draft / CONTENTS).write_text(contents.model_dump_json(), encoding="utf-8")


def _batches(staged: Staged, table: Table) -> Iterator[_Batch]:
    """They are measured in normalised text, so that where a part ends does not depend on how a file was saved."""
    treatment = staged.corpus.treatment
    batch, size = _Batch(), 0
    rows = (row for row in table.rows if row[1][0].strip() or "".join(row[1]).strip())  # a blank one is layout
    for chunk in batched(islice(rows, treatment.max_examples), _CHUNK_ROWS):
        numbers, own = zip(*chunk, strict=True)
        cells = [*chain.from_iterable(own)]
        if treatment.strip_html:
            cells = [*map(strip_html, cells)]
        texts = normalize_all(cells)
        length = sum(map(len, texts))
        if length > MAX_LINE_CHARACTERS:
            _refuse_long_rows(staged.corpus, table, numbers, texts)
        batch.numbers += numbers
        batch.cells += texts
        if staged.as_written:
            batch.written += (" ".join(cell.splitlines()).strip() for cell in cells)
        size += length + _CELL_OVERHEAD * len(texts)
        if size >= PART_CHARACTERS:
            yield batch
            batch, size = _Batch(), 0
    if batch.numbers:
        yield batch


def _refuse_long_rows(corpus: Corpus, table: Table, numbers: Sequence[int], cells: list[str]) -> None:
    for number, row in zip(numbers, batched(cells, len(table.languages)), strict=True):
        if sum(map(len, row)) > MAX_LINE_CHARACTERS:
            raise _mistake(corpus, table, number, f"over the limit of {MAX_LINE_CHARACTERS:,} characters. Split it")


def _write(corpus: Corpus, batch: _Batch, table: Table, stem: Path) -> Outline:
    numbers = np.array(batch.numbers)
    try:
        stem.with_suffix(".txt").write_bytes(b"\n".join(map(str.encode, batch.cells)))
    except UnicodeEncodeError as error:  # JSON can spell half of a surrogate pair
        number = batch.numbers[batch.cells.index(error.object) // len(table.languages)]
        raise _mistake(corpus, table, number, "an escape stands for no character. Remove it") from None
    if batch.written:
        stem.with_suffix(".written").write_bytes(b"\n".join(map(str.encode, batch.written)))
    starts = np.append(False, np.diff(numbers) >= table.document_gap)  # the first depends on other parts
    lines = np.array([*map(table.lines.pop, batch.numbers)] if table.lines else [], np.int64)
    np.savez(stem.with_suffix(".npz"), numbers=numbers, starts=starts, lines=lines.ravel())
    return Outline(
        rows=len(numbers),
        first_number=batch.numbers[0],
        last_number=batch.numbers[-1],
        breaks=int(starts.sum()),
        last_rows=len(numbers) - int(np.flatnonzero(starts).max(initial=0)),
    )


def _mistake(corpus: Corpus, table: Table, number: int, what: str) -> UserError:
    file, line = corpus.place(number)
    return UserError(f"{file}, {table.counted} {line}: {what}.")
