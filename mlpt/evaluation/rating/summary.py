"""The scale on which people rate translations, and what their grades say of each translator."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean
from typing import Self

import numpy as np

from mlpt.evaluation.metrics.bootstrap import Estimate, Tally
from mlpt.support.storage import Record

# Each grade's name, and what it means.
GRADES = {
    1: ("wrong", "The meaning is lost, or it is not in the right language."),
    2: ("poor", "Some of the meaning is there, but a reader would be misled."),
    3: ("fair", "The main meaning is there, but a detail is wrong or missing."),
    4: ("good", "All of the meaning is there, with small faults of wording."),
    5: ("perfect", "All of the meaning is there, and it reads naturally."),
}
USABLE_GRADE = 4
REFERENCE = "a human translator"  # in place of a model's name, for the test set's own translations
FEWEST_RATED = 10  # with fewer, resampling would claim far too much certainty
type Grades = Mapping[str, Sequence[int]]  # for each rated sentence, by its source text, one from each rater


class Rating(Record):
    model: str
    set: str
    source: str
    target: str
    through: str | None  # the pivot
    raters: int
    asked: int  # sentences
    rated: int
    mean: float  # from 1 to 5. Each sentence counts once, however many people rated it.
    low: float  # the ends of the 95% interval
    high: float
    usable: float  # the percentage of good and perfect grades
    counts: dict[str, int]  # by each grade's name, worst first
    p_first: float | None  # of the difference from the first model, on the sentences that were rated for both

    @property
    def route(self) -> str:
        """Such as en-sw, or de-en-sw through a pivot."""
        return "-".join(filter(None, (self.source, self.through, self.target)))

    @classmethod
    def of(cls, grades: Grades, first: Grades | None, **facts: str | int | None) -> Self:
        own = _estimate(grades, list(grades))
        low, high = own.interval if len(grades) >= FEWEST_RATED else (min(GRADES), max(GRADES))
        counts, p_first = Counter(chain.from_iterable(grades.values())), None
        if first and len(shared := [text for text in grades if text in first]) >= FEWEST_RATED:
            p_first = _estimate(grades, shared).p_value(_estimate(first, shared))
        figures = {
            "rated": len(grades),
            "mean": own.value,
            "low": low,
            "high": high,
            "usable": 100 * fmean(fmean(grade >= USABLE_GRADE for grade in each) for each in grades.values()),
            "counts": {name: counts[grade] for grade, (name, _) in GRADES.items()},
            "p_first": p_first,
        }
        return cls.model_validate(facts | figures)


def _estimate(grades: Grades, sentences: list[str]) -> Estimate:
    return Tally.mean_of(np.array([fmean(grades[text]) for text in sentences])).estimate()
