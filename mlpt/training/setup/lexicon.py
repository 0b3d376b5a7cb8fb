"""Starts each new piece from the known pieces that it translates, which the pairs show."""

import numpy as np
import torch
import torch.nn.functional as F

from mlpt.data.lexicons.pieces import piece_links
from mlpt.data.store import Store
from mlpt.model.transformer import Transformer


@torch.no_grad()
def start_from_translations(transformer: Transformer, store: Store, first_new_row: int, share: float) -> None:
    """Move the new pieces' rows this share of the way toward their translations', in place."""
    links = piece_links(store)
    new, known, counts = (
        each[(links.pieces >= first_new_row) & (links.translations < first_new_row)] for each in links
    )
    if not len(new):
        return
    rows, starts, owners = np.unique(new, return_index=True, return_inverse=True)
    # Squaring keeps a piece's likely translations, and drops the many pieces that only stood beside it.
    weights = counts**2 / np.bincount(owners, counts**2)[owners]
    for table_VD in (table for table in (transformer.embedding, transformer.output_embedding) if table is not None):
        ids, offsets, weights_N = torch.from_numpy(known), torch.from_numpy(starts), torch.from_numpy(weights).float()
        means_ND = F.embedding_bag(ids, table_VD, offsets, mode="sum", per_sample_weights=weights_N)
        rows_N = torch.from_numpy(rows)
        table_VD[rows_N] = table_VD[rows_N].lerp(means_ND, share)
