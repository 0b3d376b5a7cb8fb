"""Finds the documents that are closest to a query, and the passage of each that matched.

One vector for a long text says little of any part of it. So each sentence is embedded by itself, once. A passage is a
run of sentences, its vector is their mean, and a document is as close as its closest passage.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mlpt.inference.neighbours import similarities
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize
from mlpt.text.sentences import split_sentences

Embed = Callable[[list[str]], np.ndarray]

_RUNS = 1, 2, 4  # sentences in a passage
_SHORT_CHARACTERS = 300  # a document of one line that is no longer is one passage
_DENSE = re.compile("[\u2e80-\ud7ff]")  # Chinese, Japanese and Korean, where a character says as much as three
_STRETCH = re.compile(r"\S.{0,599}(?!\S)|\S{1,600}")  # of text in which no sentence ends


@dataclass(frozen=True)
class Hit:
    document: int  # its place among those that were searched
    score: float
    text: str  # the passage that matched
    line: int  # of the document, where that passage starts, counted from 0


class Index:
    def __init__(self, documents: Sequence[str], embed: Embed) -> None:
        sentences = [(place, *each) for place, text in enumerate(documents) for each in _sentences(text)]
        if not sentences:
            raise UserError("There is no text to search.")
        owners, self._lines, self._texts, self._gaps = zip(*sentences, strict=True)
        self._documents, counts = np.unique(owners, return_counts=True)
        self._spans, self._sizes = _passages(counts)
        self._firsts = self._sizes.cumsum() - self._sizes  # of each document's passages
        places = {text: place for place, text in enumerate(dict.fromkeys(self._texts))}
        vectors, own = embed(list(places)), np.array([places[text] for text in self._texts])
        weights = np.array([len(text) for text in self._texts], np.float32)[:, None]
        starts, ends = self._spans.T
        self._vectors = vectors[own[starts]] * weights[starts]
        for shift in range(1, max(_RUNS)):
            added = starts[is_longer := starts + shift < ends] + shift
            self._vectors[is_longer] += vectors[own[added]] * weights[added]

    def search(self, queries: np.ndarray, top: int, margin: bool = False) -> list[list[Hit]]:
        """For the vector of each query, its closest documents by cosine, best first. `margin` is as in `nearest`."""
        if top < 1:
            raise UserError(f"Ask for at least one document, not {top}.")
        found = []
        for scores_QN in similarities(queries, self._vectors, margin):
            rows_QN = scores_QN.numpy()
            if len(self._firsts) < len(self._vectors):
                scores_QN = torch.from_numpy(np.maximum.reduceat(rows_QN, self._firsts, 1))
            best = scores_QN.topk(min(top, len(self._firsts))).indices.tolist()
            found += [[self._hit(place, row) for place in own] for own, row in zip(best, rows_QN, strict=True)]
        return found

    def _hit(self, place: int, scores_N: np.ndarray) -> Hit:
        first = self._firsts[place]
        start, end = self._spans[passage := first + scores_N[first : first + self._sizes[place]].argmax()]
        text = "".join(self._texts[at] + self._gaps[at] for at in range(start, end)).rstrip()
        return Hit(int(self._documents[place]), float(scores_N[passage]), text, self._lines[start])


def _passages(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For documents with these counts of sentences: where each passage starts and ends, and how many each one has."""
    spans, sizes = [], []
    for first, count in zip((counts.cumsum() - counts).tolist(), counts.tolist(), strict=True):
        runs = sorted({min(run, count) for run in _RUNS})
        own = [(start, start + run) for run in runs for start in range(first, first + count - run + 1)]
        spans += own
        sizes.append(len(own))
    return np.array(spans), np.array(sizes)


def _sentences(document: str) -> Iterator[tuple[int, str, str]]:
    """Each one's line, its text, and the space that follows it."""
    lines = [(number, text) for number, line in enumerate(document.split("\n")) if (text := normalize(line))]
    if len(lines) < 2 and sum(len(text) + 2 * len(_DENSE.findall(text)) for _, text in lines) <= _SHORT_CHARACTERS:
        yield from ((number, text, "") for number, text in lines)
        return
    # A line that starts with a small letter goes on from the one before, as in text that was wrapped to a width.
    starts = [at for at, (_, text) in enumerate(lines) if not (at and text[0].islower())]
    for first, last in zip(starts, [*starts[1:], len(lines)], strict=True):
        numbers, texts = zip(*lines[first:last], strict=True)
        paragraph, line_ends, end = " ".join(texts), np.cumsum([len(text) + 1 for text in texts]), 0
        for text in (part for own in split_sentences(paragraph) for part in _STRETCH.findall(own)):
            start = paragraph.index(text, end)
            end = start + len(text)
            gap = " " if paragraph[end : end + 1] in ("", " ") else ""
            yield numbers[line_ends.searchsorted(start, "right")], text, gap
