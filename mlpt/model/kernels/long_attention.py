"""Attention over long sequences with no flash kernel, in memory that grows linearly. Shapes: see attention.py.

N is blocks of queries, C the queries of one block, and R the keys within that block's reach.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from mlpt.model.sequences import Sequences, to_device

# (positions of queries, positions of keys) -> what to add to their scores [1, H or 1, queries, keys]
Sight = Callable[[range, range], Tensor]

_ALIGNMENT = 16  # of a mask's rows, which a GPU's kernel would otherwise copy
_QUERIES_AT_ONCE = 256


class BandAttention:
    """Local attention in linear time.

    The packed tokens are cut into blocks, wherever the sequences end. Each block attends to the few blocks around it,
    which are a view of the keys, and a mask hides what is outside the window or in another sequence.
    """

    def __init__(self, sequences: Sequences, window: int, sight: Sight) -> None:
        self._block = block = -(-window // (2 * _ALIGNMENT)) * _ALIGNMENT  # larger ones waste more, smaller start more
        self._margin = margin = -(-window // block) * block
        self._filler = -len(sequences.ids) % block
        # The filler is one more sequence, so that each of its queries has a key.
        owners = np.repeat(np.arange(len(sequences)), sequences.lengths)
        owners = to_device(np.pad(owners, (margin, self._filler + margin), constant_values=-1), sequences.device)
        owners_NR = owners.unfold(0, block + 2 * margin, block)
        is_apart_N1CR = owners_NR[:, None, margin:-margin, None] != owners_NR[:, None, None]
        self._mask_NHCR = torch.where(is_apart_N1CR, -torch.inf, sight(range(block), range(-margin, block + margin)))

    def __call__(self, query_THK: Tensor, key_THK: Tensor, value_THK: Tensor) -> Tensor:
        filled_THK = F.pad(query_THK, (0, 0, 0, 0, 0, self._filler)) if self._filler else query_THK
        query_NHCK = filled_THK.unflatten(0, (-1, self._block)).transpose(1, 2)
        keys, values = (_Reach.apply(each, self._block, self._margin).transpose(1, 2) for each in (key_THK, value_THK))
        output_NHCK = F.scaled_dot_product_attention(query_NHCK, keys, values, self._mask_NHCR)
        return output_NHCK.transpose(1, 2).flatten(0, 1)[: len(query_THK)]


class _Reach(torch.autograd.Function):
    """[N, R, H, K], overlapping views. The gradient is a few sums, where that of `unfold` visits value by value."""

    @staticmethod
    def forward(ctx: Any, packed_THK: Tensor, block: int, margin: int) -> Tensor:
        ctx.block, ctx.own = block, slice(margin, margin + len(packed_THK))
        padded = F.pad(packed_THK, (0, 0, 0, 0, margin, -len(packed_THK) % block + margin))
        return padded.unfold(0, block + 2 * margin, block).movedim(3, 1)

    @staticmethod
    def backward(ctx: Any, gradient_NRHK: Tensor) -> tuple[Tensor, None, None]:
        parts = gradient_NRHK.split(ctx.block, 1)
        sums_NCHK = gradient_NRHK.new_zeros(len(gradient_NRHK) + len(parts) - 1, *parts[0].shape[1:])
        for shift, part_NCHK in enumerate(parts):
            sums_NCHK[shift : shift + len(part_NCHK)] += part_NCHK
        return sums_NCHK.flatten(0, 1)[ctx.own], None, None


def attend_by_rows(sight: Sight, unused_B11L: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """[B, H, L, K], where each pair has a mask or a bias of its own: a few rows at a time, and again for gradients."""

    def attend(start: int, rows_BHCK: Tensor) -> Tensor:
        mask = sight(range(start, start + rows_BHCK.shape[2]), range(key.shape[2]))
        return F.scaled_dot_product_attention(rows_BHCK, key, value, mask + unused_B11L)

    run = (
        partial(checkpoint, attend, use_reentrant=False, preserve_rng_state=False)
        if torch.is_grad_enabled()
        else attend
    )
    parts = enumerate(query.split(_QUERIES_AT_ONCE, 2))
    return torch.cat([run(index * _QUERIES_AT_ONCE, rows) for index, rows in parts], 2)
