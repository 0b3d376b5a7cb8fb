"""The decoder, one token at a time, with a key-value cache. Shapes: see kernels/attention.py; W is the beam.

A step has so few rows that calls cost more than arithmetic. So the layers of model/layers.py are laid out again
here, with their projections joined and no module between the operations.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.model.config import ModelConfig
from mlpt.model.kernels.padding import Padding
from mlpt.model.kernels.projections import Block, Projection
from mlpt.model.layers import ACTIVATIONS, Layer, angles, sinusoids
from mlpt.model.sequences import Sequences, to_device
from mlpt.model.transformer import Stack, Transformer

_FIRST_CAPACITY = 32  # steps that the cache holds before it doubles


class JoinedLayer:
    def __init__(self, layer: Layer) -> None:
        own, source, ffn, first = layer.self_attention, layer.source_attention, layer.ffn, layer.config.norm_first
        self.own = Block(layer.self_attention_norm, first, [own.query, own.key, own.value], own.output)
        self.source = Block(layer.source_attention_norm, first, [source.query], source.output)
        self.ffn = Block(layer.ffn_norm, first, [ffn.up] if ffn.gate is None else [ffn.gate, ffn.up], ffn.output)
        self.source_key_value = Projection.of([source.key, source.value])


def added_positions(stack: Stack) -> Tensor:
    """What the stack adds to the embedding at each position [L, D], in the first segment."""
    config, like = stack.config, next(stack.parameters())
    added_LD = like.new_zeros(config.max_length, config.width)
    if stack.position_embedding is not None:
        added_LD += stack.position_embedding.weight
    elif config.positions == "sinusoidal":
        added_LD += sinusoids(torch.arange(config.max_length, device=like.device), config.width)
    return added_LD if stack.segment_embedding is None else added_LD + stack.segment_embedding.weight[0]


class JoinedDecoder:
    """What serves every batch. It holds copies of weights, so it does not follow a model that trains on."""

    @torch.inference_mode()
    def __init__(self, model: Transformer) -> None:
        assert model.decoder is not None
        config, self.model = model.config, model
        self.layers = [JoinedLayer(layer) for layer in model.decoder.layers]  # type: ignore[arg-type]
        self.input_norm, self.final_norm = model.decoder.input_norm, model.decoder.final_norm
        self.added_LD = added_positions(model.decoder)
        self.turns: Tensor | None = None
        if config.positions == "rotary":
            positions = torch.arange(config.max_length, device=model.device)
            phases = angles(positions, config.attention_width // config.heads)
            phases = torch.stack([phases, phases, 0 * phases], 1)[:, :, None]  # values do not turn
            self.turns = torch.complex(phases.cos(), phases.sin())


class _Workspace:
    """The projections' outputs and their views by head, which last as long as the batch keeps its size."""

    def __init__(self, config: ModelConfig, sentences: int, beam: int, like: Tensor) -> None:
        self.shape, rows = (sentences, beam), sentences * beam
        self.joined = like.new_empty(rows, 3 * config.attention_width)
        self.source_query = like.new_empty(rows, config.attention_width)
        self.units = like.new_empty(rows, config.ffn_width * (1 + config.gated))
        heads = self.joined.view(sentences, beam, 3, config.heads, -1).permute(0, 2, 3, 1, 4)
        self.query_BHWK, self.key_value_B2HWK = heads[:, 0], heads[:, 1:]
        self.source_query_BHWK = self.source_query.view(sentences, beam, config.heads, -1).transpose(1, 2)
        self.gate, self.values = self.units[:, : config.ffn_width], self.units[:, config.ffn_width :]
        is_complex = config.positions == "rotary" and like.dtype == torch.float32
        self._pairs = self.joined.view(torch.complex64) if is_complex else None
        itself_WW = like.new_full((beam, beam), -torch.inf).fill_diagonal_(0)
        self.itself_TW = itself_WW.repeat(sentences, 1)

    def rotate(self, turns: Tensor) -> None:
        if self._pairs is None:  # half precision has no complex numbers
            self.joined.copy_(self.joined.float().view(torch.complex64).mul_(turns).view(torch.float32))
        else:
            self._pairs.mul_(turns)


class CachedDecoder:
    """Each sentence has equally many hypotheses, which lie next to each other.

    A sentence's hypotheses share one cache, which only grows, and a mask shows each of them its own ancestors.
    So nothing is copied when the beam is reordered.
    """

    def __init__(self, decoder: JoinedDecoder, source: Sequences) -> None:
        model, config = decoder.model, decoder.model.config
        self._decoder, self._config, self._position = decoder, config, 0
        source_SD, padding = model.encode(source), Padding(source, [np.arange(len(source))])
        projected = (layer.source_key_value(source_SD).unflatten(1, (2 * config.heads, -1)) for layer in decoder.layers)
        # Both caches are [B, layer, key or value, H, L, K].
        self._source = torch.stack([padding.pad(both)[0] for both in projected], 1).unflatten(2, (2, -1))
        self._source_pairs, self._written = _pairs(self._source), self._source[..., :0, :]
        self._work = _Workspace(config, len(source), 1, source_SD)
        (self._source_mask,) = padding.key_masks(source_SD.dtype)
        self._ancestry_TL = source_SD.new_zeros(len(source), 0)

    def step(self, ids_T: Tensor) -> Tensor:
        """The final states [T, D] from which the tokens after `ids_T` are predicted."""
        decoder, config, sentences = self._decoder, self._config, len(self._source)
        activation, scale = ACTIVATIONS[config.activation], config.width**0.5 if config.scale_embeddings else 1
        hidden_TD = decoder.input_norm(decoder.added_LD[self._position].add(decoder.model.embed(ids_T), alpha=scale))
        turns = None if decoder.turns is None else decoder.turns[self._position].expand(3, config.heads, -1).flatten()
        self._position += 1
        if self._work.shape != (shape := (sentences, len(ids_T) // sentences)):
            self._work = _Workspace(config, *shape, hidden_TD)
        work, (slots, written, mask) = self._work, self._make_room()
        for layer, slot, own, source in zip(decoder.layers, slots, _pairs(written), self._source_pairs, strict=True):
            layer.own.read(hidden_TD, work.joined)
            if turns is not None:
                work.rotate(turns)
            slot.copy_(work.key_value_B2HWK)
            hidden_TD = layer.own.write(_attend(work.query_BHWK, *own, mask), hidden_TD)
            layer.source.read(hidden_TD, work.source_query)
            hidden_TD = layer.source.write(_attend(work.source_query_BHWK, *source, self._source_mask), hidden_TD)
            layer.ffn.read(hidden_TD, work.units)
            units = activation(work.gate)
            hidden_TD = layer.ffn.write(units.mul_(work.values) if config.gated else units, hidden_TD)
        return decoder.final_norm(hidden_TD)

    def keep(self, parents: Tensor, sentences: np.ndarray | None) -> None:
        """Go on from these hypotheses, and with these sentences if some have ended.

        Only sentences that change their place are copied, so fill the gaps from the end.
        """
        self._ancestry_TL = self._ancestry_TL.index_select(0, parents)
        if sentences is None:
            return
        gaps = np.flatnonzero(sentences != np.arange(len(sentences)))
        into, out_of = (to_device(rows, parents.device) for rows in (gaps, sentences[gaps]))
        for cache in (self._source, self._source_mask, self._written[..., : self._ancestry_TL.shape[1], :]):
            cache.index_copy_(0, into, cache.index_select(0, out_of))
        self._source, self._source_mask, self._written = (
            cache[: len(sentences)] for cache in (self._source, self._source_mask, self._written)
        )
        self._source_pairs = _pairs(self._source)

    def _make_room(self) -> tuple[tuple[Tensor, ...], Tensor, Tensor]:
        """Each layer's slots for this step, the cache up to their end, and the mask [B, 1, W, L] over that."""
        (sentences, beam), used = self._work.shape, self._ancestry_TL.shape[1]
        if used + beam > self._written.shape[-2]:
            old, capacity = self._written, max(2 * used, _FIRST_CAPACITY * beam)
            self._written = old.new_empty(*old.shape[:-2], capacity, old.shape[-1])
            self._written[..., :used, :] = old[..., :used, :]
        self._ancestry_TL = torch.cat([self._ancestry_TL, self._work.itself_TW], 1)
        written = self._written[..., : used + beam, :]
        return written[..., used:, :].unbind(1), written, self._ancestry_TL.view(sentences, 1, beam, -1)


def _pairs(cache: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The keys and values of each layer."""
    parts = cache.flatten(1, 2).unbind(1)
    return list(zip(parts[::2], parts[1::2], strict=True))


def _attend(query_BHWK: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    sentences, _, beam, _ = query_BHWK.shape
    return F.scaled_dot_product_attention(query_BHWK, keys, values, mask).transpose(1, 2).reshape(sentences * beam, -1)
