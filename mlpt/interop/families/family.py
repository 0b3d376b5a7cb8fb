"""How an architecture of `transformers` maps onto mlpt's, written once for import and export."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from mlpt.model.config import ModelConfig
from mlpt.model.transformer import outline

type Weights = dict[str, Tensor]

COMMON_SETTINGS = {
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "ffn_width": "intermediate_size",
    "encoder_layers": "num_hidden_layers",
    "activation": "hidden_act",
    "max_length": "max_position_embeddings",
}
GLOBAL, LOCAL = "full_attention", "sliding_attention"
# Their names, and mlpt's. An export writes the first that fits.
ACTIVATION_NAMES = {name: name for name in ("gelu", "relu", "silu")} | {
    "swish": "silu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
}


@dataclass(frozen=True)
class Labeller:
    """Their class with a head for labels."""

    architecture: str
    transform: str  # model.label_transform
    tensors: Mapping[str, str]  # of the head, as in `Family`
    # Each model.label_pooling that it has, with the settings of theirs that choose it. A new head takes the first.
    poolings: Mapping[str, Mapping[str, str]] = field(default_factory=lambda: {"first": {}})

    def fits(self, config: ModelConfig) -> bool:
        return config.label_transform == self.transform and config.label_pooling in self.poolings


@dataclass(frozen=True)
class Family:
    """In `settings`, `derived`, `tensors` and `head`, a key is mlpt's name."""

    title: str
    architecture: str  # their class for the model without a head
    prefix: str  # of that model's tensors, in a class with a head
    block: Mapping[str, object]  # the fields of ModelConfig that the architecture fixes
    settings: Mapping[str, str]  # those that their config holds
    tensors: Mapping[str, str]  # modules or tensors of that class; {} is a layer's number
    head: Mapping[str, str] = field(default_factory=dict)  # the same for what predicts pieces
    with_head: str = ""  # the class in which an export keeps that head
    classifier: Labeller | None = None
    tagger: Labeller | None = None
    rebuilds_tokenizer: bool = False  # as a SentencePiece vocabulary of mlpt's own kind
    has_stale_output: bool = False  # where the config ties it, a stored output layer may be untrained noise
    copies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # other names of their tied tensors
    derived: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)  # fields computed from their config
    tied: Callable[[ModelConfig], dict[str, Any]] = lambda config: {}  # fields that must follow from the others
    # Their other settings, as mlpt's layers behave. An export writes both kinds; an import refuses other values of
    # the first. The second may be spelled in several ways, or follows from the tensors.
    implied: Callable[[ModelConfig], dict[str, Any]] = lambda config: {}
    written: Callable[[ModelConfig], dict[str, Any]] = lambda config: {}
    first_position: Callable[[Any], int] = lambda their_config: 0  # the first row in use of a table of positions
    # For what is more than a name. Both take and give weights under their names.
    on_import: Callable[[Weights, ModelConfig], Weights] = lambda weights, config: weights
    on_export: Callable[[Weights, ModelConfig], Weights] = lambda weights, config: weights

    @property
    def translates(self) -> bool:
        return "decoder_layers" in self.settings

    def labeller(self, config: ModelConfig) -> Labeller | None:
        """For the kind of labels that the model has, if it has any."""
        return (self.tagger if config.label_unit == "words" else self.classifier) if config.labels else None

    def for_head(self, config: ModelConfig) -> Self:
        """With the names of the model's head for labels, which their classes have in place of any other."""
        own = self.labeller(config)
        return replace(self, head=own.tensors, with_head=own.architecture) if own else self

    def their_name(self, ours: str) -> str:
        names, pattern = {**self.tensors, **self.head}, re.sub(r"\d+", "{}", ours)
        module, _, kind = pattern.rpartition(".")
        return (names.get(pattern) or f"{names[module]}.{kind}").format(*re.findall(r"\d+", ours))

    def is_in_a_layer(self, theirs: str) -> bool:
        return theirs.startswith(tuple(name.partition("{}")[0] for name in self.tensors.values() if "{}" in name))


def tensor_shapes(config: ModelConfig, vocab_size: int) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in outline(config, vocab_size).state_dict().items()}


def their_activation(config: ModelConfig) -> str:
    return next(theirs for theirs, ours in ACTIVATION_NAMES.items() if ours == config.activation)


def layer_types(config: ModelConfig) -> list[str]:
    return [LOCAL if layer in config.local_layers else GLOBAL for layer in range(config.encoder_layers)]


def local_layers_of(theirs: Any) -> list[int]:
    return [layer for layer, kind in enumerate(theirs.layer_types) if kind == LOCAL]


def halves_to_neighbours(rows: Tensor, heads: int) -> Tensor:
    """The two channels of a rotary pair are half a head apart in `transformers`, and neighbours in mlpt."""
    return rows.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def neighbours_to_halves(rows: Tensor, heads: int) -> Tensor:
    return rows.unflatten(0, (heads, -1, 2)).transpose(1, 2).flatten(0, 2)
