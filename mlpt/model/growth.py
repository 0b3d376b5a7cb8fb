"""Starts a model from a parent that may lack the decoder, or the head for these labels."""

from mlpt.model.config import ModelConfig
from mlpt.model.transformer import Transformer
from mlpt.support.errors import UserError


def check_grows_from(parent: ModelConfig, config: ModelConfig) -> None:
    free = {"dropout", "labels", "label_unit", *(() if parent.decoder_layers else ("decoder_layers",))}
    for key, value in parent:
        if key not in free and getattr(config, key) != value:
            raise UserError(f"model.{key} is {value} in the --init model and cannot change. Remove that setting.")


def inherit(transformer: Transformer, parent: Transformer) -> set[str]:
    """Copy the parent's weights in, and return their names."""
    own, old = transformer.config, parent.config
    has_same_head = (own.labels, own.label_unit) == (old.labels, old.label_unit)
    weights = {name: value for name, value in parent.state_dict().items() if has_same_head or "label_head" not in name}
    transformer.load_state_dict({name: value.to(transformer.device) for name, value in weights.items()}, strict=False)
    return set(weights)
