"""From documents and their translations to pairs of sentences, and a sheet in which to check them."""

__lazy_modules__ = ["mlpt.inference.embedding", "mlpt.inference.hub_encoder", "mlpt.interop.loading", "openpyxl"]

import csv
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TextIO

import openpyxl

from mlpt.data.parallel.aligner.matching import documents_corpus
from mlpt.data.parallel.aligner.meaning import Vectors
from mlpt.data.parallel.aligner.pairs import PairedDocument, notes_on, pair_documents
from mlpt.data.sources import Treatment
from mlpt.documents.tables.delimited import as_text
from mlpt.inference.embedding import embed
from mlpt.inference.hub_encoder import encoder_of
from mlpt.interop.loading import load_model
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.workflows.calls import Location, Words, listed, workflow

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_WORKBOOK_ROWS, _WORKBOOK_CELL = 1_048_576, 32_767


class Pair(NamedTuple):
    """One side is empty for a sentence with no partner. `score` is the probability that the row is right."""

    source_lines: list[int]  # the numbers of its sentences in their document, or with `lines` of its lines, from 0
    target_lines: list[int]
    score: float
    source: str
    target: str
    source_file: str
    target_file: str


@dataclass(frozen=True)
class Paired:
    languages: list[str]  # each is empty if it is unknown
    pairs: list[Pair] = field(repr=False)
    notes: list[str]

    def sheet(self) -> Iterator[list[str | float]]:
        """A header that `prepare` understands, and the rows."""
        source, target = self.languages if all(self.languages) else ("source", "target")
        yield [source, target, "score", "source file", "target file"]
        for own in self.pairs:
            yield [own.source, own.target, own.score, own.source_file, own.target_file]


@workflow
def pair(
    source: Location,
    target: Location,
    *,
    out: Location | None = None,
    model: Location | None = None,
    lines: bool = False,
    column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    varieties: Words = (),
    verbose: bool = False,
) -> Paired:
    """Pair the sentences of a document and its translation, or of two folders of documents.

    Args:
        source: A file, a folder or a pattern. `"en=PATH"` states its language.
        target: Its translation, in the same form.
        out: A new .xlsx, .csv or .tsv file for the pairs, which `prepare` reads.
        model: A multilingual encoder whose sentence vectors help: a model, a run or `hf:NAME`.
        lines: Each line is a sentence already.
        column: The column that holds the text, in documents that are tables.
        encoding: That of the text files that are not in UTF-8.
        sheet: Read only this sheet of each workbook.
        varieties: Tags such as `pt-BR`, which keep their region.
        verbose: Show progress on standard error.
    """
    suffix = Path(out).suffix.lower() if out else ""
    if out and suffix not in (".xlsx", *_DELIMITERS):
        raise UserError(f"The pairs are written as a table. End the name of {out} with .xlsx, .csv or .tsv.")
    treatment = Treatment(encoding=encoding or "", sheet=sheet or "", varieties=listed(varieties))
    corpus = documents_corpus(str(source), str(target), treatment, column or "")
    languages = [language for language, _ in corpus.columns]
    with new_output(Path(out)) if out else nullcontext() as draft:
        documents = pair_documents(corpus, lines, _vectors(str(model), languages) if model else None)
        pairs = [each for document in documents for each in _pairs(document, lines)]
        paired = Paired(languages, pairs, [*notes_on(documents), *corpus.notes])
        if draft and suffix == ".xlsx":
            _write_workbook(paired, draft)
        elif draft:
            with draft.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the byte order mark
                write_delimited(paired, file, _DELIMITERS[suffix])
    return paired


def write_delimited(paired: Paired, file: TextIO, delimiter: str) -> None:
    rows = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in paired.sheet())
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)


def _write_workbook(paired: Paired, path: Path) -> None:
    longest = max(len(text) for each in paired.pairs for text in (each.source, each.target))
    if len(paired.pairs) >= _WORKBOOK_ROWS or longest > _WORKBOOK_CELL:
        raise UserError("A workbook cannot hold so many rows, or so long a sentence. Write a .csv file.")
    book = openpyxl.Workbook(write_only=True)
    page, wrapped = book.create_sheet("pairs"), openpyxl.styles.Alignment(wrap_text=True, vertical="top")
    page.freeze_panes = "A2"
    page.column_dimensions["A"].width = page.column_dimensions["B"].width = 70

    def text_cell(text: str) -> openpyxl.cell.Cell:
        cell = openpyxl.cell.WriteOnlyCell(page, openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", text))
        cell.data_type, cell.number_format = "s", "@"  # never a formula or a date, even after an edit
        cell.alignment = wrapped
        return cell

    for row in paired.sheet():
        page.append([*map(text_cell, map(str, row[:2])), row[2], *map(text_cell, map(str, row[3:]))])
    book.save(path)


def _pairs(document: PairedDocument, as_lines: bool) -> Iterator[Pair]:
    for link in document.links:
        source, target = (
            [own[place].line - 1 if as_lines else place for place in places]
            for own, places in zip(document.sentences, link.sides, strict=True)
        )
        yield Pair(source, target, round(link.probability, 3), *document.texts(link), *document.files)


def _vectors(model: str, languages: list[str]) -> Vectors:
    encoder = encoder_of(load_model(model, device=None))
    try:
        readers = [encoder.reading(language or None) for language in languages]
    except UserError:
        if all(languages):
            raise
        raise UserError("This model reads a language's tag beside each text. Write LANG=SOURCE LANG=TARGET.") from None
    return lambda texts, side: embed(readers[side], texts, encoder.neutral_layer)
