"""Translation in any direction. The decoder's first token names the target language."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from mlpt.data.batching.batch import SOURCE, Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import PAIRS
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.objectives.base import NO_DECODER, NO_PAIRS, Decay, Objective, ObjectiveConfig, Passes, Result, Setup


class TranslationConfig(ObjectiveConfig):
    label_smoothing: Decay = 0.1


class Translation[Settings: TranslationConfig](Objective[Settings]):
    defaults = TranslationConfig()
    validates = True

    @property
    def source(self) -> View:
        return SOURCE

    @staticmethod
    def obstacle(config: Settings, setup: Setup) -> str | None:
        if not setup.streams(PAIRS):
            return NO_PAIRS
        return None if setup.model.decoder_layers else NO_DECODER

    def needs(self) -> Needs:
        return Needs.of(self.source, decoded=True)

    def count(self, plan: Plan) -> int:
        return int((plan[self.source.kind].lengths[:, -1] + 1).sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        forced, part = passes.batch.forced[self.source], passes.batch.parts[self.source.kind]
        hidden_TD, targets_T = passes.decoded(self.source), passes.tensor(forced.targets)
        loss, nll_T = chunked_cross_entropy(
            hidden_TD, passes.model.embedding, targets_T, smoothing=self.config.label_smoothing
        )
        languages = np.repeat(part.examples.languages[:, -1], forced.inputs.lengths)
        return self.result_by_language(loss, nll_T, passes.tensor(languages), part.weight)
