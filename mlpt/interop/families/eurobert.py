"""EuroBERT, whose block is mlpt's default."""

from mlpt.interop.families.family import COMMON_SETTINGS, Family, Weights


def _transposed(weights: Weights, grid: tuple[int, int, int]) -> Weights:
    """The two channels of a rotary pair are neighbours in mlpt, and half a head apart there."""
    rotated = (name for name in weights if ".q_proj." in name or ".k_proj." in name)
    return weights | {name: weights[name].unflatten(0, grid).transpose(1, 2).flatten(0, 2) for name in rotated}


EUROBERT = Family(
    title="EuroBERT",
    architecture="EuroBertModel",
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
    implied=lambda config: {
        "num_key_value_heads": config.heads,
        "mlp_bias": config.bias,
        "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
    },
    on_import=lambda weights, config: _transposed(weights, (config.heads, 2, -1)),
    on_export=lambda weights, config: _transposed(weights, (config.heads, -1, 2)),
)
