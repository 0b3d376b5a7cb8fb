"""Finds the test sentences that a model was trained on, so that its scores can leave them out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mlpt.evaluation.findings import Findings
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.evaluation.results import Overlap
from mlpt.evaluation.subject import Subject


@dataclass(frozen=True)
class Part:
    """One direction or language of a test set."""

    measure: str
    set: str
    texts: Mapping[str, Sequence[str]]  # by language, line by line

    @property
    def name(self) -> str:
        return "-".join(self.texts)

    @property
    def key(self) -> tuple[str, ...]:
        return self.measure, self.set, *self.texts


def unseen_lines(
    subject: Subject,
    part: Part,
    findings: Findings,
    on_all_lines: Callable[[], Mapping[str, Tally]] = dict,
    in_training_file: np.ndarray | bool = False,
    learned_that_file: bool = False,
) -> list[int]:
    """The lines to score: those of which no model in the evaluation was trained on either side. It notes the overlap.

    A model that was trained on every line gets none, and takes none from the others. A labelled set's own
    training file counts too, since probes learn from it.
    """
    own, *others = (
        np.any([record.has(texts) for texts in part.texts.values()], 0)
        for record in (subject.trained_on, *subject.others_trained_on)
    )
    own = own | (in_training_file & learned_that_file)
    seen = np.any([own | in_training_file, *(each for each in others if not each.all())], 0)
    doubts = subject.trained_on.doubts(part.texts)
    row = Overlap(
        model=subject.name,
        set=part.set,
        measure=part.measure,
        part=part.name,
        sentences=len(seen),
        trained_on=int(own.sum()) if own.any() or len(subject.trained_on) or not doubts else None,
        left_out=int(seen.sum()),
        doubts=doubts,
        scores_with_them={name: tally.value for name, tally in on_all_lines().items()} if seen.any() else {},
    )
    findings.results.overlap.append(row)
    return np.flatnonzero(~seen).tolist()


def picked[Item](items: Sequence[Item], lines: Sequence[int]) -> list[Item]:
    return [items[line] for line in lines]
