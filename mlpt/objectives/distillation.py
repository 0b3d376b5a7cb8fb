"""Learning from a teacher with the same vocabulary: a translator's predictions, or an encoder's states."""

from collections.abc import Callable

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.data.batching.batch import SOURCE, Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.model.kernels.loss import chunked_cross_entropy
from mlpt.objectives.base import Objective, ObjectiveConfig, Passes, Result, Setup
from mlpt.support.errors import UserError

PLAIN = View("plain", MONO, salt=3)


class Distillation(Objective[ObjectiveConfig]):
    def __init__(self, config: ObjectiveConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        assert setup.teacher is not None
        self._teacher, pairs = setup.teacher, setup.streams(PAIRS)
        own, taught, written = setup.model, setup.teacher.transformer.config, {*setup.teacher.target_languages}
        self.translates = bool(own.decoder_layers and written and pairs)
        targets = {setup.vocabulary.languages[index] for index in pairs.languages[~pairs.replayed, -1]}
        if self.translates and (untaught := " ".join(sorted(targets - written))):
            raise UserError(f"The --teacher cannot write {untaught}. Leave those pairs out, or tune it first.")
        is_narrower = not self.translates and own.width != taught.width
        self.projection = nn.Linear(own.width, taught.width, bias=False) if is_narrower else nn.Identity()
        self.validates = not is_narrower  # validation has the model alone, without the projection

    @staticmethod
    def obstacle(config: ObjectiveConfig, setup: Setup) -> str | None:
        return None if setup.teacher else "there is no --teacher"

    def needs(self) -> Needs:
        return Needs.of(SOURCE, decoded=True) if self.translates else Needs.of(PLAIN)

    def count(self, plan: Plan) -> int:
        if self.translates:
            return int((plan[PAIRS].lengths[:, 1] + 1).sum())
        return int(plan[MONO].tokens.sum())

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        # The teacher is no submodule, so ZeRO neither shards nor stores it, and it is moved here.
        teacher = Passes(self._teacher.transformer.to(passes.model.embedding), passes.plan, passes.batch)
        return self._match_predictions(passes, teacher) if self.translates else self._match_states(passes, teacher)

    def _match_predictions(self, passes: Passes, teacher: Passes) -> Result:
        forced, part = passes.batch.forced[SOURCE], passes.batch.parts[PAIRS]
        hidden_TD, taught = passes.decoded(SOURCE), (teacher.decoded(SOURCE), teacher.model.embedding)
        targets_T = passes.tensor(forced.targets)
        loss, nll_T = chunked_cross_entropy(hidden_TD, passes.model.embedding, targets_T, teacher=taught)
        languages = np.repeat(part.examples.languages[:, 1], forced.inputs.lengths)
        return self.result_by_language(loss, nll_T, passes.tensor(languages), part.weight)

    def _match_states(self, passes: Passes, teacher: Passes) -> Result:
        own_TD, taught_TD = self.projection(passes.encoded(PLAIN)).float(), teacher.encoded(PLAIN).float()
        errors_T = F.mse_loss(own_TD, taught_TD, reduction="none").mean(1)
        languages = np.repeat(passes.batch.languages(PLAIN), passes.batch.views[PLAIN].lengths)
        weight = passes.batch.parts[MONO].weight
        return self.result_by_language(errors_T.sum(), errors_T.detach(), passes.tensor(languages), weight)
