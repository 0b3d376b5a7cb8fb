"""Runs every measure that the data and the models allow, and writes the evaluation's folder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlpt.data.labelled.examples import Labelled, Tagged
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.labelled_sets import LabelledSet
from mlpt.evaluation.report.page import write_report
from mlpt.evaluation.results import MEASURES
from mlpt.evaluation.subject import Subject
from mlpt.evaluation.tasks.labelling import Task, check_task, measure_labelling
from mlpt.evaluation.tasks.language_probe import measure_probe
from mlpt.evaluation.tasks.masked_loss import measure_masked_loss
from mlpt.evaluation.tasks.retrieval import measure_retrieval
from mlpt.evaluation.tasks.translation import TranslationMeasure
from mlpt.evaluation.text_sets import ALL_DIRECTIONS_UP_TO, TextSet
from mlpt.support.errors import UserError


@dataclass(frozen=True)
class Suite:
    texts: list[TextSet] = field(default_factory=list)
    tatoeba: list[TextSet] = field(default_factory=list)  # a test of retrieval, and not translated
    classification: list[LabelledSet[Labelled]] = field(default_factory=list)
    tagging: list[LabelledSet[Tagged]] = field(default_factory=list)

    def parallel(self) -> list[TextSet]:
        return [text_set for text_set in (*self.texts, *self.tatoeba) if text_set.is_parallel]

    def tasks(self) -> list[Task]:
        return [*self.classification, *self.tagging]

    def languages(self) -> set[str]:
        unlabelled = {language for text_set in (*self.texts, *self.tatoeba) for language in text_set.texts}
        return unlabelled | {language for task in self.tasks() for language in (task.trained_on, *task.tests)}

    def samples(self) -> list[TextSet]:
        """The text for the probe and the MLM loss."""
        merged = {language: texts for pair in self.tatoeba for language, texts in pair.texts.items()}
        tatoeba = [TextSet(self.tatoeba[0].name, merged, is_parallel=len(self.tatoeba) == 1)] if merged else []
        return [text_set.sample() for text_set in (*self.texts, *tatoeba)]


def measure_all(subjects: Sequence[Subject], parents: Sequence[Subject], suite: Suite, findings: Findings) -> None:
    """`parents` are those that are not among the subjects. Their scores only stand beside their children's."""
    suite, results = _with_distinct_names(suite), findings.results
    for task in suite.tasks():
        check_task(task, findings)
    _check_directions(suite, findings)
    translates = "translation" in findings.settings.measures and any(own.is_parallel for own in suite.texts)
    translation, everyone = TranslationMeasure(suite.texts) if translates else None, [*subjects, *parents]

    def measure(subject: Subject, findings: Findings) -> None:
        others = tuple(other.trained_on for other in everyone if other is not subject)
        subject, measures = replace(subject, others_trained_on=others), findings.settings.measures
        if translation:
            translation.measure(subject, findings)
        for text_set in suite.parallel() if "retrieval" in measures else ():
            measure_retrieval(subject, text_set, findings)
        for task in suite.tasks():
            measure_labelling(subject, task, findings)
        for sample in suite.samples():
            if "probe" in measures:
                measure_probe(subject, sample, findings)
            if "mlm" in measures:
                measure_masked_loss(subject, sample, findings)

    for subject in subjects:
        measure(subject, findings)
    if not any(getattr(results, measure) for measure in MEASURES) and not any(row.left_out for row in results.overlap):
        error = UserError("These models and this data allow none of the measures. See the notes above, and --only.")
        error.add_note("\n".join(results.notes))  # for a caller who has not been shown them
        raise error
    for parent in parents:
        measure(parent, findings.aside())
    findings.compare()


def write(findings: Findings, folder: Path) -> None:
    write_report(findings.results, folder)
    for name, lines in findings.outputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _check_directions(suite: Suite, findings: Findings) -> None:
    settings = findings.settings
    offered = {pair for text_set in suite.parallel() for pair in text_set.directions(settings)}
    if missing := [pair for pair in settings.directions if pair not in offered]:
        raise UserError(f"No parallel set has both {' and '.join(missing[0])}. Add one, or change --directions.")
    for text_set in suite.parallel():
        if len(text_set.texts) > ALL_DIRECTIONS_UP_TO and not settings.directions:
            findings.note(
                f"{text_set.name} has {len(text_set.texts)} languages, so only directions into and out of one are "
                "measured. Name others with --directions."
            )


def _with_distinct_names(suite: Suite) -> Suite:
    seen = Counter(text_set.name for text_set in suite.tatoeba[:1])

    def renamed[Named: (TextSet, LabelledSet[Labelled], LabelledSet[Tagged])](sets: Iterable[Named]) -> list[Named]:
        distinct = []
        for one in sets:
            seen[one.name] += 1
            distinct.append(replace(one, name=f"{one.name} ({seen[one.name]})") if seen[one.name] > 1 else one)
        return distinct

    return Suite(renamed(suite.texts), suite.tatoeba, renamed(suite.classification), renamed(suite.tagging))
