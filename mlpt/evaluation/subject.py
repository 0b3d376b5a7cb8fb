"""A model under evaluation, and what is known of its training."""

from dataclasses import dataclass, field

from mlpt.evaluation.results import Curves, Kind
from mlpt.inference.encoder import Encoder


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
    encoder: Encoder
    layer: int
    history: History = field(default_factory=History)
