"""Masked language modelling. Only the chosen positions reach the vocabulary."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from torch import Tensor

from mlpt.config import MlmConfig
from mlpt.data.batching.batch import Needs, View
from mlpt.data.batching.masking import mask_counts
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Kind
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.objectives.base import NO_TEXT, Objective, Passes, Result, Setup


class Mlm(Objective[MlmConfig]):
    validates = True
    view: ClassVar[View] = View.MASKED

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if Kind.MONO in setup.kinds else NO_TEXT

    def needs(self) -> Needs:
        return Needs.of(self.view)

    def count(self, plan: Plan) -> int:
        examples = plan[Kind.MONO]
        return int(mask_counts(examples.lengths[:, 0], examples.keys, self.config.rate).sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        model, masked, part = passes.model, passes.batch.masked[self.view], passes.batch.parts[self.view.kind]
        hidden_TD = model.mlm_transform(passes.encoded(self.view).index_select(0, passes.tensor(masked.positions)))
        loss, nll_T = chunked_cross_entropy(hidden_TD, model.embedding, passes.tensor(masked.targets), model.mlm_bias)
        languages = np.repeat(part.examples.languages.ravel(), part.examples.lengths.ravel() + 2)[masked.positions]
        return self.result_by_language(loss, nll_T, passes.tensor(languages), part.weight)
