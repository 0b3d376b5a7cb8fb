"""ModernBERT, and with it mmBERT."""

from typing import Any

import torch

from mlpt.interop.families.family import (
    COMMON_SETTINGS,
    GLOBAL,
    LOCAL,
    Family,
    Labeller,
    Weights,
    halves_to_neighbours,
    layer_types,
    local_layers_of,
    neighbours_to_halves,
    their_activation,
)
from mlpt.model.config import ModelConfig

_JOINED = {"attn.Wqkv": ("query", "key", "value"), "mlp.Wi": ("gate", "up")}  # one matrix there, several here
_ROTATED = "query", "key"
_LABEL_HEAD = {
    "label_head": "classifier",
    "label_head.transform.dense": "head.dense",
    "label_head.transform.norm": "head.norm",
}


def _parts(config: ModelConfig) -> dict[str, dict[str, bool]]:
    """For each joined matrix, the names of its parts, and whether they are rotated."""
    return {
        f"layers.{layer}.{module}.weight": {f"layers.{layer}.{part}.weight": part in _ROTATED for part in parts}
        for layer in range(config.encoder_layers)
        for module, parts in _JOINED.items()
    }


def _split(weights: Weights, config: ModelConfig) -> Weights:
    for joined, parts in _parts(config).items():
        for (name, is_rotated), rows in zip(parts.items(), weights.pop(joined).chunk(len(parts)), strict=True):
            weights[name] = halves_to_neighbours(rows, config.heads) if is_rotated else rows.clone()
    return weights


def _joined(weights: Weights, config: ModelConfig) -> Weights:
    for joined, parts in _parts(config).items():
        taken = [(weights.pop(name), is_rotated) for name, is_rotated in parts.items()]
        weights[joined] = torch.cat(
            [neighbours_to_halves(rows, config.heads) if turn else rows for rows, turn in taken]
        )
    return weights


def _implied(config: ModelConfig) -> dict[str, Any]:
    bases = {GLOBAL: config.rotary_base, LOCAL: config.local_rotary_base}
    return dict.fromkeys(("norm_bias", "attention_bias", "mlp_bias", "classifier_bias"), False) | {
        "decoder_bias": True,
        "classifier_activation": their_activation(config),
        "layer_types": layer_types(config),
        "rope_parameters": {kind: {"rope_type": "default", "rope_theta": base} for kind, base in bases.items()},
    }


MODERNBERT = Family(
    title="ModernBERT",
    architecture="ModernBertModel",
    with_head="ModernBertForMaskedLM",
    prefix="model.",
    block={"norm": "layer", "norm_first": True, "first_norm": False, "gated": True, "bias": False}
    | {"positions": "rotary", "scale_embeddings": False, "embedding_norm": True, "segments": 0},
    settings=COMMON_SETTINGS | {"activation": "hidden_activation", "norm_eps": "norm_eps", "dropout": "mlp_dropout"},
    tensors={
        "embedding": "embeddings.tok_embeddings.weight",
        "encoder.input_norm": "embeddings.norm",
        "encoder.layers.{}.self_attention_norm": "layers.{}.attn_norm",
        "encoder.layers.{}.self_attention.query": "layers.{}.query",
        "encoder.layers.{}.self_attention.key": "layers.{}.key",
        "encoder.layers.{}.self_attention.value": "layers.{}.value",
        "encoder.layers.{}.self_attention.output": "layers.{}.attn.Wo",
        "encoder.layers.{}.ffn_norm": "layers.{}.mlp_norm",
        "encoder.layers.{}.ffn.gate": "layers.{}.gate",
        "encoder.layers.{}.ffn.up": "layers.{}.up",
        "encoder.layers.{}.ffn.output": "layers.{}.mlp.Wo",
        "encoder.final_norm": "final_norm",
    },
    head={
        "mlm_transform.dense": "head.dense",
        "mlm_transform.norm": "head.norm",
        "mlm_bias": "decoder.bias",
        "output_embedding": "decoder.weight",
    },
    classifier=Labeller(
        "ModernBertForSequenceClassification",
        "norm",
        _LABEL_HEAD,
        {"mean": {"classifier_pooling": "mean"}, "first": {"classifier_pooling": "cls"}},
    ),
    tagger=Labeller("ModernBertForTokenClassification", "norm", _LABEL_HEAD),
    derived={
        "local_layers": local_layers_of,
        "window": lambda theirs: theirs.local_attention // 2,
        "rotary_base": lambda theirs: theirs.rope_parameters[GLOBAL]["rope_theta"],
        "local_rotary_base": lambda theirs: theirs.rope_parameters[LOCAL]["rope_theta"],
    },
    implied=_implied,
    written=lambda config: {"local_attention": 2 * config.window},
    on_import=_split,
    on_export=_joined,
)
