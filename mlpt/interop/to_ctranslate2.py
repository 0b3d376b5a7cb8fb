"""A translator in CTranslate2's format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mlpt.data.lexicons.shortlist import Shortlist
from mlpt.interop.exported import adds_marks
from mlpt.model.config import HEAD_SETTINGS, ModelConfig
from mlpt.model.hypotheses import unwritable_ids
from mlpt.model.kernels.products import Linear, joined
from mlpt.model.layers import Attention, FeedForward
from mlpt.model.stored import Model
from mlpt.model.transformer import Stack
from mlpt.support.errors import UserError
from mlpt.support.extras import import_extra
from mlpt.text.framing import TAG_PLACES
from mlpt.text.tokenizer import Tokenizer

_ACTIVATIONS = {"silu": "SWISH", "gelu": "GELU", "gelu_tanh": "GELUTanh", "relu": "RELU"}
_MAPPED = {
    *("width", "heads", "head_width", "ffn_width", "encoder_layers", "decoder_layers", "max_length"),
    *("norm=layer", "norm_first", "norm_eps", "gated", "bias", "scale_embeddings", "embedding_norm", "segments"),
    *("rotary_base", "relative_buckets", "relative_distance", "tied_output", "output_bias"),
    *(f"positions={name}" for name in ("hybrid", "sinusoidal", "learned", "marian", "fairseq", "relative")),
    *(f"activation={name}" for name in _ACTIVATIONS),
    *("dropout", "mlm_transform", *HEAD_SETTINGS),  # which play no part in translating
}
_NEVER = -1e4  # a logit that half precision can hold too


def inexpressible(config: ModelConfig) -> list[str]:
    """With relative positions, there is no table to add a segment's embedding to."""
    return config.unmapped(_MAPPED - {"segments"} if config.positions == "relative" else _MAPPED)


def write_ctranslate2(model: Model, folder: Path, int8: bool, shortlist: Shortlist | None = None) -> None:
    specs, transformer, vocabulary = import_extra("ctranslate2").specs, model.transformer, model.vocabulary
    config, names = transformer.config, vocabulary.names
    if unmapped := inexpressible(config):
        raise UserError(f"The export to CTranslate2 cannot express {', '.join(unmapped)}.")
    assert transformer.decoder is not None
    block = {
        "num_heads": config.heads,
        "num_heads_kv": config.heads,
        "head_dim": config.attention_width // config.heads,
        "pre_norm": config.norm_first,
        "rms_norm": config.norm == "rms",
        "layernorm_embedding": config.embedding_norm,
        "activation": specs.Activation[_ACTIVATIONS[config.activation]],
        "ffn_glu": config.gated,
        "relative_attention_bias": config.positions == "relative",
    }

    def stack(kind: Any, layers: int) -> Any:
        """A `rotary_dim` of 0 is the whole head."""
        plain, rotating = kind(layers, **block), kind(layers, **block, rotary_dim=0, rotary_base=config.rotary_base)
        plain.layer = [(rotating if config.rotates(index) else plain).layer[index] for index in range(layers)]
        return rotating if config.rotates(0) else plain

    spec = specs.TransformerSpec(
        stack(specs.TransformerEncoderSpec, config.encoder_layers),
        stack(specs.TransformerDecoderSpec, config.decoder_layers),
    )
    _fill_stack(spec.encoder, transformer.encoder)
    _fill_stack(spec.decoder, transformer.decoder)
    # CTranslate2 4.9 remembers where a mark stood in its first batch's shortlist. Marks that come first never move.
    first = _marks(vocabulary) if shortlist else []
    order = np.argsort(~np.isin(np.arange(len(names)), first), kind="stable")
    embedding, (weight_VD, bias_V) = _array(transformer.embedding)[order], transformer.decoder_output
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = embedding
    spec.decoder.projection.weight = embedding if config.tied_output else _array(weight_VD)[order]
    bias = np.zeros(len(names), np.float32) if bias_V is None else _array(bias_V)
    # In the weights, so that whoever runs the export need not know which tokens to suppress.
    bias[unwritable_ids(vocabulary)] = _NEVER
    spec.decoder.projection.bias = bias[order]

    spec.config.layer_norm_epsilon = config.norm_eps
    spec.config.bos_token = names[vocabulary.id_of("<s>") if adds_marks(vocabulary) else vocabulary.eos]
    spec.config.eos_token = names[vocabulary.eos]
    spec.config.unk_token = names[vocabulary.unknown]
    spec.config.add_source_bos = spec.config.add_source_eos = adds_marks(vocabulary)
    # As CTranslate2's own converters have it. A tag differs from call to call, so it leads the caller's prefix.
    start = vocabulary.target_frame.before[0]
    spec.config.decoder_start_token = None if start in TAG_PLACES.values() else names[start]
    spec.register_source_vocabulary([names[index] for index in order])
    spec.register_target_vocabulary([names[index] for index in order])
    spec.validate()
    spec.optimize("int8" if int8 else "float32")
    spec.save(str(folder))
    vocabulary.save(folder)
    if shortlist:
        _write_map(shortlist, vocabulary, folder / "vmap.txt")


def _marks(vocabulary: Tokenizer) -> list[int]:
    """All that may stand before or after a translation."""
    framed = (vocabulary.target_frame.around((), tag, tag) for tag in vocabulary.tag_ids.tolist())
    return sorted({vocabulary.unknown, vocabulary.eos}.union(*framed))


def _write_map(shortlist: Shortlist, vocabulary: Tokenizer, path: Path) -> None:
    """A line has a source's piece, or none for all sources, and what the decoder may then write. It may always copy."""
    names = vocabulary.names
    always = [*(names[index] for index in _marks(vocabulary)), *shortlist.common]
    rules = {"": always} | {name: [name, *shortlist.translations.get(name, ())] for name in names}
    path.write_text("".join(f"{key}\t{' '.join(allowed)}\n" for key, allowed in rules.items()), encoding="utf-8")


def _fill_stack(spec: Any, stack: Stack) -> None:
    config = stack.config
    spec.scale_embeddings = config.scale_embeddings
    if hasattr(spec, "position_encodings"):  # its encoder adds sinusoids unless it gets a table, if only of zeros
        spec.position_encodings.encodings = _added_positions(stack)
    if config.embedding_norm:
        _fill_norm(spec.layernorm_embedding, stack.input_norm)
    if config.norm_first:
        _fill_norm(spec.layer_norm, stack.final_norm)
    layer: Any
    for into, layer in zip(spec.layer, stack.layers, strict=True):
        if stack.relative_bias is not None:
            into.self_attention.relative_attention_bias = _array(stack.relative_bias.weight)
            into.self_attention.relative_attention_max_distance = np.int32(config.relative_distance)
        for name, norm_name in layer.norm_names.items():
            theirs = getattr(into, "attention" if name == "source_attention" else name)
            _fill_norm(theirs.layer_norm, getattr(layer, norm_name))
            for linear, parts in _projections(theirs, getattr(layer, name)):
                weight, bias = joined(parts)
                linear.weight = _array(weight)
                if bias is not None:
                    linear.bias = _array(bias)


def _added_positions(stack: Stack) -> np.ndarray:
    """What the stack adds to the embedding at each position [L, D], in the first segment."""
    config, device = stack.config, next(stack.parameters()).device
    marks_LD, *_ = stack.mark_positions(torch.arange(config.translated_length, device=device))
    added_LD = np.zeros((config.translated_length, config.width), np.float32) if marks_LD is None else _array(marks_LD)
    return added_LD if stack.segment_embedding is None else added_LD + _array(stack.segment_embedding.weight[0])


def _projections(spec: Any, ours: Attention | FeedForward) -> Iterable[tuple[Any, list[Linear]]]:
    """Each of CTranslate2's, with those of ours that it joins."""
    if isinstance(ours, Attention):
        inputs = [[ours.query], [ours.key, ours.value]] if ours.reads_source else [[ours.query, ours.key, ours.value]]
        return zip(spec.linear, [*inputs, [ours.output]], strict=True)
    if ours.gate is None:
        return [(spec.linear_0, [ours.up]), (spec.linear_1, [ours.output])]
    return [(spec.linear_0, [ours.gate]), (spec.linear_0_noact, [ours.up]), (spec.linear_1, [ours.output])]


def _fill_norm(spec: Any, norm: Any) -> None:
    spec.gamma = _array(norm.weight)
    if isinstance(norm, nn.LayerNorm):
        spec.beta = np.zeros_like(spec.gamma) if norm.bias is None else _array(norm.bias)


def _array(tensor: Tensor) -> np.ndarray:
    """A copy, since CTranslate2 quantises in place."""
    return tensor.detach().float().cpu().numpy().copy()
