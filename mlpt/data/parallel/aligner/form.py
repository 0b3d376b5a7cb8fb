"""Clues from the form of sentences: how long they are, and how they end."""

from collections.abc import Sequence

import numpy as np
import regex

from mlpt.data.parallel.aligner.sides import LONGEST_SPAN, Side, reach, span_sums
from mlpt.data.parallel.links import Link, Shape

_FINAL_MARK = regex.compile(r"(?r)(?:([?？؟፧՞])|([!！])|([;:,；：，،؛፤፦])|([\p{STerm}…]))[\W_]{0,4}?")
_SLACK = 0.08  # of a mean sentence, added to each length
_USUAL_NOISE, _USUAL_MEDIAN = 0.2, 0.55  # of the log of a mean sentence's length, and of the squared deviations
_FREEDOM = 5  # of Student's t, since some translations are free
_GUESS_WEIGHT = 20  # in links


class Lengths:
    """The log of a translation's length differs from its source's by a constant, and less noisily if it is long."""

    def __init__(self, source: Side, target: Side) -> None:
        self._sizes = [side.stems.sizes.astype(np.float32) for side in (source, target)]
        self._surprises = [*map(_surprises, self._sizes)]
        self._unit = float(self._sizes[0].sum()) / len(source)
        self._noise = _USUAL_NOISE
        self.ratio = float(self._sizes[1].sum() / self._sizes[0].sum())

    def learn(self, links: Sequence[Link]) -> None:
        sources, targets = (np.array([self._sizes[side][link.sides[side]].sum() for link in links]) for side in (0, 1))
        self.ratio = float(targets.sum() / sources.sum())
        excess = float(np.median(self._deviations(sources, targets)[0])) / _USUAL_MEDIAN + 0.1
        self._noise *= excess ** (len(links) / (len(links) + _GUESS_WEIGHT) / 2)

    def __call__(self, sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray:
        heights, widths = np.array(shapes).T
        squares, variances = self._deviations(
            span_sums(self._sizes[0][reach(sources)], heights)[:, :, None],
            span_sums(self._sizes[1][reach(targets)], widths)[:, None],
        )
        misfit = (_FREEDOM + 1) * np.log1p(squares / _FREEDOM) + np.log(variances)
        left = self._surprises[0][heights - 1, sources.start : sources.stop, None]
        return (left + self._surprises[1][widths - 1, None, targets.start : targets.stop] - misfit) / 2

    def _deviations(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared and divided by their variances, which are returned too."""
        sources, targets = sources / self._unit + _SLACK, targets / self._unit / self.ratio + _SLACK
        variances = self._noise**2 * (0.25 + 1.5 / (sources + targets))
        return (np.log(targets) - np.log(sources)) ** 2 / variances, variances


def _surprises(sizes: np.ndarray) -> np.ndarray:
    """[LONGEST_SPAN, lines]: how unlikely each span's length is by chance. To match a rare length says more."""
    logs = np.log(span_sums(sizes, range(1, LONGEST_SPAN + 1)) + _SLACK * sizes[:-LONGEST_SPAN].mean())
    variances = logs.var(axis=1, keepdims=True) + 0.01
    return (np.minimum((logs - logs.mean(axis=1, keepdims=True)) ** 2 / variances, 6) + np.log(variances)) / 2


class Endings:
    """Both sides of a link tend to end alike, and some kinds of ending seldom lie inside one."""

    def __init__(self, kinds: Sequence[np.ndarray], joining: Sequence[float]) -> None:
        """`kinds` numbers each side's endings. `joining` guesses for each kind how readily a link runs past it."""
        self._kinds, self._joining = kinds, np.array(joining)
        counts = [np.bincount(own[:-LONGEST_SPAN], minlength=len(joining)) + 0.5 for own in kinds]
        self._shares = [own / own.sum() for own in counts]
        self.learn([])

    @classmethod
    def of_sentences(cls, *sides: Side) -> "Endings":
        """No mark, a question, an exclamation, a pause or a stop."""
        marks = [[_FINAL_MARK.match(text) for text in side.texts] for side in sides]
        return cls([np.array([mark.lastindex if mark else 0 for mark in own]) for own in marks], [2, 1, 1, 3, 1])

    @classmethod
    def of_paragraphs(cls, *sides: Side) -> "Endings":
        return cls([side.paragraph_ends for side in sides], [1, 0.2])

    def learn(self, links: Sequence[Link]) -> None:
        left, right = self._shares
        ends = np.zeros((len(left), len(right)))
        for link in links:
            ends[self._kinds[0][link.source[-1]], self._kinds[1][link.target[-1]]] += 1
        chance = np.outer(left, right)
        self._together = _log_lift(ends, chance + np.diag(np.minimum(left, right)), chance)
        self._inside = []
        for side, shares in enumerate(self._shares):
            inner = self._kinds[side][[line for link in links for line in link.sides[side][:-1]]]
            self._inside.append(_log_lift(np.bincount(inner, minlength=len(shares)), shares * self._joining, shares))

    def __call__(self, sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray:
        ends, inner = [], []
        for side, (lines, sizes) in enumerate(zip((sources, targets), np.array(shapes).T, strict=True)):
            kinds = self._kinds[side][reach(lines)]
            ends.append(kinds[np.add.outer(sizes - 1, np.arange(len(lines)))])
            inner.append(span_sums(self._inside[side][kinds], sizes - 1))
        return self._together[ends[0][:, :, None], ends[1][:, None]] + inner[0][:, :, None] + inner[1][:, None]


def _log_lift(counts: np.ndarray, guess: np.ndarray, chance: np.ndarray) -> np.ndarray:
    smoothed = counts + _GUESS_WEIGHT * guess / guess.sum()
    return np.log(smoothed / smoothed.sum() / chance).astype(np.float32)
