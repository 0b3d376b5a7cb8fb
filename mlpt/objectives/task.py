"""Classifies sentences, or tags words, with the head that the model keeps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.config import ObjectiveConfig
from mlpt.data.batching.batch import Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Kind
from mlpt.model.sequences import Sequences, positions_in
from mlpt.objectives.base import Objective, Passes, Result, Setup


class Task(Objective[ObjectiveConfig]):
    """A sentence has one stored label. For tagging, each piece has its word's.

    A long text comes in several parts, and its state is the mean over all of them.
    """

    validates = True

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if Kind.LABELLED in setup.kinds else "there is no --task"

    def needs(self) -> Needs:
        return Needs.of(View.LABELLED)

    def count(self, plan: Plan) -> int:
        return int(plan[Kind.LABELLED].lengths[:, 1].sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        head, batch, states_TD = passes.model.label_head, passes.batch, passes.encoded(View.LABELLED)
        part, view, labels = batch.parts[Kind.LABELLED], batch.views[View.LABELLED], batch.labels
        assert head is not None and labels is not None and batch.starts_word is not None
        lengths, counts = part.examples.lengths.T
        if self.setup.model.label_unit == "words":
            pieces = np.repeat(view.starts + 1, view.lengths - 2) + positions_in(view.lengths - 2)
            states_ND = states_TD.index_select(0, passes.tensor(pieces))
            firsts = np.flatnonzero(batch.starts_word | (positions_in(counts) == 0))
        else:
            last_parts = np.searchsorted((view.lengths - 2).cumsum(), lengths.cumsum())
            texts = replace(view, lengths=np.diff(view.lengths.cumsum()[last_parts], prepend=0))
            states_ND, firsts = texts.mean(states_TD).to(states_TD.dtype), np.arange(len(labels))
        logits_NC = head(states_ND).float()
        loss = F.cross_entropy(logits_NC, passes.tensor(labels), reduction="sum")

        # What `predict` answers: the head is linear, so a word's logits are the mean of its pieces'.
        answered = Sequences(labels, np.diff(firsts, append=len(labels)), view.device)
        logits_AC, labels_A = answered.mean(logits_NC.detach()), passes.tensor(labels[firsts])
        losses_A = F.cross_entropy(logits_AC, labels_A, reduction="none")
        languages_A = passes.tensor(np.repeat(part.examples.languages[:, 0], counts)[firsts])
        result = self.result_by_language(loss, losses_A, languages_A, part.weight)
        right_A = (logits_AC.argmax(1) == labels_A).float()
        result.tallies["accuracy"] = part.weight * torch.stack([right_A.sum(), right_A.new_full((), len(firsts))])
        return result
