"""A micro-batch: one rank's part of an update, read from the store and laid out for the model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from mlpt.data.batching.copying import with_number
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import PAIRS, Examples, Kind
from mlpt.data.store import Store
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import Sequences, positions_in
from mlpt.text.framing import TARGET_TAG, Frame
from mlpt.text.tokenizer import Tokenizer

_STAND_IN_PIECES = 64  # of the example that a micro-batch reads when it was dealt none of a kind


@dataclass(frozen=True)
class View:
    """A text that the encoder can read. Objectives that need equal views share one pass over it."""

    name: str
    kind: Kind
    settings: Any = None  # whatever `read` depends on; it must be hashable, as an objective's config is
    side: int = 0
    salt: int = 0  # of dropout, in a pass that begins with this view

    def read(self, reader: "BatchReader", examples: Examples) -> tuple[Sequences, Any]:
        """The text, and what to keep as `batch.answers[self]`. Only the examples' keys may decide what is random."""
        return reader.sequences(examples, self.side), None

    def __lt__(self, other: "View") -> bool:
        return self.name < other.name or (self.name == other.name and repr(self) < repr(other))


SOURCE, TARGET = View("source", PAIRS, salt=1), View("target", PAIRS, side=1, salt=2)


class Alone(View):
    def read(self, reader: "BatchReader", examples: Examples) -> tuple[Sequences, None]:
        return reader.alone(examples, self.side), None


def plain_source(vocabulary: Tokenizer) -> View:
    """The source side with no sign of its target, which objectives that compare languages must not see."""
    framing = vocabulary.framing
    return Alone("alone", PAIRS, salt=8) if TARGET_TAG in framing.before_source + framing.after_source else SOURCE


@dataclass(frozen=True)
class Needs:
    """The views to encode, and those of them from which the decoder writes the examples' last side."""

    encoded: frozenset[View] = frozenset()
    decoded: frozenset[View] = frozenset()

    @classmethod
    def of(cls, *encoded: View, decoded: bool = False) -> "Needs":
        return cls(frozenset(encoded), frozenset(encoded if decoded else ()))

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.encoded | other.encoded, self.decoded | other.decoded)

    @property
    def kinds(self) -> set[Kind]:
        return {view.kind for view in self.encoded}


@dataclass(frozen=True)
class Part:
    """The examples of one kind in a micro-batch."""

    examples: Examples
    indexes: np.ndarray  # into the update's examples
    # ZeRO needs the same graph on all ranks, so a rank that was dealt nothing runs a stand-in of weight 0.
    weight: float


@dataclass(frozen=True)
class Forced:
    """Teacher forcing: the decoder reads all but the last token of a framed text, and predicts the text and its end."""

    inputs: Sequences
    targets: np.ndarray
    scored: np.ndarray | None = None  # the inputs that have a target, unless all do


@dataclass
class Batch:
    parts: dict[Kind, Part]
    views: dict[View, Sequences] = field(default_factory=dict)
    answers: dict[View, Any] = field(default_factory=dict)
    forced: dict[View, Forced] = field(default_factory=dict)

    def languages(self, view: View) -> np.ndarray:
        return self.parts[view.kind].examples.languages[:, view.side]


@dataclass(frozen=True)
class BatchReader:
    store: Store
    vocabulary: Tokenizer
    device: torch.device
    max_length: int = ModelConfig().max_length

    def read(self, plan: Plan, dealt: dict[Kind, np.ndarray], needs: Needs) -> Batch:
        batch = Batch({})
        for kind, indexes in dealt.items():
            read = indexes if len(indexes) else plan[kind].tokens.argmin(0, keepdims=True)
            examples = plan[kind][read]
            if not len(indexes) and kind.if_long == "window":  # it has no weight, and a whole passage is much work
                examples = replace(examples, lengths=examples.lengths.clip(max=_STAND_IN_PIECES))
            batch.parts[kind] = Part(examples, read, float(len(indexes) > 0))
        for view in needs.encoded:
            batch.views[view], batch.answers[view] = view.read(self, batch.parts[view.kind].examples)
        for view in needs.decoded:
            batch.forced[view] = self._forced(batch.parts[view.kind].examples)
        return batch

    def pieces(self, examples: Examples, side: int) -> list[np.ndarray]:
        cells = map(self.store.cell, examples.shards.tolist(), examples.cells[:, side].tolist())
        texts = list(map(_window, cells, examples.lengths[:, side].tolist(), examples.keys.tolist()))
        for at in np.flatnonzero(examples.numbers):
            texts[at] = with_number(texts[at], examples.numbers[at], int(examples.keys[at]), self.vocabulary)
        return texts

    def sequences(self, examples: Examples, side: int) -> Sequences:
        """One side, as the encoder reads it."""
        return self.framed(self.pieces(examples, side), examples.languages[:, [side, -1]])

    def alone(self, examples: Examples, side: int) -> Sequences:
        """The same, with no tag but that of its own language."""
        return self.framed(self.pieces(examples, side), examples.languages[:, [side, side]])

    def framed(self, texts: list[np.ndarray], languages: np.ndarray, frame: Frame | None = None) -> Sequences:
        """`languages` has a source and a target for each text. The default frame is that of a source."""
        frame, tags = frame or self.vocabulary.source_frame, self.vocabulary.tag_ids[languages].T
        return Sequences(*frame.around_packed(np.concatenate(texts), np.array([*map(len, texts)]), *tags), self.device)

    def _forced(self, examples: Examples) -> Forced:
        text = self.framed(self.pieces(examples, -1), examples.languages[:, [0, -1]], self.vocabulary.target_frame)
        inputs = replace(text, ids=np.delete(text.ids, text.starts + text.lengths - 1), lengths=text.lengths - 1)
        # A tag after the decoder's start is always given, and nothing in the source could predict it.
        given = len(self.vocabulary.target_frame.before)
        scored = np.flatnonzero(positions_in(inputs.lengths) >= given - 1) if given > 1 else None
        return Forced(inputs.prefetch(), text.ids[positions_in(text.lengths) >= given], scored)


def _window(ids: np.ndarray, length: int, key: int) -> np.ndarray:
    """The key picks one of the fewest windows that cover the text. The last overlaps the one before."""
    if len(ids) <= length:
        return ids
    start = min(key % -(-len(ids) // length) * length, len(ids) - length)
    return ids[start : start + length]
