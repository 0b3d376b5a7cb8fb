"""The textbook Transformer on padded rectangles. It shares only its weights with the real one."""

import math
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mlpt.model.sequences import Sequences
from mlpt.model.transformer import Transformer


def unpack(sequences: Sequences) -> list[list[int]]:
    return [ids.tolist() for ids in np.split(sequences.ids, sequences.starts[1:])]


def pad(sentences: list[list[int]]) -> tuple[Tensor, Tensor]:
    """Ids [B, L], and which of them are real."""
    ids = pad_sequence([torch.tensor(sentence) for sentence in sentences], batch_first=True, padding_value=-1)
    return ids.clamp(min=0), ids >= 0


class Padded:
    def __init__(self, model: Transformer) -> None:
        self.config, self.weights = model.config, dict(model.named_parameters())

    def encode(self, ids: Tensor, real: Tensor) -> Tensor:
        hidden = self._embed("encoder", ids)
        for layer in range(self.config.encoder_layers):
            visible, gaps = real[:, None, None], _offsets(ids.shape[1]).abs()
            if layer in self.config.local_layers:
                visible = visible & (gaps <= self.config.window) | (gaps == 0)
            hidden = self._residual(f"encoder.layers.{layer}.self_attention", hidden, self._attend, visible)
            hidden = self._residual(f"encoder.layers.{layer}.ffn", hidden, self._feed_forward)
        return self._norm("encoder.final_norm", hidden) if self.config.norm_first else hidden

    def decode(self, ids: Tensor, source: Tensor, source_real: Tensor) -> Tensor:
        hidden, earlier = self._embed("decoder", ids), torch.ones(ids.shape[1], ids.shape[1]).tril().bool()
        for layer in range(self.config.decoder_layers):
            name = f"decoder.layers.{layer}"
            hidden = self._residual(f"{name}.self_attention", hidden, self._attend, earlier)
            hidden = self._residual(
                f"{name}.source_attention", hidden, self._attend, source_real[:, None, None], source
            )
            hidden = self._residual(f"{name}.ffn", hidden, self._feed_forward)
        return self._norm("decoder.final_norm", hidden) if self.config.norm_first else hidden

    def translation_logits(self, sources: list[list[int]], prefixes: list[list[int]]) -> Tensor:
        """The logits after each real token of the prefixes, end to end."""
        (source, source_real), (target, target_real) = pad(sources), pad(prefixes)
        states = self.decode(target, self.encode(source, source_real), source_real)
        table = self.weights["embedding" if self.config.tied_output else "output_embedding"]
        return states[target_real] @ table.T + self.weights.get("output_bias", 0)

    def pooled(self, sentences: list[list[int]]) -> Tensor:
        ids, real = pad(sentences)
        return (self.encode(ids, real) * real[..., None]).sum(1) / real.sum(1, keepdim=True)

    def mlm_logits(self, states: Tensor) -> Tensor:
        if self.config.mlm_transform:
            dense = getattr(F, self.config.activation)(self._linear("mlm_transform.dense", states))
            states = self._norm("mlm_transform.norm", dense)
        return F.linear(states, self.weights["embedding"], self.weights.get("mlm_bias"))

    def _embed(self, stack: str, ids: Tensor) -> Tensor:
        config, length = self.config, ids.shape[1]
        hidden = self.weights["embedding"][ids] * (math.sqrt(config.width) if config.scale_embeddings else 1)
        if config.positions == "learned":
            hidden = hidden + self.weights[f"{stack}.position_embedding.weight"][:length]
        if config.positions in ("sinusoidal", "hybrid"):
            phases = _phases(length, config.width)
            hidden = hidden + _interleave(phases.sin(), phases.cos())
        if config.positions in ("marian", "fairseq"):
            phases = _phases(length, config.width)
            if config.positions == "fairseq":
                phases = torch.arange(2, length + 2)[:, None] / torch.logspace(0, 4, config.width // 2)
            hidden = hidden + torch.cat([phases.sin(), phases.cos()], 1)
        if config.segments and stack == "encoder":
            hidden = hidden + self.weights[f"{stack}.segment_embedding.weight"][0]
        return self._norm(f"{stack}.input_norm", hidden) if config.embedding_norm else hidden

    def _residual(self, name: str, hidden: Tensor, block, *arguments) -> Tensor:
        if name == "encoder.layers.0.self_attention" and not self.config.first_norm:
            return hidden + block(name, hidden, *arguments)
        if self.config.norm_first:
            return hidden + block(name, self._norm(f"{name}_norm", hidden), *arguments)
        return self._norm(f"{name}_norm", hidden + block(name, hidden, *arguments))

    def _attend(self, name: str, hidden: Tensor, visible: Tensor, source: Tensor | None = None) -> Tensor:
        seen = hidden if source is None else source
        query, key, value = (
            self._linear(f"{name}.{part}", states).unflatten(2, (self.config.heads, -1)).transpose(1, 2)
            for part, states in (("query", hidden), ("key", seen), ("value", seen))
        )
        config, (stack, _, layer, _) = self.config, name.split(".")
        if source is None and (config.positions == "rotary" or (config.positions == "hybrid" and int(layer))):
            is_local = stack == "encoder" and int(layer) in config.local_layers
            query, key = (
                _rotate(x, config.local_rotary_base if is_local else config.rotary_base) for x in (query, key)
            )
        scores = (query @ key.mT / math.sqrt(query.shape[-1])).masked_fill(~visible, -torch.inf)
        if config.positions == "relative" and source is None:
            sizes = config.relative_buckets, config.relative_distance
            buckets = _offsets(hidden.shape[1]).apply_(lambda offset: _bucket(offset, stack == "encoder", *sizes))
            scores = scores + self.weights[f"{stack}.relative_bias.weight"][buckets].permute(2, 0, 1)
        return self._linear(f"{name}.output", (scores.softmax(-1) @ value).transpose(1, 2).flatten(2))

    def _feed_forward(self, name: str, hidden: Tensor) -> Tensor:
        kind, up = self.config.activation, self._linear(f"{name}.up", hidden)
        activation = partial(F.gelu, approximate="tanh") if kind == "gelu_tanh" else getattr(F, kind)
        inner = activation(self._linear(f"{name}.gate", hidden)) * up if self.config.gated else activation(up)
        return self._linear(f"{name}.output", inner)

    def _norm(self, name: str, hidden: Tensor) -> Tensor:
        if self.config.norm == "layer":
            hidden = hidden - hidden.mean(-1, keepdim=True)
        hidden = hidden / (hidden.square().mean(-1, keepdim=True) + self.config.norm_eps).sqrt()
        return hidden * self.weights[f"{name}.weight"] + self.weights.get(f"{name}.bias", 0)

    def _linear(self, name: str, hidden: Tensor) -> Tensor:
        return hidden @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)


def _offsets(length: int) -> Tensor:
    return torch.arange(length) - torch.arange(length)[:, None]


@cache
def _bucket(offset: int, is_two_way: bool, count: int, distance: int) -> int:
    if is_two_way:
        return _bucket(-abs(offset), False, count // 2, distance) + count // 2 * (offset > 0)
    gap, exact = max(-offset, 0), count // 2
    return (
        gap if gap < exact else min(count - 1, exact + int(math.log(gap / exact, distance / exact) * (count - exact)))
    )


def _phases(length: int, width: int, base: float = 10000) -> Tensor:
    return torch.tensor([[position / base ** (i / width) for i in range(0, width, 2)] for position in range(length)])


def _interleave(even: Tensor, odd: Tensor) -> Tensor:
    return torch.stack([even, odd], -1).flatten(-2)


def _rotate(heads: Tensor, base: float) -> Tensor:
    phases, even, odd = _phases(*heads.shape[-2:], base), heads[..., 0::2], heads[..., 1::2]
    return _interleave(even * phases.cos() - odd * phases.sin(), even * phases.sin() + odd * phases.cos())
