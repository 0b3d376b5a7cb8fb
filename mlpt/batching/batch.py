"""A micro-batch: one rank's part of an update, read from the store and laid out for the model."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import torch

from mlpt.batching.masking import Masked, mask
from mlpt.batching.plan import Plan
from mlpt.batching.streams import Examples, Kind
from mlpt.corpus.store import Store
from mlpt.model.sequences import Sequences
from mlpt.text.vocabulary import Vocabulary


class View(StrEnum):
    """A text that the encoder can read. Objectives that name the same view share one pass over it."""

    MASKED = "masked"
    SOURCE = "source"
    TARGET = "target"

    @property
    def kind(self) -> Kind:
        return Kind.MONO if self is View.MASKED else Kind.PAIRS

    @property
    def side(self) -> int:
        return int(self is View.TARGET)


@dataclass(frozen=True)
class Part:
    """The examples of one kind in a micro-batch."""

    examples: Examples
    indexes: np.ndarray  # into the update's examples
    # ZeRO needs the same graph on all ranks, so a rank that was dealt nothing runs a stand-in of weight 0.
    weight: float


@dataclass(frozen=True)
class Batch:
    parts: dict[Kind, Part]
    views: dict[View, Sequences]
    masked: Masked | None
    decoder_input: Sequences | None
    decoder_targets: np.ndarray | None

    def languages(self, view: View) -> np.ndarray:
        return self.parts[view.kind].examples.languages[:, view.side]


@dataclass(frozen=True)
class BatchReader:
    store: Store
    vocabulary: Vocabulary
    mask_rate: float
    device: torch.device

    def read(self, plan: Plan, dealt: dict[Kind, np.ndarray]) -> Batch:
        parts = {}
        for kind, indexes in dealt.items():
            read = indexes if len(indexes) else plan[kind].tokens.argmin(0, keepdims=True)
            parts[kind] = Part(plan[kind][read], read, float(len(indexes) > 0))
        views = {view: self._sequences(parts[view.kind].examples, view.side) for view in View if view.kind in parts}
        masked = decoder_input = decoder_targets = None
        if Kind.MONO in parts:
            masked = mask(views[View.MASKED], parts[Kind.MONO].examples.keys, self.mask_rate, self.vocabulary)
            views[View.MASKED] = masked.sequences
        if Kind.PAIRS in parts:
            target = views[View.TARGET]
            ids = target.ids.copy()
            ids[target.starts] = self.vocabulary.piece_count + parts[Kind.PAIRS].examples.languages[:, 1]
            ends = target.starts + target.lengths - 1
            decoder_input = replace(target, ids=np.delete(ids, ends), lengths=target.lengths - 1)
            decoder_targets = np.delete(ids, target.starts)
        return Batch(parts, views, masked, decoder_input, decoder_targets)

    def pieces(self, examples: Examples, side: int) -> list[np.ndarray]:
        return list(map(self.store.cell, examples.shards.tolist(), examples.cells[:, side].tolist()))

    def _sequences(self, examples: Examples, side: int) -> Sequences:
        lengths = examples.lengths[:, side] + 2
        ends = lengths.cumsum()
        ids = np.full(ends[-1], -1, np.int64)
        ids[ends - lengths], ids[ends - 1] = self.vocabulary.bos, self.vocabulary.eos
        ids[ids < 0] = np.concatenate(self.pieces(examples, side))
        return Sequences(ids, lengths, self.device)
