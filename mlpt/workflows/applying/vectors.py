"""The vectors of lines or of whole documents: saved as an array, or searched."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0

from mlpt.data.texts import Document, read_documents
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import Encoder
from mlpt.inference.neighbours import unit_vectors
from mlpt.inference.search import Hit, Index
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output


def text_vectors(encoder: Encoder, layer: int, unit_length: bool, texts: list[str]) -> np.ndarray:
    found = embed(encoder, texts, layer)
    return unit_vectors(found).numpy() if unit_length else found


@contextmanager
def saving_vectors(out: Path, width: int) -> Iterator[Callable[[np.ndarray], object]]:
    """Yields what adds rows. It holds none: NumPy's header leaves room for their count, which is written last."""
    header = {"descr": "<f4", "fortran_order": False}
    with new_output(out) as draft, draft.open("wb") as file:
        write_array_header_1_0(file, header | {"shape": (0, width)})
        start = file.tell()
        yield lambda vectors: file.write(vectors.astype("<f4").tobytes())
        rows = (file.tell() - start) // (4 * width)
        file.seek(0)
        write_array_header_1_0(file, header | {"shape": (rows, width)})


def documents_in(paths: Sequence[Path], by_line: bool = False) -> list[Document]:
    """Each file, or each of its lines or paragraphs."""
    if not (files := list(read_documents(paths))):
        raise UserError(f"There is no text in {', '.join(map(str, paths))}. Name files or folders that hold some.")
    return [file._replace(parts=[part]) for file in files for part in file.parts] if by_line else files


@dataclass(frozen=True)
class FileHit:
    score: float
    file: Path
    unit: str  # "line" or "paragraph"
    number: int  # of the one in which the passage starts
    text: str  # the passage that matched


class FileIndex:
    """Documents, embedded once for any number of queries. The default layer is the neutral one."""

    def __init__(
        self, encoder: Encoder, documents: list[Document], layer: int | None = None, language: str | None = None
    ) -> None:
        self._documents, self._encoder = documents, encoder.reading(language)
        self._layer = encoder.neutral_layer if layer is None else layer
        texts = ["\n".join(text for _, text in document.parts) for document in documents]
        self._index = Index(texts, partial(embed, self._encoder, layer=self._layer))

    def search(
        self, queries: Sequence[str], top: int = 5, margin: bool = False, language: str | None = None
    ) -> list[list[FileHit]]:
        encoder = self._encoder.reading(language) if language else self._encoder
        found = self._index.search(embed(encoder, queries, self._layer), top, margin)
        return [list(map(self._placed, hits)) for hits in found]

    def _placed(self, hit: Hit) -> FileHit:
        path, unit, parts = self._documents[hit.document]
        return FileHit(hit.score, path, unit, parts[hit.line][0], hit.text)
