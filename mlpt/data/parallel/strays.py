"""Text that is not in its column's language.

The two columns of a corpus tell each other apart, whatever their languages. Only a third language needs the identifier.
That takes a language it does not know for a neighbour, so a line must also be unlike the rest of its column.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from mlpt.data.parallel.stems import STEM_COUNT, Stems
from mlpt.text.scripts import identifier, identifier_label, share_in_other_scripts

_STRONGEST_STEM = 3.0  # in log odds
_SURE_LEAN = 9.0  # of a sentence
_FEWEST_PROBES, _COLUMN_PROBES, _PROBES = 10, 40, 300
_CLEAR_LEAD = 0.6  # in the share of a column's lines that fit a language
_RELATIVES = 3  # of the identifier's best guesses
_FEWEST_LETTERS, _MOST_LETTERS, _SURE = 24, 300, 0.9
_NO_LANGUAGE = "zxx"
_STRANGE = 0.75  # of the usual share of familiar stems
_ASKED_AT_ONCE = 32


def column_order(columns: Sequence[Sequence[str]], languages: Sequence[str]) -> list[int]:
    """For each language, the column that holds it. That is its own, unless two are clearly swapped."""
    probes = [_probes(texts, _COLUMN_PROBES) for texts in columns]
    labels = [Counter(identifier().classify(text)[0] for text in texts) for texts in probes]

    def fit(column: int, language: int) -> float:
        if label := identifier_label(languages[language]):
            return labels[column][label] / len(probes[column])
        return 1 - share_in_other_scripts(probes[column], languages[language])

    def is_akin(column: int) -> bool:
        """Whether the column is at least in a near relative of its language."""
        guesses = identifier().rank(" ".join(map(_without_names, probes[column])))[:_RELATIVES]
        return identifier_label(languages[column]) in dict(guesses)

    order = list(range(len(columns)))
    fits = {column: fit(column, column) for column in order if len(probes[column]) >= _FEWEST_PROBES}
    for first, second in combinations(fits, 2):
        if min(fits[first], fits[second]) < 1 - _CLEAR_LEAD and (order[first], order[second]) == (first, second):
            leads = {first: fit(second, first) - fits[first], second: fit(first, second) - fits[second]}
            clear = [column for column, lead in leads.items() if lead > _CLEAR_LEAD]
            # One language alone decides only if it cannot have been mistaken for a relative.
            if len(clear) == 2 or (clear and min(leads.values()) >= 0 and not is_akin(clear[0])):
                order[first], order[second] = second, first
    return order


@dataclass(frozen=True)
class Leanings:
    """Which of two columns each stem belongs to."""

    log_odds: np.ndarray  # [STEM_COUNT], for the second
    usual: np.ndarray  # their mean in a sentence of each column

    @classmethod
    def learn(cls, firsts: Stems, seconds: Stems) -> Self:
        """As most rows have it. Those that are the other way round are turned, so that they do not blur it."""
        turned = np.zeros(len(firsts), bool)
        for _ in range(4):
            places = [
                firsts.ids + STEM_COUNT * firsts.spread(turned),
                seconds.ids + STEM_COUNT * seconds.spread(~turned),
            ]
            counts = np.bincount(np.concatenate(places), minlength=2 * STEM_COUNT).reshape(2, -1).astype(np.float32)
            shares = np.maximum(counts - 1, 0) / np.maximum(counts.sum(1, keepdims=True), 1)  # once may be this line
            floor = 2 / max(2, counts.sum())
            log_odds = np.clip(np.log((shares[1] + floor) / (shares[0] + floor)), -_STRONGEST_STEM, _STRONGEST_STEM)
            first, second = (stems.sums(log_odds.take(stems.ids)) for stems in (firsts, seconds))
            if np.array_equal(turned, turned := first > second):
                break
        return cls(log_odds, counts @ log_odds / np.maximum(counts.sum(1), 1))

    def strays(self, firsts: Stems, seconds: Stems) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which rows are swapped, and which cells of each column are in the other's language."""
        first, second = (stems.sums(self.log_odds.take(stems.ids)) for stems in (firsts, seconds))
        swapped = (first > 0) & (second < 0) & (first - second > _SURE_LEAN)
        return (
            swapped,
            (first > np.maximum(_SURE_LEAN, self.usual[1] * firsts.lengths / 2)),
            (second < np.minimum(-_SURE_LEAN, self.usual[0] * seconds.lengths / 2)),
        )


@dataclass(frozen=True)
class Familiar:
    """A column's own language."""

    labels: np.ndarray  # what the identifier calls it
    stems: np.ndarray  # [STEM_COUNT], true for those seen in a few lines of it
    usual: float  # the share of such stems in another line

    @classmethod
    def learn(cls, texts: Sequence[str], language: str) -> Self:
        probes = _probes(texts, _PROBES)
        stems, labels = Stems.of(probes), np.array([identifier().classify(text)[0] for text in probes], str)

        def stem_counts(*wanted: str) -> np.ndarray:
            return np.bincount(stems.ids[stems.spread(np.isin(labels, wanted))], minlength=STEM_COUNT)

        # An unknown language is spread over several labels, so a stray one may be the commonest. Its words are not.
        commonest = [label for label, _ in Counter(labels).most_common(3)]
        typical = max(
            commonest, key=lambda label: np.count_nonzero(stem_counts(label)[stems.ids]), default=_NO_LANGUAGE
        )
        own = [typical, identifier_label(language) or typical, _NO_LANGUAGE]
        counts = stem_counts(*own)
        return cls(np.array(own), counts > 0, counts[counts > 1].sum() / max(1, counts.sum()))

    def strays(self, texts: Sequence[str], stems: Stems, among: np.ndarray) -> np.ndarray:
        """Which lines are in another language. The identifier is slow, so it is asked about the strangest first."""
        shares = self._shares(stems)
        rows = np.flatnonzero(among & (shares < _STRANGE) & (stems.sizes >= _FEWEST_LETTERS))
        rows = rows[np.argsort((shares[rows] - 1) * np.sqrt(stems.lengths[rows]), kind="stable")]
        strays = np.zeros(len(texts), bool)
        for start in range(0, len(rows), _ASKED_AT_ONCE):
            asked = rows[start : start + _ASKED_AT_ONCE]
            plain = [_without_names(texts[row]) for row in asked]
            strays[asked] = (self._shares(Stems.of(plain)) < _STRANGE) & [*map(self._is_foreign, plain)]
            if not strays[asked].any():
                break
        return strays

    def _shares(self, stems: Stems) -> np.ndarray:
        """Of familiar stems in each sentence, against the usual share."""
        return stems.sums(self.stems.take(stems.ids).astype(np.float32)) / np.maximum(stems.lengths * self.usual, 1)

    def _is_foreign(self, text: str) -> bool:
        label, confidence = identifier().classify(text)
        return confidence > _SURE and label not in self.labels and sum(map(str.isalpha, text)) >= _FEWEST_LETTERS


def _without_names(text: str) -> str:
    return " ".join(word for word in text[:_MOST_LETTERS].split() if word == word.lower())


def _probes(texts: Sequence[str], count: int) -> list[str]:
    """Lines from all over a column that are long enough to show their language."""
    distinct = list(dict.fromkeys(text for text in texts if len(text.encode()) >= _FEWEST_LETTERS))
    picks = np.random.default_rng(0).permutation(len(distinct))[:count]
    return [distinct[pick][:_MOST_LETTERS] for pick in picks]
