"""Masked language modelling. Only the chosen positions reach the vocabulary."""

import numpy as np
from pydantic import Field

from mlpt.data.batching.batch import BatchReader, Needs, View
from mlpt.data.batching.masking import Masked, mask, mask_counts
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import MONO, Examples
from mlpt.model.sequences import Sequences
from mlpt.objectives.base import Objective, ObjectiveConfig, Passes, Result


class MlmConfig(ObjectiveConfig):
    rate: float = Field(0.15, gt=0, le=1)


class MaskedText(View):
    def read(self, reader: BatchReader, examples: Examples) -> tuple[Sequences, Masked]:
        masked = mask(reader.sequences(examples, 0), examples.keys, self.settings.rate, reader.vocabulary)
        return masked.sequences, masked


class Mlm(Objective[MlmConfig]):
    defaults = MlmConfig()
    validates = True

    @property
    def view(self) -> View:
        return MaskedText("masked", MONO, self.config)

    def needs(self) -> Needs:
        return Needs.of(self.view)

    def count(self, plan: Plan) -> int:
        examples = plan[self.view.kind]
        return int(mask_counts(examples.lengths[:, 0], examples.keys, self.config.rate).sum())

    def forward(self, passes: Passes) -> Result:
        model, masked, part = passes.model, passes.batch.answers[self.view], passes.batch.parts[self.view.kind]
        hidden_TD = model.mlm_transform(passes.encoded(self.view).index_select(0, passes.tensor(masked.positions)))
        loss, nll_T = model.cross_entropy(hidden_TD, passes.tensor(masked.targets), masked=True)
        lengths = part.examples.lengths.ravel() + self.source_frame.count
        languages = np.repeat(part.examples.languages.ravel(), lengths)[masked.positions]
        return self.result_by_language(loss, nll_T, passes.tensor(languages), part.weight)
