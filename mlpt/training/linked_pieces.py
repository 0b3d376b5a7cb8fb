"""Lets related pieces learn from each other: `train.linked_pieces`.

In training, a piece's embedding is a weighted sum of rows: its own, those of its likeliest translations, and those of
the two halves that spell it. A rare piece then starts out near its relatives, and every use of one trains the others.
The sums are what is saved, so the finished model is a plain one.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.data.lexicons.pieces import piece_links
from mlpt.data.store import Store
from mlpt.model.config import ModelConfig
from mlpt.model.sequences import Sequences, positions_in
from mlpt.model.transformer import Transformer
from mlpt.text.tokenizer import Tokenizer

_TRANSLATIONS, _HALF_WEIGHT = 4, 0.6
_LINKS = 1 + _TRANSLATIONS + 2
_WEIGHT_STEPS = 256  # multiples of its inverse are exact in every precision


def links_of(store: Store, vocabulary: Tokenizer) -> dict[str, Tensor]:
    """The buffers of a `LinkedTransformer`."""
    size = len(vocabulary)
    ids_VL, weights_VL = np.arange(size).repeat(_LINKS).reshape(size, _LINKS), np.zeros((size, _LINKS))
    weights_VL[:, 0] = 1

    pieces, translations, counts = piece_links(store)
    totals = np.bincount(pieces, counts, size) + 1
    strengths = counts / np.sqrt(totals[pieces] * totals[translations]) * (pieces != translations)
    order, ranks = np.lexsort((-strengths, pieces)), positions_in(np.bincount(pieces, minlength=size))
    kept, places = order[ranks < _TRANSLATIONS], 1 + ranks[ranks < _TRANSLATIONS]
    ids_VL[pieces[kept], places], weights_VL[pieces[kept], places] = translations[kept], strengths[kept]

    for piece, halves in _halves(vocabulary).items():
        ids_VL[piece, -2:], weights_VL[piece, -2:] = halves, _HALF_WEIGHT
    weights_VL = (_WEIGHT_STEPS * weights_VL / np.linalg.norm(weights_VL, axis=1, keepdims=True)).round()
    return {"links_VL": torch.from_numpy(ids_VL), "link_weights_VL": torch.from_numpy(weights_VL / _WEIGHT_STEPS)}


def _halves(vocabulary: Tokenizer) -> dict[int, tuple[int, int]]:
    """Of a piece's ways to be two others, that whose rarer half is commonest. Common pieces have low ids."""
    ids, found = {piece: index for index, piece in enumerate(vocabulary.pieces)}, {}
    for piece, index in ids.items():
        cuts = ((piece[:at], piece[at:]) for at in range(1, len(piece)))
        if ways := [cut for cut in cuts if cut[0] in ids and cut[1] in ids]:
            left, right = min(ways, key=lambda cut: max(ids[half] * (len(half) > 1) for half in cut))
            found[index] = ids[left], ids[right]
    return found


class LinkedTransformer(Transformer):
    """Its links are part of its state, so a checkpoint holds them. Until they are loaded, each piece stands alone."""

    links_VL: Tensor
    link_weights_VL: Tensor

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.register_buffer("links_VL", torch.arange(vocab_size)[:, None].repeat(1, _LINKS))
        self.register_buffer("link_weights_VL", F.pad(torch.ones(vocab_size, 1), (0, _LINKS - 1)))

    def merge_links(self, weights: dict[str, Tensor]) -> None:
        weights["embedding"] = self._summed(weights["embedding"])
        del weights["links_VL"], weights["link_weights_VL"]

    def encode_layers(self, source: Sequences, wanted: Sequence[int] = ()) -> list[Tensor]:
        """Every pass begins here. Its decoder and its losses then read the same sums."""
        self._sums_VD = self._summed(self.embedding)
        return super().encode_layers(source, wanted)

    @property
    def piece_embedding(self) -> Tensor:
        return self._sums_VD

    def _summed(self, rows_VD: Tensor) -> Tensor:
        links_VL, weights_VL = self.links_VL.to(rows_VD.device), self.link_weights_VL.to(rows_VD)
        return F.embedding_bag(links_VL, rows_VD, mode="sum", per_sample_weights=weights_VL)
