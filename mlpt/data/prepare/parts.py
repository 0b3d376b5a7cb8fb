"""The first stage: a corpus is read once, into parts of normalised text that later stages can share out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from mlpt.data.prepare.cleaning import judge, sizes_of, strip_html
from mlpt.data.prepare.review import Review
from mlpt.data.readers.formats import open_table
from mlpt.data.readers.lines import MAX_LINE_CHARACTERS
from mlpt.data.readers.table import Row
from mlpt.data.request import SourceFile
from mlpt.data.reserved import in_languages, text_hashes
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError
from mlpt.support.storage import Record
from mlpt.text.normalize import matching_keys, normalize

_CONTENTS = "contents.json"
PART_CHARACTERS = 8_000_000
_CELL_OVERHEAD = 16  # bounds the rows in a part of very short lines


class Contents(Record):
    """What reading a corpus found."""

    languages: tuple[str, ...]
    part_rows: tuple[int, ...]
    characters: tuple[int, ...]  # of each language
    notes: tuple[str, ...]
    files: tuple[SourceFile, ...]


@dataclass(frozen=True)
class Part:
    folder: Path
    index: int

    def path(self, kind: str) -> Path:
        return self.folder / f"{self.index:06}.{kind}"

    def texts(self) -> list[str]:
        """The cells, row after row, as the tokeniser is to get them."""
        return self.path("txt").read_bytes().decode().split("\n")

    def array(self, name: str) -> np.ndarray:
        """`numbers` has each row's line in the source. `hashes` and `fates` are [rows, columns]."""
        with np.load(self.path("npz")) as arrays:
            return arrays[name]


@dataclass(frozen=True)
class Staged:
    """A corpus and the folder of its parts."""

    corpus: Corpus
    folder: Path
    as_written: bool = False  # for an imported tokeniser. Cleaning still goes by the normalised text.

    @cached_property
    def contents(self) -> Contents:
        return Contents.model_validate_json((self.folder / _CONTENTS).read_bytes())

    @property
    def parts(self) -> list[Part]:
        return [Part(self.folder, index) for index in range(len(self.contents.part_rows))]

    def read(self, draft: Path) -> None:
        """Write what becomes `folder`."""
        corpus = self.corpus
        draft.mkdir()
        files = tuple(SourceFile.of(file.path) for file in corpus.files)
        table = open_table(corpus)
        review = Review(corpus, table.languages)
        rows = (row for row in table.rows if any(map(str.strip, row[1])))  # a blank row is layout, not an example
        part_rows: list[int] = []
        characters = np.zeros(len(table.languages), np.int64)
        for batch, written in self._batches(islice(rows, corpus.treatment.max_examples)):
            characters += self._write(Part(draft, len(part_rows)), batch, written, table.languages, review)
            part_rows.append(len(batch))
        if not part_rows:
            raise UserError(f"{corpus} holds no text. Check it, or leave it out.")
        notes = (*corpus.notes, *table.notes, *(review.notes() if corpus.role != "test" else ()))
        contents = Contents(
            languages=table.languages, part_rows=part_rows, characters=characters.tolist(), notes=notes, files=files
        )
        (draft / _CONTENTS).write_text(contents.model_dump_json(), encoding="utf-8")

    def _batches(self, rows: Iterable[Row]) -> Iterator[tuple[list[Row], list[str]]]:
        """The rows with their text normalised, so that where a part ends does not depend on how a file was saved.

        With `as_written`, their cells come unchanged too, but on one line.
        """
        batch: list[Row] = []
        written: list[str] = []
        gap = " " * self.corpus.treatment.join_lines  # ModernBERT adds no space by itself
        size = 0
        for number, cells in rows:
            if self.corpus.treatment.strip_html:
                cells = tuple(map(strip_html, cells))
            if self.as_written:
                written += (gap + " ".join(cell.splitlines()).strip() for cell in cells)
            texts = tuple(map(normalize, cells))
            length = sum(map(len, texts))
            if length > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{self.corpus}, row {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters. Split it."
                )
            batch.append((number, texts))
            size += length + _CELL_OVERHEAD * len(texts)
            if size >= PART_CHARACTERS:
                yield batch, written
                batch, written, size = [], [], 0
        if batch:
            yield batch, written

    def _write(
        self, part: Part, batch: list[Row], written: list[str], languages: list[str], review: Review
    ) -> np.ndarray:
        numbers, width = np.array([number for number, _ in batch]), len(languages)
        cells = [text for _, texts in batch for text in texts]
        try:
            encoded = [text.encode() for text in cells]
        except UnicodeEncodeError as error:  # JSON can spell half of a surrogate pair
            number = numbers[cells.index(error.object) // width]
            raise UserError(f"{self.corpus}, line {number}: an escape stands for no character. Remove it.") from None
        hashes = text_hashes(matching_keys(cells)).reshape(-1, width)
        columns = [cells[column::width] for column in range(width)]
        sizes = np.stack([sizes_of(*column) for column in zip(columns, languages, strict=True)], axis=1)
        fates = judge(columns, sizes, hashes, self.corpus.is_training and self.corpus.treatment.clean)
        review.see(columns, sizes, numbers)
        hashes = np.where(sizes > 0, in_languages(hashes, languages), 0)
        part.path("txt").write_bytes("\n".join(written).encode() if written else b"\n".join(encoded))
        np.savez(part.path("npz"), numbers=numbers, hashes=hashes, fates=fates)
        return sizes.sum(0)
