"""The odds that two sentences are translations, from their words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlpt.data.parallel.lexicon import WINDOW, Lexicon, find, nearness
from mlpt.data.parallel.stems import STEM_COUNT, Stems, batches, runs

# Of the terms in `Side.terms`, then of a constant. `tools/bench/wrong_pairs.py --fit` gives them.
WEIGHTS = np.array([3.91, -7.94, 9.37, 0.11, -1.06, 0.08, -2.94])
_EVEN_LIFT = 4  # a stem that the other side makes so many times as likely counts as half found
_DEPENDENCE = 0.7  # a sentence's stems are not independent witnesses, so sums are divided by this power of their number
_STEMS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Side:
    """What the stems of one language did in the learned pairs."""

    hashes: np.ndarray  # of the sentences, ascending
    pairs: np.ndarray  # in which each of those stands
    starts: np.ndarray  # of each pair in `own_found`
    own_found: np.ndarray  # for each stem of each pair, how far its translation was found
    found: np.ndarray  # [STEM_COUNT], the sums of that

    @classmethod
    def of(cls, stems: Stems, found: np.ndarray) -> Self:
        order = np.argsort(stems.hashes, kind="stable")
        sums = np.bincount(stems.ids, found, STEM_COUNT).astype(np.float32)
        return cls(stems.hashes[order], order, stems.starts, found, sums)

    def owners(self, stems: Stems) -> np.ndarray:
        """The learned pair that holds each sentence, or -1."""
        places = find(self.hashes, stems.hashes)
        return np.where(places >= 0, self.pairs[places], -1)

    def terms(
        self, stems: Stems, owners: np.ndarray, lifts: np.ndarray, occurrences: np.ndarray, total: float
    ) -> np.ndarray:
        """[sentences, terms]. A missing translation says much if it is usually found, and little for a new stem."""
        owned = owners >= 0
        is_owned = stems.spread(owned)
        elsewhere, seen = self.found.take(stems.ids), np.maximum(occurrences.take(stems.ids) + ~is_owned, 1)
        elsewhere[is_owned] -= self.own_found.take(runs(self.starts[owners[owned]], stems.lengths[owned]))
        usual, found, rarity = (elsewhere + 0.2) / (seen + 1), _found(lifts), np.log(total / seen)
        sums = [*map(stems.sums, (np.log(1 + lifts), usual, found * usual, rarity, found * rarity)), stems.lengths]
        return np.stack(sums, axis=1) / (stems.lengths[:, None] + 1) ** _DEPENDENCE


@dataclass(frozen=True)
class Witness:
    lexicon: Lexicon
    source: Side
    target: Side

    @classmethod
    def learn(cls, sources: Stems, targets: Stems) -> Self:
        """From pairs among which no sentence repeats."""
        lexicon, owners = Lexicon.learn(sources, targets), np.arange(len(sources))
        lifts = _lifts(lexicon, sources, targets, owners, owners)
        return cls(lexicon, Side.of(sources, _found(lifts[0])), Side.of(targets, _found(lifts[1])))

    def log_odds(self, sources: Stems, targets: Stems, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Of a translation against chance, for each of these sources beside that target."""
        return self.terms(sources, targets, rows, others) @ WEIGHTS[:-1] + WEIGHTS[-1]

    def terms(self, sources: Stems, targets: Stems, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        cuts = batches(sources.lengths[rows] + targets.lengths[others], _STEMS_AT_ONCE)
        return np.concatenate(
            [self._terms(sources[rows[start:stop]], targets[others[start:stop]]) for start, stop in cuts]
        )

    def _terms(self, sources: Stems, targets: Stems) -> np.ndarray:
        owners = self.source.owners(sources), self.target.owners(targets)
        lifts, occurrences, totals = (
            _lifts(self.lexicon, sources, targets, *owners),
            self.lexicon.occurrences,
            self.lexicon.totals,
        )
        of_source = self.source.terms(sources, owners[0], lifts[0], occurrences[0], totals[0])
        return of_source + self.target.terms(targets, owners[1], lifts[1], occurrences[1], totals[1])


def _lifts(
    lexicon: Lexicon, sources: Stems, targets: Stems, source_owners: np.ndarray, target_owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each stem of both sides, how many times as likely the other side makes it."""
    owners = sources.spread(source_owners), targets.spread(target_owners)
    left, right, forward, backward = lexicon.translations_in_pairs(sources, targets, *owners)
    near = nearness(sources.places.take(left), targets.places.take(right))
    return _means(left, backward * near, sources, targets, lexicon.window), _means(
        right, forward * near, targets, sources, WINDOW
    )


def _means(places: np.ndarray, values: np.ndarray, stems: Stems, across: Stems, window: int) -> np.ndarray:
    widths = np.clip(across.lengths, 1, window).astype(np.float32)
    return np.bincount(places, values, len(stems.ids)).astype(np.float32) / stems.spread(widths)


def _found(lifts: np.ndarray) -> np.ndarray:
    return lifts / (lifts + _EVEN_LIFT)
