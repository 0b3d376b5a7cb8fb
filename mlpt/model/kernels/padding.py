"""Rectangles for the attention kernels that cannot read packed tokens. Shapes: see attention.py."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mlpt.model.sequences import Sequences, positions_in, to_device


class Padding:
    """Lays packed tokens out as one rectangle for each bucket of sequences, and back."""

    def __init__(self, sequences: Sequences, buckets: list[np.ndarray], multiple: int = 1) -> None:
        self._device = sequences.device
        self._lengths = [sequences.lengths[bucket] for bucket in buckets]
        self.shapes = [(len(lengths), -(-int(lengths.max()) // multiple) * multiple) for lengths in self._lengths]
        order = np.concatenate(buckets)
        widths = np.concatenate([np.full(*shape) for shape in self.shapes])
        positions = positions_in(widths)
        real = positions < np.repeat(sequences.lengths[order], widths)
        tokens = (np.repeat(sequences.starts[order], widths) + positions) * real
        slots = np.empty(len(sequences.ids), np.int64)
        slots[tokens[real]] = np.flatnonzero(real)
        self.tokens, self.slots, self.unused = (
            to_device(indexes, self._device) for indexes in (tokens, slots, np.flatnonzero(~real))
        )

    def pad(self, packed_THK: Tensor) -> list[Tensor]:
        """A tensor [B, H, L, K] for each bucket. Unused slots repeat a real token, and must be masked or ignored."""
        padded = _Rearrange.apply(packed_THK, self.tokens, self.slots, None)
        parts = padded.split([rows * width for rows, width in self.shapes])
        return [part.unflatten(0, shape).transpose(1, 2) for part, shape in zip(parts, self.shapes, strict=True)]

    def unpad(self, buckets_BHLK: list[Tensor]) -> Tensor:
        padded = torch.cat([bucket.transpose(1, 2).flatten(0, 1) for bucket in buckets_BHLK])
        return _Rearrange.apply(padded, self.slots, self.tokens, self.unused)

    def key_masks(self, dtype: torch.dtype) -> list[Tensor]:
        """For each bucket, what to add to the scores [B, 1, 1, L] so that unused slots go unseen."""
        buckets = zip(self._lengths, self.shapes, strict=True)
        masks = (np.where(np.arange(width) < lengths[:, None], 0, -np.inf) for lengths, (_, width) in buckets)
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
