"""The sentences of one document, in any format."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import regex

from mlpt.data.parallel.aligner.sides import Sentence
from mlpt.data.readers.aligned import aligned_rows
from mlpt.data.readers.files import File
from mlpt.data.readers.grids.cells import unescaped
from mlpt.data.readers.grids.sheets import read_sheets
from mlpt.data.readers.markup.documents import file_passages
from mlpt.data.readers.suffixes import Fields, is_table, reader_of
from mlpt.data.readers.table import GROUP_STRIDE
from mlpt.data.sources import Corpus
from mlpt.documents.spans import plain_text
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.sentences import sentence_gap, split_sentences

_CATALOGUES = ".po", ".pot", ".xlf", ".xliff"
_ENDS_SENTENCE = regex.compile(r"(?r)[\p{STerm}…:;]\W{0,4}")
_WRAPPED_WIDTHS = range(20, 133)

type _Paragraphs = list[tuple[int, str]]  # each with its line, or what else its file counts


def read_sentences(file: File, language: str, column: str, as_lines: bool) -> list[Sentence]:
    """With `as_lines`, each line or paragraph is one sentence, and a blank line ends a paragraph."""
    paragraphs = [(line, normalize(text)) for line, text in _paragraphs(file, language, column)]
    if as_lines:
        if reader_of(file):  # subtitles count seconds, and a table's lines include its header
            paragraphs = list(enumerate((text for _, text in paragraphs), 1))
        neighbours = pairwise([*paragraphs, (0, "")])
        return [Sentence(text, line, not following) for (line, text), (_, following) in neighbours if text]
    sentences: list[Sentence] = []
    for line, text in paragraphs if reader_of(file) else _unwrapped(paragraphs, language):
        own = split_sentences(text, language or None)
        sentences += (Sentence(each, line, place == len(own)) for place, each in enumerate(own, 1))
    return sentences


def _paragraphs(file: File, language: str, column: str) -> Iterator[tuple[int, str]]:
    if file.suffix in _CATALOGUES:
        passages = file_passages(file)
        is_translation = any(passage.target for passage in passages)
        return enumerate((plain_text((own.target or ()) if is_translation else own.source) for own in passages), 1)
    if isinstance(reader_of(file), Fields):
        raise UserError(f"{file} holds records, and is no document. If they are pairs, give it to --parallel.")
    if not is_table(file):
        return ((line, cells[0]) for line, cells in aligned_rows([file]))
    table = read_sheets(Corpus(role="mono", files=(file,), columns=((language or "und", column),), is_table=True))
    return ((number % GROUP_STRIDE, unescaped(cells[0])) for number, cells in table.rows)


def _unwrapped(lines: _Paragraphs, language: str) -> _Paragraphs:
    """Plain text may be broken at a fixed width. Most lines before another are then full, and end within a sentence."""
    followed = [text for (_, text), (_, following) in pairwise(lines) if text and following]
    width = int(np.percentile([*map(len, followed)] or 0, 90))
    broken = sum(len(text) > 0.75 * width and not _ENDS_SENTENCE.match(text) for text in followed)
    if width not in _WRAPPED_WIDTHS or 2 * broken <= len(followed):
        return lines
    paragraphs: list[tuple[int, list[str]]] = []
    for (_, before), (line, text) in pairwise([(0, ""), *lines]):
        if not (text and before and len(before) + 1 + len(text.split()[0]) > 0.75 * width):
            paragraphs.append((line, []))
        paragraphs[-1][1].append(text)
    return [(line, gap_in(language).join(texts)) for line, texts in paragraphs]


def gap_in(language: str) -> str:
    return sentence_gap(language) if language else " "
