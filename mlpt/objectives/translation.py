"""Translation in any direction. The decoder's first token names the target language."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from mlpt.batching.batch import View
from mlpt.batching.plan import Plan
from mlpt.batching.streams import Kind
from mlpt.config import TranslationConfig
from mlpt.model.loss import chunked_cross_entropy
from mlpt.objectives.base import BY_LANGUAGE, Objective, Passes, Result, Setup, tally_by_language


class Translation(Objective[TranslationConfig]):
    validates = True

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        if not setup.has_pairs:
            return "the data has no parallel text"
        return None if setup.model.decoder_layers else "the model has no decoder (model.decoder_layers=0)"

    def kinds(self) -> set[Kind]:
        return {Kind.PAIRS}

    def count(self, plan: Plan) -> int:
        return int((plan[Kind.PAIRS].lengths[:, 1] + 1).sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        model, batch = passes.model, passes.batch
        assert batch.decoder_input is not None and batch.decoder_targets is not None
        hidden_TD = model.decode(batch.decoder_input, batch.views[View.SOURCE], passes.encoded(View.SOURCE))
        loss, nll_T = chunked_cross_entropy(
            hidden_TD, model.embedding, passes.tensor(batch.decoder_targets), smoothing=self.config.label_smoothing
        )
        languages = np.repeat(batch.languages(View.TARGET), batch.decoder_input.lengths)
        tally = tally_by_language(nll_T, passes.tensor(languages), self.setup.languages)
        weight = passes.weight(Kind.PAIRS)
        return Result(weight * loss, {BY_LANGUAGE: weight * tally})
