"""Starts a model from a parent that may lack some language tags, or the whole decoder."""

import torch

from mlpt.errors import UserError
from mlpt.model.config import ModelConfig
from mlpt.model.stored import Model
from mlpt.model.transformer import Transformer


def check_grows_from(parent: ModelConfig, config: ModelConfig) -> None:
    free = {"dropout"} if parent.decoder_layers else {"dropout", "decoder_layers"}
    for key, value in parent:
        if key not in free and getattr(config, key) != value:
            raise UserError(f"model.{key} is {value} in the --init model and cannot change. Remove that setting.")


@torch.no_grad()
def inherit(transformer: Transformer, parent: Model) -> None:
    """Copy the parent's weights in. A new tag starts near the mean of the old ones, as a typical language."""
    own, pieces = transformer.state_dict(), parent.vocabulary.piece_count
    for name, tensor in parent.transformer.state_dict().items():
        added = own[name][len(tensor) :]
        own[name][: len(tensor)] = tensor
        if len(added):
            added.mul_(0.5).add_(tensor[pieces:].mean(0))
