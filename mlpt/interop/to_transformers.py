"""The encoder as a EuroBERT or a BERT of `transformers`, in a folder that `sentence-transformers` loads too."""

import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.interop.importing import BERT_LAYER
from mlpt.model.cached_decoder import added_positions
from mlpt.model.config import ModelConfig
from mlpt.model.stored import WEIGHTS, Model
from mlpt.model.tensor_files import save_tensors
from mlpt.model.transformer import Transformer
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra

_BLOCKS = {
    "EuroBERT": {"norm": "rms", "norm_first": True, "gated": True, "embedding_norm": False, "segments": 0},
    "BERT": {"norm": "layer", "norm_first": False, "gated": False, "embedding_norm": True},
}
_EUROBERT_LAYER = {
    "input_layernorm": "self_attention_norm",
    "self_attn.q_proj": "self_attention.query",
    "self_attn.k_proj": "self_attention.key",
    "self_attn.v_proj": "self_attention.value",
    "self_attn.o_proj": "self_attention.output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn.gate",
    "mlp.up_proj": "ffn.up",
    "mlp.down_proj": "ffn.output",
}


def write_transformers(model: Model, folder: Path) -> None:
    transformer, config = model.transformer, model.transformer.config
    kind = _kind(config)
    transformers = import_extra("transformers")
    from mlpt.interop.to_tokenizers import as_tokenizer  # needs the extra, and Python 3.12 has no lazy imports

    tokenizer = as_tokenizer(model.vocabulary, config.max_length)
    # The encoder never reads a language's tag.
    embedding = transformer.embedding[: model.vocabulary.piece_count] * config.width ** (config.scale_embeddings / 2)
    common = {
        "vocab_size": len(embedding),
        "hidden_size": config.width,
        "intermediate_size": config.ffn_width,
        "num_hidden_layers": config.encoder_layers,
        "hidden_act": config.activation,
        "max_position_embeddings": config.max_length,
        "dtype": "float32",
    } | {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad", "mask")}
    settings, weights = (_eurobert if kind == "EuroBERT" else _bert)(transformer, embedding)
    transformers.AutoConfig.for_model(kind.lower(), **common, **settings).save_pretrained(folder)
    save_tensors(
        {name: weight.detach().float().cpu().contiguous() for name, weight in weights.items()}, folder / WEIGHTS
    )
    tokenizer.save_pretrained(folder)
    _write_pooling(folder, config)


def _kind(config: ModelConfig) -> str:
    kind = "EuroBERT" if config.positions == "rotary" else "BERT"
    needs = [
        f"model.{key}={str(value).lower()}" for key, value in _BLOCKS[kind].items() if getattr(config, key) != value
    ]
    can_fill = config.attention_width <= config.width and config.width * config.heads % config.attention_width == 0
    if kind == "BERT" and not can_fill:
        needs.append("heads that can be filled up to model.width")
    if needs:
        raise UserError(
            f"transformers has no encoder of this shape. With {config.positions} positions the nearest is {kind}, "
            f"which needs {', '.join(needs)}. A translator of any shape can use --format ctranslate2."
        )
    return kind


def _eurobert(model: Transformer, embedding: Tensor) -> tuple[dict[str, Any], dict[str, Tensor]]:
    config, own = model.config, model.encoder.state_dict()
    # It wants a number of heads that divides the width.
    heads = next(heads for heads in count(config.heads) if config.width % heads == 0)
    for name, weight in own.items():
        if ".query." in name or ".key." in name:  # rotary pairs are neighbours here, and half a head apart there
            own[name] = weight.unflatten(0, (config.heads, -1, 2)).transpose(1, 2).flatten(0, 2)
    settings = {
        "architectures": ["EuroBertModel"],
        "num_attention_heads": heads,
        "head_dim": config.attention_width // config.heads,
        "rms_norm_eps": config.norm_eps,
        "attention_bias": config.bias,
        "mlp_bias": config.bias,
        "rope_parameters": {"rope_type": "default", "rope_theta": 10000.0},
    }
    weights = {"embed_tokens.weight": embedding, "norm.weight": own["final_norm.weight"]}
    return settings, weights | _layers(own, config, heads, "layers", _EUROBERT_LAYER)


def _bert(model: Transformer, embedding: Tensor) -> tuple[dict[str, Any], dict[str, Tensor]]:
    config, own = model.config, model.encoder.state_dict()
    heads = config.width * config.heads // config.attention_width
    if not config.bias:
        own |= {name.removesuffix("weight") + "bias": weight.new_zeros(len(weight)) for name, weight in own.items()}
    segments = own.get("segment_embedding.weight", embedding.new_zeros(1, config.width))
    settings = {
        "architectures": ["BertModel"],
        "num_attention_heads": heads,
        "layer_norm_eps": config.norm_eps,
        "type_vocab_size": len(segments),
        "hidden_dropout_prob": config.dropout,
    }
    weights = {
        "embeddings.word_embeddings.weight": embedding,
        "embeddings.position_embeddings.weight": added_positions(model.encoder) - segments[0],
        "embeddings.token_type_embeddings.weight": segments,
        "embeddings.LayerNorm.weight": own["input_norm.weight"],
        "embeddings.LayerNorm.bias": own["input_norm.bias"],
        # mlpt has no pooler. Without these, transformers would draw one at random and warn of it.
        "pooler.dense.weight": torch.eye(config.width),
        "pooler.dense.bias": torch.zeros(config.width),
    }
    return settings, weights | _layers(own, config, heads, "encoder.layer", BERT_LAYER)


def _layers(
    own: Mapping[str, Tensor], config: ModelConfig, heads: int, prefix: str, names: Mapping[str, str]
) -> dict[str, Tensor]:
    """The layers' weights under their names, with heads of zeros in the place of pruned ones."""
    theirs, weights = {ours: name for name, ours in names.items()}, {}
    spare = (heads - config.heads) * config.attention_width // config.heads
    for name, weight in own.items():
        if not name.startswith("layers."):
            continue
        _, number, *path, kind = name.split(".")
        if path[-1] in ("query", "key", "value"):
            weight = torch.cat([weight, weight.new_zeros(spare, *weight.shape[1:])])
        elif name.endswith("self_attention.output.weight"):
            weight = F.pad(weight, (0, spare))
        weights[f"{prefix}.{number}.{theirs['.'.join(path)]}.{kind}"] = weight
    return weights


def _write_pooling(folder: Path, config: ModelConfig) -> None:
    """The mean over all tokens, as `mlpt embed` takes it, in the layout that every sentence-transformers reads."""
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    files = {
        "modules.json": [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{name}"}
            for index, (path, name) in enumerate(modules.items())
        ],
        "sentence_bert_config.json": {"max_seq_length": config.max_length, "do_lower_case": False},
        "1_Pooling/config.json": {"word_embedding_dimension": config.width, "pooling_mode_mean_tokens": True},
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
