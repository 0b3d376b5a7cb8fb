"""Clues from words: those that both sides spell alike, and those that earlier links showed to be translations."""

from collections.abc import Sequence

import numpy as np

from mlpt.data.parallel.aligner.sides import Side, reach, span_sums
from mlpt.data.parallel.lexicon import Lexicon
from mlpt.data.parallel.links import Link, Shape
from mlpt.data.parallel.stems import STEM_COUNT, Stems

_MOST_LEARNED_STEMS = 100_000
_STEM_PAIRS_AT_ONCE = 2_000_000
_MOST_COPIED = 0.4
_NULL_STEMS = 3  # added to a span's length, for the words that translate nothing
_FAMILIARITIES = 9  # classes of stems: learned from no other link, from 1 or 2, from 3 to 6, and so on
_GUESS_WEIGHT = 20  # in stems


class Wording:
    """Each stem is a copy of one on the link's other side, a translation of one, or else as likely as anywhere.

    A stem's lift is how many times likelier than chance the other side makes it.
    """

    def __init__(self, source: Side, target: Side) -> None:
        self._sides = source, target
        counts = np.array([np.bincount(side.stems.ids, minlength=STEM_COUNT) for side in self._sides], np.float32)
        # A name stands about as often in both texts. Two words that merely start alike seldom do.
        self._copied = _MOST_COPIED * counts.min(0) / np.maximum(counts.max(0), 1)
        self._copy_lifts = self._copied * counts.sum(1, keepdims=True) / np.maximum(counts, 1)
        self._table: _Table | None = None

    def learn(self, links: Sequence[Link]) -> None:
        stems = max(len(side.stems.ids) for side in self._sides)
        self._table = _Table(self._sides, links[:: 1 + stems // _MOST_LEARNED_STEMS])

    def __call__(self, sources: range, targets: range, shapes: Sequence[Shape]) -> np.ndarray:
        lines = reach(sources), reach(targets)
        stems = [self._sides[side].stems[lines[side]] for side in (0, 1)]
        translated = self._table and self._table.look_up(stems, lines)
        sizes, odds = np.array(shapes).T, []
        for side, other in (0, 1), (1, 0):
            lifts, rest = self._copies(side, stems[side], stems[other]), 1 - self._copied[stems[side].ids]
            if translated:
                more, shares = translated[side]
                lifts, rest = lifts + rest * more, rest * (1 - shares)
            odds.append(_log_odds(stems[side], stems[other], lifts, rest, sizes[side], sizes[other]))
        return (odds[0] + odds[1].swapaxes(1, 2)) / 2

    def _copies(self, side: int, own: Stems, other: Stems) -> np.ndarray:
        """[the other's sentences, own stems]: the summed lifts from stems of the same spelling."""
        ids, kinds = np.unique(own.ids, return_inverse=True)
        shared = np.isin(other.ids, ids)
        twins = np.zeros((len(other), len(ids)), np.float32)
        np.add.at(twins, (other.rows[shared], np.searchsorted(ids, other.ids[shared])), 1)
        return (twins * self._copy_lifts[side, ids]).take(kinds, axis=1)


class _Table:
    """A lexicon, and how far to trust it. That is measured on the links, and is little for a short text."""

    def __init__(self, sides: Sequence[Side], links: Sequence[Link]) -> None:
        self._owners = [np.full(len(side.texts), -1) for side in sides]
        for owner, link in enumerate(links):
            self._owners[0][link.source] = self._owners[1][link.target] = owner
        sources, targets = (
            Stems.of([" ".join(sides[side].texts[line] for line in link.sides[side]) for link in links])
            for side in (0, 1)
        )
        self._lexicon = Lexicon.learn(sources, targets)
        right, wrong = (self._lifts(sources, targets, np.roll(np.arange(len(links)), step)) for step in (0, 2))
        self._trust = [_fitted(*right[side], *wrong[side]) for side in (0, 1)]

    def look_up(self, stems: Sequence[Stems], lines: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each side the lifts [the other's sentences, own stems], and the share of each stem that they explain."""
        owners = [stems[side].spread(self._owners[side][lines[side]]) for side in (0, 1)]
        sources, targets = stems
        lifts = [np.zeros((len(stems[1 - side]), len(stems[side].ids)), np.float32) for side in (0, 1)]
        step = 1 + _STEM_PAIRS_AT_ONCE // (1 + len(sources.ids))
        for first in range(0, len(targets.ids), step):
            block = slice(first, first + step)
            found = self._lexicon.translations(sources.ids, targets.ids[block], owners[0], owners[1][block])
            left, right = found.sources, first + found.targets
            np.add.at(lifts[0], (targets.rows[right], left), found.backward.astype(np.float32))
            np.add.at(lifts[1], (sources.rows[left], right), found.forward.astype(np.float32))
        trust = [self._trust[side][:, self._familiarities(side, stems[side].ids, owners[side] >= 0)] for side in (0, 1)]
        return [(own * gains, shares) for own, (shares, gains) in zip(lifts, trust, strict=True)]

    def _lifts(self, sources: Stems, targets: Stems, partners: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each side, its stems' familiarities and their lifts when each source stands beside that partner."""
        stems = sources, targets[partners]
        found = self._lexicon.translations_in_pairs(*stems, sources.rows, stems[1].spread(partners))
        results = []
        for side, values in enumerate((found.backward, found.forward)):
            own, other = stems[side], stems[1 - side]
            lifts = np.bincount(found[side], values, len(own.ids)) / own.spread(other.lengths + _NULL_STEMS)
            results.append((self._familiarities(side, own.ids, True), lifts))
        return results

    def _familiarities(self, side: int, ids: np.ndarray, are_learned: np.ndarray | bool) -> np.ndarray:
        elsewhere = np.maximum(self._lexicon.occurrences[side][ids] - are_learned, 0)
        return np.minimum(np.log2(elsewhere + 1).astype(np.intp), _FAMILIARITIES - 1)


def _fitted(classes: np.ndarray, lifts: np.ndarray, wrong_classes: np.ndarray, wrong_lifts: np.ndarray) -> np.ndarray:
    """For each class, the share of its stems that the lexicon explains, and a gain that gives chance no advantage."""
    sizes = np.bincount(classes, minlength=_FAMILIARITIES) + _GUESS_WEIGHT
    chance = (np.bincount(wrong_classes, wrong_lifts, _FAMILIARITIES) + _GUESS_WEIGHT / 2) / sizes
    shares = np.full(_FAMILIARITIES, 0.3)
    for _ in range(10):
        explained = (shares / chance)[classes] * lifts
        shares = np.bincount(classes, explained / (explained + 1 - shares[classes]), _FAMILIARITIES) / sizes
    return np.array([shares, shares / chance], np.float32)


def _log_odds(
    own: Stems, other: Stems, lifts: np.ndarray, rest: np.ndarray, own_sizes: np.ndarray, other_sizes: np.ndarray
) -> np.ndarray:
    """[shapes, own lines, other lines]: of one side's stems, given the other side."""
    sizes = range(1, other_sizes.max() + 1)
    lengths = span_sums(other.lengths.astype(np.float32), sizes) + _NULL_STEMS
    odds = np.log(rest + span_sums(lifts, sizes) / lengths[:, :, None])
    by_sentence, filled = np.zeros((*lengths.shape, len(own)), np.float32), own.lengths > 0
    by_sentence[:, :, filled] = np.add.reduceat(odds, own.starts[:-1][filled], axis=2)
    shapes = zip(own_sizes, other_sizes, strict=True)
    return np.concatenate([span_sums(by_sentence[theirs - 1].T, [size]) for size, theirs in shapes])
