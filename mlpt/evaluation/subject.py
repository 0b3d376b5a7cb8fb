"""A model under evaluation, and what is known of its training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from mlpt.data.labelled.examples import Labelled, Tagged
from mlpt.data.labelled.spellings import class_key
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.results import Curves, Kind
from mlpt.inference.encoder import Encoder
from mlpt.interop.exported import ExportedTranslator
from mlpt.model.stored import Model
from mlpt.model.trained_on import TrainedOn


@dataclass(frozen=True)
class History:
    directions: frozenset[tuple[str, str]] = frozenset()  # that it learned from parallel text
    is_complete: bool = False  # so any other direction is zero-shot
    curves: Curves = field(default_factory=dict)

    def kind(self, source: str, target: str) -> Kind:
        if (source, target) in self.directions:
            return "supervised"
        return "zero-shot" if self.is_complete else "direct"


@dataclass(frozen=True)
class Subject:
    name: str
    encoder: Encoder | None  # CTranslate2 gives no states
    layer: int
    history: History = field(default_factory=History)
    translator: Model | ExportedTranslator | None = None
    labeller: Model | None = None  # if it has a head of its own
    trained_on: TrainedOn = field(default_factory=TrainedOn)
    others_trained_on: tuple[TrainedOn, ...] = ()  # the other models of the evaluation

    def having_learned(self, directions: Sequence[tuple[str, str]]) -> Self:
        """The user's word completes a history that is not complete."""
        if not directions or self.history.is_complete:
            return self
        return replace(self, history=History(self.history.directions | {*directions}, True, self.history.curves))

    def has_head_for(self, examples: Sequence[Labelled | Tagged]) -> bool:
        """Whether its head takes such examples, and knows some of their labels."""
        if self.labeller is None:
            return False
        config, first = self.labeller.transformer.config, examples[0]
        unit = "words" if isinstance(first, Tagged) else "pairs" if len(first.texts) > 1 else "sentences"
        asked = {class_key(label) for example in examples for label in example.labels if label != "O"}
        return config.label_unit == unit and not asked.isdisjoint(map(class_key, config.labels))

    def has_learned(self, examples: Sequence[Labelled | Tagged]) -> bool:
        """Whether it was trained on most of them."""
        return 2 * int(self.trained_on.has([" ".join(example.texts) for example in examples]).sum()) > len(examples)

    def reading(self, language: str) -> Encoder:
        """For one of the `readable` languages."""
        assert self.encoder is not None
        return self.encoder.reading(language)

    def readable(self, languages: Iterable[str], findings: Findings) -> list[str]:
        """Those that its encoder can be given. The others get a note."""
        if self.encoder is None:
            findings.note(f"{self.name} is an export for CTranslate2, so only its translations can be measured.")
            return []
        able = {language: self.encoder.reads(language) for language in languages}
        if lacking := [language for language in able if not able[language]]:
            findings.note(f"{self.name} has no tag for {listed(lacking)}, so its encoder is not measured on that text.")
        return [language for language in able if able[language]]


def listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
