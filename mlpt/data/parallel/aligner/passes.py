"""Links the sentences of documents to those of their translations. Each pass learns from the sure links of the last.

All documents are learned from together, so that a folder of short ones teaches as much as a book.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlpt.data.parallel.aligner.form import Endings, Lengths
from mlpt.data.parallel.aligner.meaning import Meaning, Vectors
from mlpt.data.parallel.aligner.sides import Clue, Sentence, Side
from mlpt.data.parallel.aligner.wording import Wording
from mlpt.data.parallel.corners import find_corners
from mlpt.data.parallel.links import Band, Gap, Link, Shape, find_links

type Documents = Sequence[Sequence[Sentence]]

_LATER_PASSES = 2
_SURE = 0.7
_BAND_WIDTH = 6
# These log odds and the clues' weights were tuned on the development article of Text+Berg.
_GAP = Gap(-5.0, -0.7)
_SHAPES = {
    (a, b): -2.3 * (a + b - 2) + min(a, b) - 1 for a in range(1, 6) for b in range(1, 6) if a + b < 7 or a * b == 12
}
_MERGE_BONUS = 0.5
_GUESS_WEIGHT = 50  # in links


def link_sentences(sources: Documents, targets: Documents, vectors: Vectors | None = None) -> list[list[Link]]:
    """The links of each document. Each side must hold a sentence somewhere."""
    aligner = _Aligner(Side.of(sources), Side.of(targets), vectors)
    found = aligner.first_pass()
    for _ in range(_LATER_PASSES):
        aligner.learn(found)
        found = [aligner.search(document, links) for document, links in enumerate(found)]
    return found


class _Aligner:
    def __init__(self, source: Side, target: Side, vectors: Vectors | None) -> None:
        self._starts = list(zip(source.starts, target.starts, strict=True))
        self._shapes: dict[Shape, float] = _SHAPES
        self._lengths = Lengths(source, target)
        self._weights: dict[Clue, float] = {
            self._lengths: 1.2,
            Endings.of_sentences(source, target): 1.2,
            Endings.of_paragraphs(source, target): 1.2,
            Wording(source, target): 0.7,
        }
        if vectors:
            self._weights[Meaning(source, target, vectors)] = 0.4

    def first_pass(self) -> list[list[Link]]:
        """A side with fewer sentences has longer ones, or lacks some. The two mean different ratios of lengths."""
        rows, columns = self._starts[-1]
        ratios = [self._lengths.ratio, self._lengths.ratio * rows / columns]
        tries = []
        for ratio in ratios[: 1 if 0.85 < rows / columns < 1 / 0.85 else 2]:
            self._lengths.ratio = ratio
            tries.append([self.search(document) for document in range(len(self._starts) - 1)])
        return max(tries, key=lambda found: sum(_is_sure(link) for links in found for link in links))

    def search(self, document: int, earlier: Sequence[Link] = ()) -> list[Link]:
        (top, left), (bottom, right) = self._starts[document : document + 2]

        def evidence(sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray:
            lines = _moved(sources, top), _moved(targets, left)
            return np.sum([weight * clue(*lines, shapes) for clue, weight in self._weights.items()], axis=0)

        end = bottom - top, right - left
        sure = [(link.source.stop, link.target.stop) for link in earlier if _is_sure(link)]
        corners = [(0, 0), *sure, end] if earlier else find_corners(evidence, *end)
        return find_links(evidence, Band.around(corners, _BAND_WIDTH), self._shapes, _GAP)

    def learn(self, found: list[list[Link]]) -> None:
        sure = [
            Link(_moved(link.source, top), _moved(link.target, left), link.probability)
            for (top, left), links in zip(self._starts, found, strict=False)
            for link in filter(_is_sure, links)
        ]
        for clue in self._weights if sure else ():
            clue.learn(sure)
        counts = Counter((len(link.source), len(link.target)) for links in found for link in links)
        total = sum(counts[shape] for shape in _SHAPES) + _GUESS_WEIGHT
        self._shapes = {
            shape: math.log((counts[shape] + _GUESS_WEIGHT * math.exp(odds)) / total) + _MERGE_BONUS * (sum(shape) - 2)
            for shape, odds in _SHAPES.items()
        }


def _is_sure(link: Link) -> bool:
    return all(link.sides) and link.probability > _SURE


def _moved(lines: range, offset: int) -> range:
    return range(lines.start + offset, lines.stop + offset)
