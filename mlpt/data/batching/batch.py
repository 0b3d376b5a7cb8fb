"""A micro-batch: one rank's part of an update, read from the store and laid out for the model."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import torch

from mlpt.config import ObjectivesConfig
from mlpt.data.batching.masking import Masked, mask, mask_joined
from mlpt.data.batching.noise import corrupt
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Examples, Kind
from mlpt.data.store import Store
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import Sequences
from mlpt.text.vocabulary import Vocabulary


class View(StrEnum):
    """A text that the encoder can read. Objectives that name the same view share one pass over it."""

    MASKED = "masked"
    SOURCE = "source"
    TARGET = "target"
    PLAIN = "plain"
    NOISED = "noised"
    JOINED = "joined"  # a masked pair as one sequence
    SYNTHETIC = "synthetic"  # the model's own translation of unpaired text, which the reader cannot supply
    LABELLED = "labelled"

    @property
    def kind(self) -> Kind:
        if self in (View.SOURCE, View.TARGET, View.JOINED):
            return Kind.PAIRS
        return {View.SYNTHETIC: Kind.UNPAIRED, View.LABELLED: Kind.LABELLED}.get(self, Kind.MONO)

    @property
    def side(self) -> int:
        return int(self is View.TARGET)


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
    """Teacher forcing: the decoder reads the language's tag and the text, and predicts the text and </s>."""

    inputs: Sequences
    targets: np.ndarray


@dataclass
class Batch:
    parts: dict[Kind, Part]
    views: dict[View, Sequences] = field(default_factory=dict)
    masked: dict[View, Masked] = field(default_factory=dict)
    forced: dict[View, Forced] = field(default_factory=dict)
    labels: np.ndarray | None = None  # of the labelled view, end to end
    starts_word: np.ndarray | None = None  # for each piece of the labelled texts

    def languages(self, view: View) -> np.ndarray:
        return self.parts[view.kind].examples.languages[:, view.side]

    def pretend_back_translation(self) -> None:
        """For a check or an estimate, the text stands in for its translation, which is about as long."""
        if View.SYNTHETIC in self.forced:
            self.views[View.SYNTHETIC] = self.forced[View.SYNTHETIC].inputs


@dataclass(frozen=True)
class BatchReader:
    store: Store
    vocabulary: Vocabulary
    objectives: ObjectivesConfig
    device: torch.device
    max_length: int = ModelConfig().max_length

    def read(self, plan: Plan, dealt: dict[Kind, np.ndarray], needs: Needs) -> Batch:
        batch = Batch({})
        for kind, indexes in dealt.items():
            read = indexes if len(indexes) else plan[kind].tokens.argmin(0, keepdims=True)
            batch.parts[kind] = Part(plan[kind][read], read, float(len(indexes) > 0))
        for view in needs.encoded - {View.SYNTHETIC}:
            batch.views[view] = self._view(batch, view)
        for view in needs.decoded:
            batch.forced[view] = self._forced(batch.parts[view.kind].examples)
        return batch

    def pieces(self, examples: Examples, side: int) -> list[np.ndarray]:
        cells = map(self.store.cell, examples.shards.tolist(), examples.cells[:, side].tolist())
        return list(map(_window, cells, examples.lengths[:, side].tolist(), examples.keys.tolist()))

    def _view(self, batch: Batch, view: View) -> Sequences:
        examples, objectives, vocabulary = batch.parts[view.kind].examples, self.objectives, self.vocabulary
        text = self._sequences(examples, view.side)
        match view:
            case View.MASKED:
                batch.masked[view] = mask(text, examples.keys, objectives.mlm.rate, vocabulary)
            case View.JOINED:
                target = self._sequences(examples, 1)
                batch.masked[view] = mask_joined(text, target, examples.keys, objectives.tlm.rate, vocabulary)
            case View.NOISED:
                return corrupt(text, examples.keys, objectives.denoising, vocabulary)
            case View.LABELLED:
                batch.labels = np.concatenate(self.pieces(examples, 1)).astype(np.int64)
                texts = self.pieces(examples, 0)
                batch.starts_word = vocabulary.starts_word[np.concatenate(texts)]
                parts = (part for ids in texts for part in vocabulary.split(ids.tolist(), self.max_length - 2))
                return Sequences.of([[vocabulary.bos, *part, vocabulary.eos] for part in parts], self.device)
        return batch.masked[view].sequences if view in batch.masked else text

    def _forced(self, examples: Examples) -> Forced:
        text = self._sequences(examples, -1)
        text.ids[text.starts] = self.vocabulary.piece_count + examples.languages[:, -1]
        inputs = replace(text, ids=np.delete(text.ids, text.starts + text.lengths - 1), lengths=text.lengths - 1)
        return Forced(inputs.prefetch(), np.delete(text.ids, text.starts))

    def _sequences(self, examples: Examples, side: int) -> Sequences:
        lengths = examples.lengths[:, side] + 2
        ends = lengths.cumsum()
        ids = np.full(ends[-1], -1, np.int64)
        ids[ends - lengths], ids[ends - 1] = self.vocabulary.bos, self.vocabulary.eos
        ids[ids < 0] = np.concatenate(self.pieces(examples, side))
        return Sequences(ids, lengths, self.device)


def _window(ids: np.ndarray, length: int, key: int) -> np.ndarray:
    """The key picks one of the fewest windows that cover the text. The last overlaps the one before."""
    if len(ids) <= length:
        return ids
    start = min(key % -(-len(ids) // length) * length, len(ids) - length)
    return ids[start : start + length]
