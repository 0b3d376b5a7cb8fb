"""Which pairs of two columns are wrong, by their words, their lengths, and how much of the corpus is wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlpt.data.parallel.evidence import Witness
from mlpt.data.parallel.lexicon import target_window
from mlpt.data.parallel.screen import rough_log_odds
from mlpt.data.parallel.stems import Stems

FEWEST_PAIRS = 300
_FEWEST_STEMS = 4  # on each side. Fewer make an entry in a word list, on which the rest of a corpus has no bearing.
_MOST_STEMS = 1000  # more make a document
_MOST_LINKS, _MOST_SURVEYED = 3_000_000, 4000
_RUN = 64  # neighbours are learned together or not at all, so that a sample is like the rest
_SURE, _LEAST_SURE_SHARE = 2.0, 0.3  # log odds, and the share of the pairs that must reach them
# Where few pairs are wrong, dropping more of them costs few right ones, so the bar is raised by these log odds.
_DOUBT, _DOUBTED_SHARES = 0.8, [0.05, 0.2]
_LEAST_SHARE = 0.002
_PLAIN = 2.5  # rough log odds, which about one wrong pair in 200 reaches
_FREE_SHARE = 0.02  # of right pairs, such as idioms, that look just like wrong ones
# A short pair of new words looks wrong too. There are about so many of those for each short pair that is undecided.
_SHORT, _PER_UNDECIDED = 10, 0.8
_LENGTH_SLACK, _USUAL_SPREAD = 10, 0.12


@dataclass(frozen=True)
class Sides:
    """Two columns. A pair is a row of the sources and another of the targets."""

    sources: Stems
    targets: Stems

    def __len__(self) -> int:
        return len(self.sources)

    def are_telling(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A copy is neither right nor wrong by its words, and has a rule of its own."""
        lengths = self.sources.lengths[rows], self.targets.lengths[others]
        are_sentences = (np.minimum(*lengths) >= _FEWEST_STEMS) & (np.maximum(*lengths) <= _MOST_STEMS)
        return are_sentences & (self.sources.hashes[rows] != self.targets.hashes[others])

    def distinct(self, partners: np.ndarray) -> np.ndarray:
        """The rows that can teach, each sentence once, since a repeated pair would vouch for itself."""
        rows = np.flatnonzero(self.are_telling(np.arange(len(self)), partners))
        for hashes in self.sources.hashes, self.targets.hashes[partners]:
            rows = np.sort(rows[np.unique(hashes[rows], return_index=True)[1]])
        return rows

    def log_ratios(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return _log_sizes(self.targets.sizes[others]) - _log_sizes(self.sources.sizes[rows])


@dataclass(frozen=True)
class Lengths:
    """The log of the ratio of two sentences' lengths: its centre, and its spread for translations and by chance."""

    centre: float
    spread: float
    chance_spread: float

    @classmethod
    def guess(cls, sides: Sides) -> Self:
        """Without relying on any pair."""
        source, target = (_log_sizes(stems.sizes[stems.sizes > 0]) for stems in (sides.sources, sides.targets))
        by_chance = np.hypot(source.std(), target.std())
        return cls(target.mean() - source.mean(), _USUAL_SPREAD, max(_USUAL_SPREAD, by_chance))

    def fitted(self, log_ratios: np.ndarray) -> "Lengths":
        centre = log_ratios.mean()
        spread = max(_USUAL_SPREAD / 2, 1.1 * abs(log_ratios - centre).mean())
        return Lengths(centre, spread, max(spread, self.chance_spread))

    def log_odds(self, log_ratios: np.ndarray) -> np.ndarray:
        """Both follow Student's t with 5 degrees of freedom, since some translations are free."""
        squares = np.square(log_ratios - self.centre) / 5
        odds = (1 + squares / self.chance_spread**2) / (1 + squares / self.spread**2)
        return 3 * np.log(odds) + np.log(self.chance_spread / self.spread)


@dataclass(frozen=True)
class Odds:
    witness: Witness
    lengths: Lengths
    wrong_share: float

    @classmethod
    def learn(cls, sides: Sides, partners: np.ndarray) -> Self | None:
        """From each source with the target in its partner's row. None if too few of them look like translations."""
        rows = sides.distinct(partners)
        if len(rows) < FEWEST_PAIRS:
            return None
        witness = learn_words(sides, rows, partners[rows])
        rows = rows[_thinned(np.ones(len(rows)), _MOST_SURVEYED)]
        odds = witness.log_odds(sides.sources, sides.targets, rows, partners[rows])
        if np.mean(odds > _SURE) < _LEAST_SURE_SHARE:
            return None
        right = rows[odds > 0]
        lengths = Lengths.guess(sides).fitted(sides.log_ratios(right, partners[right]))
        are_short = np.minimum(sides.sources.lengths[rows], sides.targets.lengths[partners[rows]]) < _SHORT
        return cls(witness, lengths, _wrong_share(odds, are_short))

    def of_words(self, sides: Sides, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The log odds of a translation against chance."""
        odds, telling = np.zeros(len(rows)), sides.are_telling(rows, others)
        odds[telling] = self.witness.log_odds(sides.sources, sides.targets, rows[telling], others[telling])
        return odds

    def of_rows(self, sides: Sides) -> np.ndarray:
        """The same for the pairs as they stand, but rough where they are plainly right, as most are."""
        odds = rough_log_odds(self.witness.lexicon, sides.sources, sides.targets)
        owners = np.maximum(self.witness.source.owners(sides.sources), self.witness.target.owners(sides.targets))
        rows = np.flatnonzero((owners >= 0) | (odds < _PLAIN))
        odds[rows] = self.of_words(sides, rows, rows)
        return odds

    def are_wrong(self, sides: Sides, partners: np.ndarray, of_words: np.ndarray) -> np.ndarray:
        """The cleaner the corpus, the more it takes."""
        rows = np.arange(len(sides))
        # Lengths that fit prove nothing, since an aligner chooses a wrong partner by its length.
        odds = of_words + np.clip(self.lengths.log_odds(sides.log_ratios(rows, partners)), -1, 0)
        bar = _logit(self.wrong_share) + np.interp(self.wrong_share, _DOUBTED_SHARES, [_DOUBT, 0])
        return sides.are_telling(rows, partners) & (odds < bar)


def learn_words(sides: Sides, rows: np.ndarray, others: np.ndarray) -> Witness:
    """From as many of these pairs as a fixed amount of work allows."""
    widths = np.minimum(sides.targets.lengths[others], target_window(sides.sources, sides.targets))
    taught = _thinned(sides.sources.lengths[rows] * widths, _MOST_LINKS)
    return Witness.learn(sides.sources[rows[taught]], sides.targets[others[taught]])


def _thinned(costs: np.ndarray, budget: int) -> np.ndarray:
    """The places of runs from all over the list, as many as the budget allows."""
    turns = np.random.default_rng(0).permutation(len(costs) // _RUN + 1).repeat(_RUN)[: len(costs)]
    order = np.argsort(turns, kind="stable")
    return np.sort(order[costs[order].cumsum() <= budget])


def _wrong_share(log_odds: np.ndarray, are_short: np.ndarray) -> float:
    """The share that explains these odds best, less the right pairs that it takes in."""
    share = 0.1
    for _ in range(30):
        share = np.clip(np.mean(1 - np.tanh((log_odds - _logit(share)) / 2)) / 2, _LEAST_SHARE, 1 - _LEAST_SHARE)
    undecided = np.mean(are_short & (log_odds > -_SURE / 2) & (log_odds < _SURE))
    return max(share - max(_FREE_SHARE, _PER_UNDECIDED * undecided), _LEAST_SHARE)


def _logit(share: float) -> float:
    return np.log(share / (1 - share))


def _log_sizes(sizes: np.ndarray) -> np.ndarray:
    return np.log(sizes.astype(np.float32) + _LENGTH_SLACK)
