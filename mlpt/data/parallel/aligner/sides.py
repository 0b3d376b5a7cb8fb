"""The sentences of one language, as the aligner sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from mlpt.data.parallel.links import Link, Shape
from mlpt.data.parallel.stems import Stems, offsets

LONGEST_SPAN = 5  # sentences on one side of a link
_END_CHARACTERS = 350
type Sizes = Sequence[int] | np.ndarray


class Sentence(NamedTuple):
    text: str
    line: int  # of its paragraph, or whatever else its file counts, from 1
    ends_paragraph: bool = False


@dataclass(frozen=True)
class Side:
    """All its documents end to end, and then some empty sentences, so that a span may start at any sentence."""

    texts: list[str]
    paragraph_ends: np.ndarray
    starts: list[int]  # of each document, then the end of the last
    stems: Stems

    @classmethod
    def of(cls, documents: Sequence[Sequence[Sentence]]) -> Self:
        sentences = [sentence for document in documents for sentence in document] + [Sentence("", 0)] * LONGEST_SPAN
        texts = [_shortened(sentence.text) for sentence in sentences]
        stems = replace(Stems.of(texts), sizes=np.array([len(sentence.text) for sentence in sentences]))
        ends = np.array([sentence.ends_paragraph for sentence in sentences], np.intp)
        return cls(texts, ends, offsets(np.array([*map(len, documents)])).tolist(), stems)

    def __len__(self) -> int:
        return self.starts[-1]


def _shortened(text: str) -> str:
    """Each word is compared with each, so of a very long sentence only the ends are."""
    return text if len(text) <= 2 * _END_CHARACTERS else f"{text[:_END_CHARACTERS]} {text[-_END_CHARACTERS:]}"


class Clue(Protocol):
    """One kind of `Evidence`, which starts from a guess and improves on it from links that were found."""

    def learn(self, links: Sequence[Link]) -> None: ...

    def __call__(self, sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray: ...


def reach(lines: range) -> np.ndarray:
    """All the lines that spans can hold which start at these."""
    return np.arange(lines.start, lines.stop + LONGEST_SPAN - 1)


def span_sums(values: np.ndarray, sizes: Sizes) -> np.ndarray:
    """From values for a `reach` along the first axis, their sums over the spans of each size: [sizes, lines, ...]."""
    count = len(values) - LONGEST_SPAN + 1
    sums = [np.zeros_like(values[:count])]
    for offset in range(max(sizes)):
        sums.append(sums[-1] + values[offset : offset + count])
    return np.stack([sums[size] for size in sizes])
