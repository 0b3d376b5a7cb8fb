"""Trains only the pieces that a run's data holds: `train.pieces=used`.

A parent for 200 languages has two fifths of its weights in its embedding, and spends as much of its arithmetic on
logits, nearly all for pieces that the data never has. Their rows stay frozen here. The loss scores the used pieces and
a sample of the others, each of which counts for as many as it stands for (Jean et al., 2015).
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.data.batching.copying import number_ids
from mlpt.data.store import Store
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.model.transformer import PIECE_TENSORS, Transformer
from mlpt.text.tokenizer import Tokenizer
from mlpt.training.curriculum import Curriculum

ROWS = "_rows"  # ends the name of the parameter that has a table's trained rows
_SAMPLED_PIECES = 2048


def trained_ids(curriculum: Curriculum) -> np.ndarray | None:
    """None stands for all."""
    config = curriculum.config
    if config.train.pieces == "all":
        return None
    return used_ids(curriculum.store, curriculum.vocabulary, bool(config.sampling.copy_share))


def used_ids(store: Store, vocabulary: Tokenizer, copies_numbers: bool = False) -> np.ndarray:
    """Those that training reads or writes. A checkpoint's rows are in this order, so it must stay.

    Another language's tag would get only the softmax's faint push, which the optimiser raises to a full step.
    """
    is_used, shards = np.zeros(len(vocabulary), bool), store.split("train")
    is_used[vocabulary.mask] = True
    for tag in {vocabulary.tag(code) for shard in shards.values() for code in shard.languages}:
        for frame in (vocabulary.source_frame, vocabulary.target_frame):
            is_used[frame.around((), tag, tag)] = True
    for shard in shards:
        is_used[store.tokens(shard)] = True
    if copies_numbers:
        is_used[number_ids(vocabulary)] = True
    return np.flatnonzero(is_used)


def scored_count(used: int, vocab_size: int) -> int:
    """How many pieces the loss scores. Whole blocks keep a GPU's products aligned."""
    return min(vocab_size, (used + _SAMPLED_PIECES) // 64 * 64)


class UsedPiecesTransformer(Transformer):
    """The used rows of each table are stale, and never read, until `merge_rows` writes them."""

    turn = 0  # which sample of the other pieces is scored
    used_ids_U: Tensor
    other_ids_O: Tensor
    slots_V: Tensor  # each piece's place among the used ones, or -1

    def train_only(self, ids: np.ndarray) -> None:
        slots = np.full(len(self.embedding), -1)
        slots[ids] = np.arange(len(ids))
        for name, values in {"used_ids_U": ids, "other_ids_O": np.flatnonzero(slots < 0), "slots_V": slots}.items():
            self.register_buffer(name, torch.from_numpy(values).to(self.device), persistent=False)
        for name in PIECE_TENSORS:
            if (table := getattr(self, name)) is not None:
                setattr(self, name + ROWS, nn.Parameter(table.detach()[self.used_ids_U], table.requires_grad))
                # A copy, since it is written to, and since a view would keep the parent's whole file mapped.
                setattr(self, name, nn.Parameter(table.detach().clone(), requires_grad=False))

    def merge_rows(self, weights: dict[str, Tensor]) -> None:
        """In place, which spares a copy of the tables."""
        for name in PIECE_TENSORS:
            if name in weights:
                weights[name].index_copy_(0, self.used_ids_U.to(weights[name].device), weights.pop(name + ROWS))

    def embed(self, ids_T: Tensor) -> Tensor:
        """Back-translation and masking may bring any piece."""
        slots_T = self.slots_V[ids_T]
        used_TD = F.embedding(slots_T.clamp_min(0), getattr(self, "embedding" + ROWS))
        return torch.where(slots_T[:, None] >= 0, used_TD, super().embed(ids_T))

    def cross_entropy(
        self, hidden_TD: Tensor, targets_T: Tensor, masked: bool = False, **options: Any
    ) -> tuple[Tensor, Tensor]:
        used, others = len(self.used_ids_U), len(self.other_ids_O)
        count = scored_count(used, used + others) - used
        places = torch.arange(count, device=targets_T.device) * others // max(1, count) + self.turn
        sampled = self.other_ids_O[places % max(1, others)]
        lift = F.pad(torch.full_like(sampled, math.log(others / count) if count else 0, dtype=torch.float32), (used, 0))

        def scored(name: str) -> Tensor:
            return torch.cat([getattr(self, name + ROWS), getattr(self, name)[sampled]])

        if teacher := options.get("teacher"):
            ids, (states_TD, weight_VD, bias_V) = torch.cat([self.used_ids_U, sampled]), teacher
            options["teacher"] = states_TD, weight_VD[ids], lift if bias_V is None else lift + bias_V[ids]
        table = "embedding" if masked or self.config.tied_output else "output_embedding"
        bias = "mlm_bias" if masked else "output_bias"
        bias_C = lift if getattr(self, bias) is None else lift + scored(bias)
        return chunked_cross_entropy(hidden_TD, scored(table), self.slots_V[targets_T], bias_C, **options)
