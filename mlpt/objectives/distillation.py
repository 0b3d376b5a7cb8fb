"""Learning from a teacher with the same vocabulary: a translator's predictions, or an encoder's states."""

from collections.abc import Callable

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.config import ObjectiveConfig
from mlpt.data.batching.batch import Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import Kind
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.objectives.base import Objective, Passes, Result, Setup


class Distillation(Objective[ObjectiveConfig]):
    def __init__(self, config: ObjectiveConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        assert setup.teacher is not None
        own, taught = setup.model, setup.teacher.transformer.config
        self.translates = bool(own.decoder_layers and setup.teacher.target_languages and Kind.PAIRS in setup.kinds)
        is_narrower = not self.translates and own.width != taught.width
        self.projection = nn.Linear(own.width, taught.width, bias=False) if is_narrower else nn.Identity()
        self.validates = not is_narrower  # validation has the model alone, without the projection

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if setup.teacher else "there is no --teacher"

    def needs(self) -> Needs:
        return Needs.of(View.SOURCE, decoded=True) if self.translates else Needs.of(View.PLAIN)

    def count(self, plan: Plan) -> int:
        if self.translates:
            return int((plan[Kind.PAIRS].lengths[:, 1] + 1).sum())
        return int(plan[Kind.MONO].tokens.sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        assert self.setup.teacher is not None
        # The teacher is no submodule, so ZeRO neither shards nor stores it, and it is moved here.
        teacher = Passes(self.setup.teacher.transformer.to(passes.model.embedding), passes.plan, passes.batch)
        return self._match_predictions(passes, teacher) if self.translates else self._match_states(passes, teacher)

    def _match_predictions(self, passes: Passes, teacher: Passes) -> Result:
        forced, part = passes.batch.forced[View.SOURCE], passes.batch.parts[Kind.PAIRS]
        hidden_TD, taught = passes.decoded(View.SOURCE), (teacher.decoded(View.SOURCE), teacher.model.embedding)
        targets_T = passes.tensor(forced.targets)
        loss, nll_T = chunked_cross_entropy(hidden_TD, passes.model.embedding, targets_T, teacher=taught)
        languages = np.repeat(part.examples.languages[:, 1], forced.inputs.lengths)
        return self.result_by_language(loss, nll_T, passes.tensor(languages), part.weight)

    def _match_states(self, passes: Passes, teacher: Passes) -> Result:
        own_TD, taught_TD = self.projection(passes.encoded(View.PLAIN)).float(), teacher.encoded(View.PLAIN).float()
        errors_T = F.mse_loss(own_TD, taught_TD, reduction="none").mean(1)
        languages = np.repeat(passes.batch.languages(View.PLAIN), passes.batch.views[View.PLAIN].lengths)
        weight = passes.weight(Kind.MONO)
        return self.result_by_language(errors_T.sum(), errors_T.detach(), passes.tensor(languages), weight)
