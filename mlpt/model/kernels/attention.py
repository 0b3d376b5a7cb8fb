"""Attention over packed sequences: a variable-length flash kernel on GPUs, buckets of similar lengths elsewhere.

Without that kernel, a window or a relative bias over long sequences is left to long_attention.py.

Shape legend for the model: T tokens, S source tokens, B sequences, L positions, D width, H heads, K head width,
V vocabulary, O offsets of a key from its query, from the farthest before it to the farthest after it.
"""

__lazy_modules__ = ["torch.nn.attention.varlen"]  # it loads the compiler, which takes as long as torch

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import log2

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.varlen import varlen_attn

from mlpt.hardware import hardware_of
from mlpt.model.kernels.cpu_attention import CpuAttention
from mlpt.model.kernels.long_attention import BandAttention, Sight, attend_by_rows
from mlpt.model.kernels.padding import Padding
from mlpt.model.kernels.products import compiles_each_shape
from mlpt.model.sequences import Sequences

# (query_THK, key_SHK, value_SHK) -> output_THK. It alone knows which tokens may see which.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]

_BUCKET_GROWTH = 1.35  # the longest sequence of a bucket over its shortest
_FEWEST_BUCKET_TOKENS = 256  # below this, a call costs more than the padding that it saves
_OUT_OF_SIGHT = -3e4  # finite, or an unused slot with no real token in its window would give NaN
_SHORT_LENGTH = 32  # in float32, torch's CPU kernel is the faster one above this
_LONG_LENGTH = 512  # above this, nothing is held for every pair of a query and a key


def packed_attention(
    queries: Sequences,
    keys: Sequences,
    like: Tensor,
    heads: int,
    head_width: int,
    causal: bool = False,
    window: int = 0,
    bias_HO: Tensor | None = None,
) -> Attend:
    """Each sequence of `queries` attends to its own sequence of `keys`.

    With a `window`, a token sees only that many others on each side. `bias_HO` is added to the scores.
    """
    if bias_HO is None and has_flash_kernel(like, head_width):
        return partial(  # type: ignore[return-value]
            varlen_attn,
            cu_seq_q=queries.offsets,
            cu_seq_k=keys.offsets,
            max_q=int(queries.lengths.max()),
            max_k=int(keys.lengths.max()),
            window_size=(window or -1, 0 if causal else window or -1),
        )
    dtype = torch.float32 if like.is_cpu and like.dtype == torch.float16 else like.dtype
    lengths = np.maximum(queries.lengths, keys.lengths)
    longest = int(lengths.max())
    window *= window < longest - 1
    sight = partial(_sight, causal, window, bias_HO, dtype, queries.device)
    if window and longest > max(3 * window, _SHORT_LENGTH):
        return partial(_in_precision, dtype, BandAttention(queries, window, sight))
    buckets, multiple = _bucket(lengths, like.is_cpu), 4 if compiles_each_shape(like) else 1
    own = Padding(queries, buckets, multiple)
    seen = own if keys is queries else Padding(keys, buckets, multiple)
    is_plain, is_long = not window and bias_HO is None, longest > _LONG_LENGTH
    is_many_short = len(keys) > 1 and keys.lengths.mean() < _SHORT_LENGTH
    if like.is_cpu and not is_long and (dtype == torch.bfloat16 or is_many_short):
        masks = _masks(seen, None if is_plain and not causal else sight, causal, dtype)
        return partial(_in_precision, dtype, CpuAttention(own, seen, masks, heads))
    kernels: list[Attend]
    if is_long and not (is_plain and (like.is_cpu or head_width % 8 == 0)):  # or torch would hold every score
        kernels = [partial(attend_by_rows, sight, unused) for unused in seen.key_masks(dtype)]
    elif is_plain and (causal or not len(seen.unused)):  # which torch's kernels do faster without a mask
        kernels = [partial(_attend, None, causal)] * len(buckets)
    else:
        kernels = [partial(_attend, mask, False) for mask in _masks(seen, None if is_plain else sight, causal, dtype)]
    return partial(_in_precision, dtype, partial(_attend_in_buckets, own, seen, kernels))


def bias_at(bias_HO: Tensor, offsets: Tensor) -> Tensor:
    """[H, ...]. Offsets beyond the table have the bias of its ends."""
    reach = bias_HO.shape[1] // 2
    return bias_HO.index_select(1, (offsets.clamp(-reach, reach) + reach).flatten()).unflatten(1, offsets.shape)


def _sight(
    causal: bool, window: int, bias_HO: Tensor | None, dtype: torch.dtype, device: torch.device, *positions: range
) -> Tensor:
    """What to add to the scores [1, H or 1, queries, keys] of the queries and keys at these positions."""
    queries, keys = (torch.arange(own.start, own.stop, dtype=torch.int32, device=device) for own in positions)
    offsets = keys - queries[:, None]
    if bias_HO is None:
        mask = torch.zeros_like(offsets, dtype=dtype)[None]
    else:  # in float32, where the gradients of thousands of scores add up in each entry
        mask = bias_at(bias_HO.float(), offsets).to(dtype)
    if window:
        mask = mask.masked_fill(offsets.abs() > window, _OUT_OF_SIGHT)
    return (mask.masked_fill(offsets > 0, -torch.inf) if causal else mask)[None]


def _masks(keys: Padding, sight: Sight | None, causal: bool, dtype: torch.dtype) -> list[Tensor]:
    """For each bucket, what to add to its scores [B, H, L, L]. Any of these sizes may be 1."""
    if sight is None:
        return keys.key_masks(dtype)
    positions = range(max(width for _, width in keys.shapes))
    shared_1HLL = sight(positions, positions)
    masks = [shared_1HLL[..., :width, :width] for _, width in keys.shapes]
    if causal:  # padding comes last, so it is hidden already
        return masks
    return [own + unused for own, unused in zip(masks, keys.key_masks(dtype), strict=True)]


def _in_precision(dtype: torch.dtype, attend: Attend, query_THK: Tensor, key_SHK: Tensor, value_SHK: Tensor) -> Tensor:
    return attend(query_THK.to(dtype), key_SHK.to(dtype), value_SHK.to(dtype)).to(value_SHK.dtype)


def has_flash_kernel(like: Tensor, head_width: int) -> bool:
    is_half = like.dtype in (torch.float16, torch.bfloat16)
    return hardware_of(like.device).has_flash_attention and is_half and head_width % 8 == 0 and head_width <= 256


@contextmanager
def without_cudnn() -> Iterator[None]:
    """torch prefers cuDNN on an H100, which builds a plan for each new shape: for each batch and decoding step."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def _attend(mask: Tensor | None, causal: bool, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if key.is_cpu and key.shape[2] > _LONG_LENGTH:  # each head is read many times, so it pays to gather it
        key, value = key.contiguous(), value.contiguous()
    return F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)


def _attend_in_buckets(
    queries: Padding, keys: Padding, kernels: list[Attend], query_THK: Tensor, key_SHK: Tensor, value_SHK: Tensor
) -> Tensor:
    """Each bucket's kernel takes and gives [B, H, L, K]."""
    padded = zip(kernels, queries.pad(query_THK), keys.pad(key_SHK), keys.pad(value_SHK), strict=True)
    return queries.unpad([kernel(*bucket) for kernel, *bucket in padded])


def _bucket(lengths: np.ndarray, is_cpu: bool) -> list[np.ndarray]:
    order = np.argsort(-lengths, kind="stable")
    buckets = []
    while len(order):
        longest = lengths[order[0]]
        size = max(np.count_nonzero(lengths[order] * _BUCKET_GROWTH >= longest), _FEWEST_BUCKET_TOKENS // longest)
        if is_cpu and longest > _LONG_LENGTH:  # where a call costs nothing beside the padding
            size = np.count_nonzero(lengths[order] == longest)
        elif size < len(order):  # few different shapes, for the kernels that are compiled for each
            size = 2 ** round(log2(size))
        buckets.append(order[:size])
        order = order[size:]
    return buckets
