"""EuroBERT, whose block is mlpt's default, and Ministral, which is that block with local layers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import Tensor

from mlpt.interop.families.family import (
    COMMON_SETTINGS,
    Family,
    Labeller,
    Weights,
    halves_to_neighbours,
    layer_types,
    local_layers_of,
    neighbours_to_halves,
)
from mlpt.model.config import ModelConfig


def _reordered(reorder: Callable[[Tensor, int], Tensor], weights: Weights, config: ModelConfig) -> Weights:
    rotated = (name for name in weights if ".q_proj." in name or ".k_proj." in name)
    return weights | {name: reorder(weights[name], config.heads) for name in rotated}


EUROBERT = Family(
    title="EuroBERT",
    architecture="EuroBertModel",
    prefix="model.",
    block={"norm": "rms", "norm_first": True, "gated": True}
    | {"positions": "rotary", "scale_embeddings": False, "embedding_norm": False, "segments": 0},
    settings=COMMON_SETTINGS | {"head_width": "head_dim", "norm_eps": "rms_norm_eps", "bias": "attention_bias"},
    tensors={
        "embedding": "embed_tokens.weight",
        "encoder.layers.{}.self_attention_norm": "layers.{}.input_layernorm",
        "encoder.layers.{}.self_attention.query": "layers.{}.self_attn.q_proj",
        "encoder.layers.{}.self_attention.key": "layers.{}.self_attn.k_proj",
        "encoder.layers.{}.self_attention.value": "layers.{}.self_attn.v_proj",
        "encoder.layers.{}.self_attention.output": "layers.{}.self_attn.o_proj",
        "encoder.layers.{}.ffn_norm": "layers.{}.post_attention_layernorm",
        "encoder.layers.{}.ffn.gate": "layers.{}.mlp.gate_proj",
        "encoder.layers.{}.ffn.up": "layers.{}.mlp.up_proj",
        "encoder.layers.{}.ffn.output": "layers.{}.mlp.down_proj",
        "encoder.final_norm": "norm",
    },
    classifier=Labeller(
        "EuroBertForSequenceClassification",
        "gelu",
        {"label_head": "classifier", "label_head.transform.dense": "dense"},
        {"mean": {"classifier_pooling": "mean"}, "first": {"classifier_pooling": "bos"}},
    ),
    tagger=Labeller("EuroBertForTokenClassification", "none", {"label_head": "classifier"}),
    derived={"rotary_base": lambda theirs: theirs.rope_parameters["rope_theta"]},
    implied=lambda config: {
        "num_key_value_heads": config.heads,
        "mlp_bias": config.bias,
        "rope_parameters": {"rope_type": "default", "rope_theta": config.rotary_base},
    },
    rebuilds_tokenizer=True,
    on_import=partial(_reordered, halves_to_neighbours),
    on_export=partial(_reordered, neighbours_to_halves),
)

# A language model's class, which `is_causal=False` turns into an encoder. It has one rotary base for all layers.
MINISTRAL = replace(
    EUROBERT,
    title="Ministral",
    architecture="MinistralModel",
    block={**EUROBERT.block, "bias": False},
    settings=COMMON_SETTINGS | {"head_width": "head_dim", "norm_eps": "rms_norm_eps", "window": "sliding_window"},
    classifier=None,
    tagger=None,
    derived=dict.fromkeys(("rotary_base", "local_rotary_base"), EUROBERT.derived["rotary_base"])
    | {"local_layers": local_layers_of},
    tied=lambda config: {"local_rotary_base": config.rotary_base},
    implied=lambda config: {
        "is_causal": False,
        "num_key_value_heads": config.heads,
        "layer_types": layer_types(config),
        "rope_parameters": EUROBERT.implied(config)["rope_parameters"],
    },
    written=lambda config: {"use_cache": False},
)
