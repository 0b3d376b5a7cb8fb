"""The clue from a multilingual model: how close the vectors of two spans lie."""

from collections.abc import Callable, Sequence

import numpy as np

from mlpt.data.parallel.aligner.sides import LONGEST_SPAN, Side, reach, span_sums
from mlpt.data.parallel.links import Link, Shape

type Vectors = Callable[[list[str], int], np.ndarray]  # for sentences of the source, which is 0, or the target


class Meaning:
    """A span's vector is the sum of its sentences', so the model reads each sentence once.

    Its weight is learned from the links, so a model that does not know one of the languages has little say.
    """

    def __init__(self, source: Side, target: Side, vectors: Vectors) -> None:
        self._vectors = [
            _centred(own, vectors(own.texts[: len(own)], side)) for side, own in enumerate((source, target))
        ]
        self._slope, self._middle = 10.0, 0.15

    def learn(self, links: Sequence[Link]) -> None:
        left, right = (
            _units(np.stack([self._vectors[side][link.sides[side]].sum(0) for link in links])) for side in (0, 1)
        )
        linked, neighbouring = (np.vecdot(left, np.roll(right, step, axis=0)) for step in (0, 1))
        lead = max(linked.mean() - neighbouring.mean(), 0)
        self._slope = lead / ((linked.var() + neighbouring.var()) / 2 + 0.005)
        self._middle = neighbouring.mean() + lead / 2

    def __call__(self, sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray:
        heights, widths = np.array(shapes).T
        left = _units(span_sums(self._vectors[0][reach(sources)], heights))
        right = _units(span_sums(self._vectors[1][reach(targets)], widths))
        amounts = np.sqrt((heights + widths) / 2, dtype=np.float32)[:, None, None]
        return self._slope * (left @ right.swapaxes(1, 2) - self._middle) * amounts


def _centred(side: Side, vectors: np.ndarray) -> np.ndarray:
    """Without what all sentences of the language share, and longer for a longer sentence."""
    vectors = _units(vectors)
    vectors = np.pad(_units(vectors - vectors.sum(0) / (len(side) + 10)), ((0, LONGEST_SPAN), (0, 0)))
    return vectors * np.sqrt(side.stems.sizes, dtype=np.float32)[:, None]


def _units(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
