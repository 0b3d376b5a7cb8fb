"""Starts a model from a parent, which may lack the decoder or the head for these labels, and chooses what trains.

Parts may be frozen, or get low-rank adapters (Hu et al., 2021) that are merged on saving.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.config import TrainConfig
from mlpt.model.config import HEAD_SETTINGS, ModelConfig
from mlpt.model.transformer import LabelHead, Transformer
from mlpt.support.errors import UserError, suggest
from mlpt.training.linked_pieces import LinkedTransformer
from mlpt.training.used_pieces import UsedPiecesTransformer

_DOWN, _UP = "lora_down", "lora_up"


class LoraLinear(nn.Module):
    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias = base.weight.requires_grad_(False), base.bias
        self.lora_down = nn.Parameter(torch.randn(rank, base.in_features) * base.in_features**-0.5)
        self.lora_up = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, hidden_TD: Tensor) -> Tensor:
        return F.linear(hidden_TD, self.weight, self.bias) + F.linear(F.linear(hidden_TD, self.lora_down), self.lora_up)


def adapt(transformer: Transformer, config: TrainConfig, inherited: set[str], pieces: np.ndarray | None = None) -> None:
    """Only the matrices named in `inherited` get adapters: a new decoder has nothing to preserve."""
    for name, module in list(transformer.named_modules()):
        if config.lora_rank and isinstance(module, nn.Linear) and ".layers." in name and f"{name}.weight" in inherited:
            transformer.set_submodule(name, LoraLinear(module, config.lora_rank))
    parameters = dict(transformer.named_parameters())
    for part in config.freeze:
        if not (chosen := [value for name, value in parameters.items() if f"{name}.".startswith(f"{part}.")]):
            parts = {".".join(name.split(".")[:depth]) for name in parameters for depth in (1, 3)}
            raise UserError(f"train.freeze: the model has no part {part}. {suggest(part, parts)}")
        for parameter in chosen:
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise UserError("train.freeze leaves nothing to train.")
    if isinstance(transformer, UsedPiecesTransformer):
        assert pieces is not None
        transformer.train_only(pieces)


def merged(weights: dict[str, Tensor], transformer: Transformer) -> dict[str, Tensor]:
    """From the weights of a model in training, those of a plain one that computes the same."""
    plain = {name: tensor for name, tensor in weights.items() if not name.endswith((_DOWN, _UP))}
    for prefix in (name.removesuffix(_UP) for name in weights if name.endswith(_UP)):
        plain[f"{prefix}weight"] = plain[f"{prefix}weight"].addmm(weights[prefix + _UP], weights[prefix + _DOWN])
    if isinstance(transformer, UsedPiecesTransformer):
        transformer.merge_rows(plain)
    if isinstance(transformer, LinkedTransformer):
        transformer.merge_links(plain)
    return plain


def check_grows_from(parent: ModelConfig, config: ModelConfig) -> None:
    free = {"dropout", *HEAD_SETTINGS, *(() if parent.decoder_layers else ("decoder_layers",))}
    for key, value in parent:
        if key not in free and getattr(config, key) != value:
            remedy = "To lengthen it, use --recipe long" if key == "max_length" else "Remove that setting"
            raise UserError(f"model.{key} is {value} in the --init model and cannot change. {remedy}.")


def inheritance(config: ModelConfig, parent: Transformer) -> dict[str, Tensor]:
    """The parent's own tensors, as far as a model of this shape takes them over."""
    has_same_head = all(getattr(config, key) == getattr(parent.config, key) for key in HEAD_SETTINGS)
    return {name: value for name, value in parent.state_dict().items() if has_same_head or "label_head" not in name}


def built_around[T: Transformer](kind: type[T], config: ModelConfig, vocab_size: int, weights: dict[str, Tensor]) -> T:
    """A model with these very tensors. Drawing all the others takes seconds, which a new head alone is spared."""
    with torch.device("meta"):
        transformer = kind(config, vocab_size)
    missing = transformer.state_dict().keys() - weights.keys()
    if any("label_head" not in name for name in missing):
        transformer = kind(config, vocab_size)
    elif missing:
        transformer.label_head = LabelHead(config)
    transformer.load_state_dict(weights, strict=False, assign=True)
    return transformer
