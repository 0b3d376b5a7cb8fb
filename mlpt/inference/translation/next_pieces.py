"""The likeliest next pieces of each hypothesis. With a small model, this is half of the work of a search."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.model.kernels.products import aligned
from mlpt.model.kernels.projections import Projection
from mlpt.model.sequences import to_device

_BLOCK = 64
_GPU_LOGITS = 1 << 28  # at a time, which is 1 GB
_CPU_ROWS = 256  # enough for a fast product, and few enough that the allocator reuses the logits' memory


class NextPieces:
    def __init__(self, embedding_VD: Tensor, eos: int, banned: np.ndarray) -> None:
        weight_VD, self._eos = aligned(embedding_VD), eos
        self._project: Callable[[Tensor], Tensor] = Projection(weight_VD)
        if not weight_VD.is_cpu and weight_VD.dtype != torch.float32:  # half precision would round close logits to ties
            self._project = partial(torch.mm, mat2=weight_VD.T, out_dtype=torch.float32)
        padding = np.arange(len(embedding_VD), len(weight_VD))
        self._banned = to_device(np.concatenate([banned, padding]), weight_VD.device)
        self._chunk_rows = _CPU_ROWS if weight_VD.is_cpu else _GPU_LOGITS // len(weight_VD)
        self._within_block = torch.arange(_BLOCK)
        self._after_blocks = torch.arange(len(embedding_VD) // _BLOCK * _BLOCK, len(embedding_VD))

    def __call__(self, hidden_TD: Tensor, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row, at least its `count` best ways to go on, their log-probabilities, and that of ending."""
        chunks = hidden_TD.split(self._chunk_rows) if len(hidden_TD) > self._chunk_rows else [hidden_TD]
        found = zip(*(self._best(chunk, count + 1) for chunk in chunks), strict=True)
        ids, logits, sums = (np.concatenate([part.cpu().numpy() for part in parts]) for parts in found)
        log_probs = logits * math.log(2) - np.log(sums)
        return ids, np.where(ids == self._eos, -np.inf, log_probs[:, :-1]), log_probs[:, -1]

    def _best(self, hidden_TD: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The best ids; their logits and that of </s>, less the highest; and the sum that normalises them."""
        # In base 2, since a CPU raises 2 to a power twice as fast as e.
        logits_TV = self._project(hidden_TD / math.log(2)).float().index_fill_(1, self._banned, -torch.inf)
        best, ids = self._top(logits_TV, min(count, logits_TV.shape[1]))
        chosen = logits_TV.sub_(best[:, :1]).gather(1, F.pad(ids, (0, 1), value=self._eos))
        return ids, chosen, logits_TV.exp2_().sum(1, keepdim=True)

    def _top(self, logits_TV: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """`topk`, which is not vectorised on a CPU. The best logits lie in the blocks with the highest maxima."""
        rows, blocks = len(logits_TV), logits_TV.shape[1] // _BLOCK
        if not logits_TV.is_cpu or blocks < 2 * count:
            return logits_TV.topk(count)
        maxima = logits_TV[:, : blocks * _BLOCK].view(rows, blocks, _BLOCK).amax(2)
        ids = self._within_block.add(maxima.topk(count).indices[:, :, None], alpha=_BLOCK).flatten(1)
        ids = torch.cat([ids, self._after_blocks.expand(rows, -1)], 1)
        best, places = logits_TV.gather(1, ids).topk(count)
        return best, ids.gather(1, places)
