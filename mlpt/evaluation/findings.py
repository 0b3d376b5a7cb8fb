"""The results while they are gathered. Scores with one key are of the same sentences, and so can be compared."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from mlpt.evaluation.floors import Estimates, Standing
from mlpt.evaluation.metrics.bootstrap import Estimate
from mlpt.evaluation.results import Baseline, Results, Score, Settings
from mlpt.support.console import say

Columns = Mapping[str, Sequence[str]]  # the texts of some examples, by label
_EXAMPLE_GROUPS = 12  # of one measure


class Findings:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.results = settings, Results(settings=settings)
        self.outputs: dict[str, Sequence[str]] = {}  # the lines of files to write beside the results
        self._scores: dict[tuple[Hashable, str], dict[str, tuple[Score, Estimate]]] = defaultdict(dict)
        self._probed: set[tuple[Hashable, str]] = set()  # keys and models
        self._wanted: set[Hashable] | None = None

    def aside(self) -> "Findings":
        """For parents that were not named. They get no rows or notes, and only what `compare` can use is wanted."""
        other = Findings(self.settings)
        other._scores, other._probed, other._wanted = self._scores, self._probed, {key for key, _ in self._scores}
        return other

    def wants(self, key: Hashable) -> bool:
        return self._wanted is None or key in self._wanted

    def scored(
        self, key: Hashable, model: str, standing: Standing, direct: Estimates | None = None, by_probe: bool = False
    ) -> dict[str, Any]:
        """The fields of a `Scored`, but for its examples."""
        scores = {}
        if by_probe:
            self._probed.add((key, model))
        for name, own in standing.estimates.items():
            low, high = own.interval
            floor = _baseline(own, standing.floors[name])
            p_direct = own.p_value(direct[name]) if direct else None
            scores[name] = Score(value=own.value, low=low, high=high, floor=floor, p_direct=p_direct)
            self._scores[key, name][model] = scores[name], own
        return {"sentences": standing.sentences, "scores": scores, "floor": standing.floor, "verdict": standing.verdict}

    def compare(self) -> None:
        """Set each score beside the parent's, and test it against that of the first model that has one."""
        parents = {facts.name: facts.parent for facts in self.results.models}
        for (key, _), by_model in self._scores.items():
            (_, first), *_ = by_model.values()
            for model, (score, own) in by_model.items():
                score.p_first = None if own is first else own.p_value(first)
                if (parent := parents.get(model)) and parent in by_model:
                    score.parent = _baseline(own, by_model[parent][1], (key, parent) in self._probed)

    def show(self, measure: str, title: str, columns: Columns) -> None:
        """Add texts to the examples of this title: the first three, so that none is picked for being right."""
        groups = self.results.examples.setdefault(measure, {})
        if title in groups or len(groups) < _EXAMPLE_GROUPS:
            rows = list(zip(*(texts[:3] for texts in columns.values()), strict=True))
            for example, row in zip(groups.setdefault(title, [{} for _ in rows]), rows, strict=True):
                example.update(zip(columns, row, strict=True))

    def note(self, message: str) -> None:
        if self._wanted is None and message not in self.results.notes:
            self.results.notes.append(message)
            say(f"Note: {message}")


def typical(columns: Columns, good: Sequence[int], bad: Sequence[int]) -> dict[str, dict[str, str]]:
    """Of each group of lines, the one whose first text has the middle length."""
    first = next(iter(columns.values()))
    groups = {"good": good, "bad": bad}
    lines = {kind: sorted(own, key=lambda at: len(first[at]))[len(own) // 2] for kind, own in groups.items() if own}
    return {kind: {label: texts[line] for label, texts in columns.items()} for kind, line in lines.items()}


def upper_and_lower(qualities: Sequence[float]) -> tuple[list[int], list[int]]:
    """The lines between the 75th and the 90th percentile, and between the 10th and the 25th: no lucky extremes."""
    rising, count = np.argsort(qualities, kind="stable").tolist(), len(qualities)
    band = slice(count // 10, max(count // 4, count // 10 + 1))
    return rising[::-1][band], rising[band] if count > 1 else []


def _baseline(own: Estimate, other: Estimate, by_probe: bool = False) -> Baseline:
    return Baseline(value=other.value, p=own.p_value(other), by_probe=by_probe)
