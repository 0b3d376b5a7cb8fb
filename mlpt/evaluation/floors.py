"""Sets scores beside their floor, which is what needs no model, and says whether a model has risen above it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import get_args

import numpy as np

from mlpt.data.labelled.tags import entities
from mlpt.evaluation.metrics.bootstrap import Estimate, Tally
from mlpt.evaluation.metrics.classification import Sentences
from mlpt.evaluation.metrics.translation import tallies
from mlpt.evaluation.results import SIGNIFICANT, Verdict

Estimates = Mapping[str, Estimate]
FEWEST_SENTENCES = 20  # with fewer, resampling understates the uncertainty too much for a verdict
# A model is barely better until it has come this share of the way from the floor to 100. Even a right translation
# differs from its reference, so a translator is asked for less.
_BARELY_TRANSLATING, _BARELY = 0.05, 0.15
UNRELIABLE: set[Verdict] = {"worse", "no better", "barely better"}
WEAK_BLEU, WEAK = 20, 50  # below these a model is weak, however far it is above a low floor
_NEGLIGIBLE = 0.01  # a share of the same way, which is no lead however certain it is
_TRANSLATION_METRICS = "bleu", "chrf_pp"  # chrF alone would reward any text in the right language


@dataclass(frozen=True)
class Standing:
    """A model's scores and the floor's, on the same sentences."""

    sentences: int
    estimates: Estimates
    floors: Estimates
    floor: str  # what gets them, in words that can follow "better than"
    deciding: tuple[str, ...]  # the worst of these scores gives the verdict
    barely: float = _BARELY

    @property
    def verdict(self) -> Verdict:
        if self.sentences < FEWEST_SENTENCES:
            return "too few sentences"
        return min(map(self._verdict, self.deciding), key=get_args(Verdict).index)

    @property
    def is_weak(self) -> bool:
        return self.estimates[self.deciding[0]].value < (WEAK_BLEU if self.deciding[0] == "bleu" else WEAK)

    def _verdict(self, metric: str) -> Verdict:
        own, floor = self.estimates[metric], self.floors[metric]
        lead, room = own.value - floor.value, 100 - floor.value
        if own.p_value(floor) >= SIGNIFICANT or abs(lead) < _NEGLIGIBLE * room:
            return "no better"
        return "worse" if lead < 0 else "barely better" if lead < self.barely * room else "clearly better"


def compared(verdict: Verdict, floor: str) -> str:
    """To follow "The model"."""
    if verdict == "too few sentences":
        return f"was tested on too few sentences to tell whether it is better than {floor}"
    return f"is {verdict} than {floor}"


def estimated(found: Mapping[str, Tally]) -> dict[str, Estimate]:
    return {name: tally.estimate() for name, tally in found.items()}


def against_copying(sentences: int, estimates: Estimates, copied: Estimates) -> Standing:
    floor = "copying the text without translating it"
    return Standing(sentences, estimates, copied, floor, _TRANSLATION_METRICS, _BARELY_TRANSLATING)


def against_chance(sentences: int, estimates: Estimates, choices: int) -> Standing:
    """The first of the estimates decides."""
    floors = {name: exactly(100 / choices, own) for name, own in estimates.items()}
    return Standing(sentences, estimates, floors, "guessing at random", (next(iter(estimates)),))


def translation_standing(
    sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str], language: str
) -> Standing:
    """With only the scores that decide."""
    found = (tallies(output, references, language) for output in (hypotheses, sources))
    own, copied = ({name: each[name].estimate() for name in _TRANSLATION_METRICS} for each in found)
    return against_copying(len(sources), own, copied)


def label_standing(runs: Sequence[Sentences], gold: Sentences, by_entity: bool) -> Standing:
    """The mean over `runs` of predictions, against always giving the label that is most frequent in `gold`."""
    ((commonest, _),) = Counter(chain.from_iterable(gold)).most_common(1)
    found = [estimated(label_tallies(predicted, gold, by_entity)) for predicted in runs]
    means = {name: _mean([each[name] for each in found]) for name in found[0]}
    floors = estimated(label_tallies([[commonest] * len(labels) for labels in gold], gold, by_entity))
    floor = "marking no word at all" if by_entity and commonest == "O" else f"always answering “{commonest}”"
    return Standing(len(gold), means, floors, floor, ("entity_f1" if by_entity else "accuracy",))


def label_tallies(predicted: Sentences, gold: Sentences, by_entity: bool) -> dict[str, Tally]:
    """The first is the score that counts."""
    pairs = list(zip(predicted, gold, strict=True))
    right = [(sum(map(str.__eq__, ours, theirs)), len(theirs)) for ours, theirs in pairs]
    found = {"accuracy": ratio_of(right)}
    if not by_entity:
        return found
    spans = ((entities(ours), entities(theirs)) for ours, theirs in pairs)
    hits, marked, wanted = np.array([(len(ours & theirs), len(ours), len(theirs)) for ours, theirs in spans]).T
    parts = {"entity_f1": (2 * hits, marked + wanted), "precision": (hits, marked), "recall": (hits, wanted)}
    return {name: ratio_of(np.column_stack(both)) for name, both in parts.items()} | found


def ratio_of(counts: np.ndarray | Sequence[tuple[int, int]], scale: float = 100) -> Tally:
    """The sum of the first column over that of the second."""
    return Tally(np.asarray(counts), lambda sums: scale * sums[0] / max(1, sums[1]))


def exactly(value: float, like: Estimate) -> Estimate:
    """A floor that does not depend on the sentences."""
    return Estimate(value, np.full_like(like.resampled, value))


def _mean(estimates: Sequence[Estimate]) -> Estimate:
    values, resampled = zip(*((each.value, each.resampled) for each in estimates), strict=True)
    return Estimate(float(np.mean(values)), np.mean(resampled, 0))
