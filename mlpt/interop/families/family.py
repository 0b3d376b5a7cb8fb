"""How an architecture of `transformers` maps onto mlpt's, written once for import and export."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class Family:
    """In `settings`, `tensors` and `head`, a key is mlpt's name and its value is theirs."""

    title: str
    architecture: str  # their class for the model without a head
    block: Mapping[str, object]  # the fields of ModelConfig that the architecture fixes
    settings: Mapping[str, str]  # those that their config holds
    tensors: Mapping[str, str]  # modules or tensors of that class; {} is a layer's number
    head: Mapping[str, str] = field(default_factory=dict)  # the same for masked words. Exports have no head
    # Their other settings, as mlpt's layers behave. An export writes these values, and an import refuses any other.
    implied: Callable[[ModelConfig], dict[str, Any]] = lambda config: {}
    first_position: Callable[[Any], int] = lambda their_config: 0  # the first row in use of a table of positions
    # For what is more than a name. Both take and give weights under their names.
    on_import: Callable[[Weights, ModelConfig], Weights] = lambda weights, config: weights
    on_export: Callable[[Weights, ModelConfig], Weights] = lambda weights, config: weights

    def their_name(self, ours: str) -> str:
        names, pattern = {**self.tensors, **self.head}, re.sub(r"\d+", "{}", ours)
        module, _, kind = pattern.rpartition(".")
        return (names.get(pattern) or f"{names[module]}.{kind}").format(*re.findall(r"\d+", ours))


def tensor_shapes(config: ModelConfig, vocab_size: int) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in outline(config, vocab_size).state_dict().items()}
