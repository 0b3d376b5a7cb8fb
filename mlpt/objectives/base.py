"""What an objective is, and the forward passes that objectives share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor, nn

from mlpt.data.batching.batch import Batch, Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Kind, Streams
from mlpt.data.store import Store
from mlpt.hardware import seed_device
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import Sequences, to_device
from mlpt.model.stored import Model
from mlpt.model.transformer import Transformer
from mlpt.support.storage import Record
from mlpt.text.tokenizer import Tokenizer

BY_LANGUAGE = "by_language"
Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]


class UnsuitedError(Exception):
    """Why the data or the model cannot serve an objective. The run goes on without it, and says so."""


class ObjectiveConfig(Record):
    weight: NonNegativeFloat = 0.0
    # Shares of train.steps. Objectives with different spans make a recipe's stages.
    start: Share = 0.0
    stop: Share = 1.0
    ramp: Share = 0.0

    def weight_at(self, step: int, steps: int) -> float:
        first, last = round(self.start * steps), round(self.stop * steps)
        if not first < step <= last:
            return 0.0
        return self.weight * min(1.0, (step - first) / max(1.0, self.ramp * steps))

    @property
    def is_essential(self) -> bool:
        """Whether a run is refused if the objective does not suit its data or model. Otherwise it goes on without."""
        return False

    def check(self, model: ModelConfig) -> None:
        """Raise a ValueError for settings that do not suit the model. It is called before any data is read."""

    @model_validator(mode="after")
    def _check_span(self) -> Self:
        if self.start >= self.stop:
            raise ValueError("start must be less than stop; weight=0 turns an objective off")
        return self


@dataclass(frozen=True)
class Setup:
    """What the model and the data offer to an objective."""

    model: ModelConfig
    settings: Mapping[str, Any]  # of every objective, by name
    store: Store
    vocabulary: Tokenizer
    teacher: Model | None = None
    _streams: dict[Kind, Streams] = field(default_factory=dict)

    def streams(self, kind: Kind) -> Streams:
        """The training examples of a kind. It is empty, and so false, where the data has none."""
        if kind not in self._streams:
            self._streams[kind] = kind.open(self.store, "train", self.vocabulary)
        return self._streams[kind]

    def check(self, needs: Needs) -> None:
        for kind in sorted(needs.kinds):
            if not self.streams(kind):
                raise UnsuitedError(kind.if_missing)
        if needs.decoded and not self.model.decoder_layers:
            raise UnsuitedError("the model has no decoder (model.decoder_layers=0)")


@dataclass
class Result:
    """A summed loss, and tallies: each a sum and a count, of shape [2] or [2, languages]."""

    loss: Tensor
    tallies: dict[str, Tensor] = field(default_factory=dict)


@dataclass
class Passes:
    """Encodes and decodes each view of a micro-batch at most once, however many objectives read it.

    The views of a group go through the encoder as one batch, which saves launches. Any other view goes alone.
    """

    model: Transformer
    plan: Plan
    batch: Batch
    seed: int = 0
    groups: Sequence[tuple[View, ...]] = ()
    studies: Mapping[nn.Module, Any] = field(default_factory=dict)
    conclusions: Mapping[nn.Module, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._layers: dict[tuple[View, ...], list[Tensor]] = {}
        self._encoded: dict[tuple[View, int], Tensor] = {}
        self._decoded: dict[View, Tensor] = {}
        self._pooled: dict[View, Tensor] = {}

    def encoded(self, view: View, layer: int = -1) -> Tensor:
        if (view, layer) not in self._encoded:
            group = next((group for group in self.groups if view in group), (view,))
            texts = [self.batch.views[member] for member in group]
            if group not in self._layers:
                if self.model.training:  # a seed for each group, so that a survey meets the same dropout
                    seed_device(self.model.device, self.seed + group[0].salt)
                self._layers[group] = self.model.encode_layers(Sequences.joined(texts))
            states_TD = self._layers[group][layer]
            parts = states_TD.split([len(text.ids) for text in texts]) if len(group) > 1 else [states_TD]
            self._encoded |= {(member, layer): part for member, part in zip(group, parts, strict=True)}
        return self._encoded[view, layer]

    def decoded(self, view: View) -> Tensor:
        """The decoder's state for each target."""
        if view not in self._decoded:
            forced = self.batch.forced[view]
            states_TD = self.model.decode(forced.inputs, self.batch.views[view], self.encoded(view))
            self._decoded[view] = states_TD if forced.scored is None else self.rows(states_TD, forced.scored)
        return self._decoded[view]

    def pooled(self, view: View) -> Tensor:
        if view not in self._pooled:
            self._pooled[view] = self.batch.views[view].mean(self.encoded(view))
        return self._pooled[view]

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.model.device)

    def rows(self, states_TD: Tensor, positions: np.ndarray) -> Tensor:
        return states_TD.index_select(0, self.tensor(positions))


class Objective[Settings: ObjectiveConfig](nn.Module, ABC):
    defaults: ClassVar[ObjectiveConfig] = ObjectiveConfig()  # its section of the settings
    validates = False  # whether its BY_LANGUAGE tally measures the model alone, and so can choose the best one
    trains_label_head = False
    taught_length = 0  # the tokens that a model reads in one pass after it, if more than model.max_length

    def __init__(self, config: Settings, setup: Setup) -> None:
        super().__init__()
        self.config, self.language_count = config, len(setup.vocabulary.languages)
        self.source_frame = setup.vocabulary.source_frame

    @abstractmethod
    def needs(self) -> Needs:
        """What a micro-batch must hold for it."""

    @abstractmethod
    def count(self, plan: Plan) -> int:
        """What its loss is a sum over, in the whole update."""

    def study(self, plan: Plan) -> Any:
        """What `forward` needs to know of the whole plan, as `passes.studies[self]`. It is worked out ahead."""
        return None

    def prepare(self, batches: list[Batch], model: Callable[[], Model]) -> None:
        """Change this rank's micro-batches just before the update, with the help of the model as it is by then.

        If one rank calls `model`, all must. Rehearsals and validation skip this step.
        """

    def survey(self, passes: Passes) -> Tensor | None:
        """For a loss that couples examples: this micro-batch's part of a table that is summed over the update."""
        return None

    def conclude(self, table: Tensor) -> Tensor:
        """What `forward` needs to know of the whole update's survey, as `passes.conclusions[self]`."""
        return table

    @abstractmethod
    def forward(self, passes: Passes) -> Result: ...

    def result_by_language(self, loss: Tensor, values_N: Tensor, languages_N: Tensor, weight: float) -> Result:
        sums_and_counts = torch.stack([values_N, torch.ones_like(values_N)])
        tally = values_N.new_zeros(2, self.language_count).index_add_(1, languages_N, sums_and_counts)
        return Result(weight * loss, {BY_LANGUAGE: weight * tally})
