"""Classifies sentences, or tags words, with the head that the model keeps."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.batching.batch import Needs, View
from mlpt.batching.plan import Plan
from mlpt.batching.streams import Kind
from mlpt.config import ObjectiveConfig
from mlpt.model.sequences import positions_in
from mlpt.objectives.base import Objective, Passes, Result, Setup


class Task(Objective[ObjectiveConfig]):
    """A sentence has one stored label. For tagging, each piece has its word's."""

    validates = True

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if Kind.LABELLED in setup.kinds else "there is no --task"

    def needs(self) -> Needs:
        return Needs.of(View.LABELLED)

    def count(self, plan: Plan) -> int:
        return int(plan[Kind.LABELLED].lengths[:, 1].sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        head, part, labels = passes.model.label_head, passes.batch.parts[Kind.LABELLED], passes.batch.labels
        assert head is not None and labels is not None
        counts, states_TD = part.examples.lengths[:, 1], passes.encoded(View.LABELLED)
        if self.setup.model.label_unit == "words":
            pieces = np.repeat(passes.batch.views[View.LABELLED].starts + 1, counts) + positions_in(counts)
            states_ND = states_TD.index_select(0, passes.tensor(pieces))
        else:
            states_ND = passes.pooled(View.LABELLED).to(states_TD.dtype)
        logits_NC, labels_N = head(states_ND).float(), passes.tensor(labels)
        losses_N = F.cross_entropy(logits_NC, labels_N, reduction="none")
        languages_N = passes.tensor(np.repeat(part.examples.languages[:, 0], counts))
        result = self.result_by_language(losses_N.sum(), losses_N.detach(), languages_N, part.weight)
        right_N = (logits_NC.argmax(1) == labels_N).float()
        result.tallies["accuracy"] = part.weight * torch.stack([right_N.sum(), right_N.new_full((), len(labels))])
        return result
