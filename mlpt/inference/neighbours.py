"""Exact nearest neighbours among sentence vectors."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_NEIGHBOURS = 4
_SIMILARITIES_AT_ONCE = 1 << 24


def nearest(
    queries: np.ndarray, documents: np.ndarray, top: int = 1, margin: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the indexes [queries, top] of each query's closest documents, by cosine.

    With `margin`, the cosine is divided by the mean cosine of both sentences with their nearest neighbours on the
    other side (Artetxe and Schwenk, 2019). That discounts a sentence that is close to everything.
    """
    found = [scores_QN.topk(min(top, len(documents))) for scores_QN in similarities(queries, documents, margin)]
    return torch.cat([best.values for best in found]).numpy(), torch.cat([best.indices for best in found]).numpy()


def similarities(queries: np.ndarray, documents: np.ndarray, margin: bool = False) -> Iterator[Tensor]:
    """The scores [queries, documents] that `nearest` ranks, for some queries at a time."""
    queries_QD, documents_ND = unit_vectors(queries), unit_vectors(documents)
    if margin:
        crowding_N = torch.cat([_crowding(cosines) for cosines in _cosines(documents_ND, queries_QD)])
    for scores_QN in _cosines(queries_QD, documents_ND):
        if margin:
            scores_QN /= ((_crowding(scores_QN)[:, None] + crowding_N) / 2).clamp_(min=1e-6)
        yield scores_QN


def unit_vectors(vectors: np.ndarray) -> Tensor:
    return F.normalize(torch.from_numpy(vectors), dim=1)


def _cosines(rows: Tensor, columns: Tensor) -> Iterator[Tensor]:
    return (chunk @ columns.T for chunk in rows.split(max(1, _SIMILARITIES_AT_ONCE // len(columns))))


def _crowding(cosines: Tensor) -> Tensor:
    return cosines.topk(min(_NEIGHBOURS, cosines.shape[1])).values.mean(1)
