"""Attention over packed sequences: a variable-length flash kernel on GPUs, buckets of similar lengths elsewhere.

Shape legend for the model: T tokens, S source tokens, B sequences, L positions, D width, H heads, K head width,
V vocabulary.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from mlpt.model.sequences import Sequences, positions_in, to_device

# (query_THK, key_SHK, value_SHK) -> output_THK. It alone knows which tokens may see which.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]

_BUCKET_GROWTH = 1.35  # the longest sequence of a bucket over its shortest
_FEWEST_BUCKET_TOKENS = 256  # below this, a call costs more than the padding that it saves


def packed_attention(
    queries: Sequences, keys: Sequences, like: Tensor, head_width: int, causal: bool = False
) -> Attend:
    """Each sequence of `queries` attends to its own sequence of `keys`."""
    if not _has_flash_kernel(like, head_width):
        # On short sequences, a CPU's kernel takes ten times as long in half precision.
        return _BucketedAttention(queries, keys, causal, torch.float32 if like.is_cpu else like.dtype)
    return partial(  # type: ignore[return-value]
        varlen_attn,
        cu_seq_q=queries.offsets,
        cu_seq_k=keys.offsets,
        max_q=int(queries.lengths.max()),
        max_k=int(keys.lengths.max()),
        window_size=(-1, 0) if causal else (-1, -1),
    )


def _has_flash_kernel(like: Tensor, head_width: int) -> bool:
    return (
        like.is_cuda
        and like.dtype in (torch.float16, torch.bfloat16)
        and head_width % 8 == 0
        and head_width <= 256
        and torch.cuda.get_device_capability(like.device) >= (8, 0)
    )


class Padding:
    """Lays packed tokens out as one rectangle for each bucket of sequences, and back."""

    def __init__(self, sequences: Sequences, buckets: list[np.ndarray]) -> None:
        self._device = sequences.device
        self._lengths = [sequences.lengths[bucket] for bucket in buckets]
        self._shapes = [(len(lengths), int(lengths.max())) for lengths in self._lengths]
        order = np.concatenate(buckets)
        widths = np.concatenate([np.full(*shape) for shape in self._shapes])
        positions = positions_in(widths)
        real = positions < np.repeat(sequences.lengths[order], widths)
        tokens = (np.repeat(sequences.starts[order], widths) + positions) * real
        slots = np.empty(len(sequences.ids), np.int64)
        slots[tokens[real]] = np.flatnonzero(real)
        self._tokens, self._slots, self._unused = (
            to_device(indexes, self._device) for indexes in (tokens, slots, np.flatnonzero(~real))
        )

    def pad(self, packed_THK: Tensor) -> list[Tensor]:
        """A tensor [B, H, L, K] for each bucket. Unused slots repeat a real token, and must be masked or ignored."""
        padded = _Rearrange.apply(packed_THK, self._tokens, self._slots, None)
        parts = padded.split([rows * width for rows, width in self._shapes])
        return [part.unflatten(0, shape).transpose(1, 2) for part, shape in zip(parts, self._shapes, strict=True)]

    def unpad(self, buckets_BHLK: list[Tensor]) -> Tensor:
        padded = torch.cat([bucket.transpose(1, 2).flatten(0, 1) for bucket in buckets_BHLK])
        return _Rearrange.apply(padded, self._slots, self._tokens, self._unused)

    def key_masks(self, dtype: torch.dtype) -> list[Tensor]:
        """For each bucket, what to add to the scores [B, 1, 1, L] so that unused slots go unseen."""
        masks = (np.where(np.arange(lengths.max()) < lengths[:, None], 0, -np.inf) for lengths in self._lengths)
        return [to_device(mask[:, None, None].astype(np.float32), self._device).to(dtype) for mask in masks]


class _Rearrange(torch.autograd.Function):
    """A gather whose gradient is also a gather, where `index_select` would scatter and add."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, indexes: Tensor, inverse: Tensor, unused: Tensor | None) -> Tensor:
        ctx.inverse, ctx.unused = inverse, unused
        return values.index_select(0, indexes)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = gradient.index_select(0, ctx.inverse)
        return gradient if ctx.unused is None else gradient.index_fill_(0, ctx.unused, 0), None, None, None


class _BucketedAttention:
    def __init__(self, queries: Sequences, keys: Sequences, causal: bool, dtype: torch.dtype) -> None:
        buckets = _bucket(np.maximum(queries.lengths, keys.lengths))
        self._queries = Padding(queries, buckets)
        self._keys = self._queries if keys is queries else Padding(keys, buckets)
        self._causal = causal
        # Padding comes last, so the causal mask hides it already.
        self._masks = [None] * len(buckets) if causal else self._keys.key_masks(dtype)
        self._dtype = dtype

    def __call__(self, query_THK: Tensor, key_SHK: Tensor, value_SHK: Tensor) -> Tensor:
        query, key, value = (heads.to(self._dtype) for heads in (query_THK, key_SHK, value_SHK))
        padded = self._queries.pad(query), self._keys.pad(key), self._keys.pad(value)
        outputs = [
            F.scaled_dot_product_attention(query, key, value, mask, is_causal=self._causal)
            for query, key, value, mask in zip(*padded, self._masks, strict=True)
        ]
        return self._queries.unpad(outputs).to(value_SHK.dtype)


def _bucket(lengths: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(-lengths, kind="stable")
    buckets = []
    while len(order):
        longest = lengths[order[0]]
        size = max(np.count_nonzero(lengths[order] * _BUCKET_GROWTH >= longest), _FEWEST_BUCKET_TOKENS // longest)
        buckets.append(order[:size])
        order = order[size:]
    return buckets
