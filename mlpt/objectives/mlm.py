"""Masked language modelling. Only the chosen positions reach the vocabulary."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from mlpt.batching.batch import View
from mlpt.batching.masking import mask_counts
from mlpt.batching.plan import Plan
from mlpt.batching.streams import Kind
from mlpt.config import MlmConfig
from mlpt.model.loss import chunked_cross_entropy
from mlpt.objectives.base import BY_LANGUAGE, Objective, Passes, Result, tally_by_language


class Mlm(Objective[MlmConfig]):
    validates = True

    def kinds(self) -> set[Kind]:
        return {Kind.MONO}

    def count(self, plan: Plan) -> int:
        examples = plan[Kind.MONO]
        return int(mask_counts(examples.lengths[:, 0], examples.keys, self.config.rate).sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        model, masked = passes.model, passes.batch.masked
        assert masked is not None
        hidden_TD = model.mlm_transform(passes.encoded(View.MASKED).index_select(0, passes.tensor(masked.positions)))
        loss, nll_T = chunked_cross_entropy(hidden_TD, model.embedding, passes.tensor(masked.targets), model.mlm_bias)
        languages = np.repeat(passes.batch.languages(View.MASKED), masked.sequences.lengths)[masked.positions]
        tally = tally_by_language(nll_T, passes.tensor(languages), self.setup.languages)
        weight = passes.weight(Kind.MONO)
        return Result(weight * loss, {BY_LANGUAGE: weight * tally})
