"""Translation language modelling: MLM on a joined pair, so that a word can be read off its translation."""

from mlpt.data.batching.batch import View
from mlpt.data.batching.masking import mask_counts, side_keys
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Kind
from mlpt.objectives.base import NO_PAIRS, Setup
from mlpt.objectives.mlm import Mlm


class Tlm(Mlm):
    view = View.JOINED

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if Kind.PAIRS in setup.kinds else NO_PAIRS

    def count(self, plan: Plan) -> int:
        examples = plan[Kind.PAIRS]
        return int(mask_counts(examples.lengths.ravel(), side_keys(examples.keys), self.config.rate).sum())
