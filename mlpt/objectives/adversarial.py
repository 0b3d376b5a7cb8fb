"""A discriminator learns each sentence's language from the encoder's states; the encoder learns to leave it unsure.

The encoder is pushed toward a uniform prediction. Reversing the discriminator's gradient instead rewards confident
wrong answers without bound, which wrecks translation.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.batching.batch import View
from mlpt.batching.plan import Plan
from mlpt.batching.streams import Kind
from mlpt.config import AdversarialConfig
from mlpt.objectives.base import Objective, Passes, Result, Setup


class Discriminator(nn.Module):
    def __init__(self, width: int, hidden_width: int, languages: int) -> None:
        super().__init__()
        self.hidden_weight = nn.Parameter(torch.randn(hidden_width, width) * width**-0.5)
        self.output_weight = nn.Parameter(torch.randn(languages, hidden_width) * hidden_width**-0.5)
        self.output_bias = nn.Parameter(torch.zeros(languages))

    def forward(self, states_BD: Tensor) -> tuple[Tensor, Tensor]:
        """The same logits twice: with gradients for the discriminator alone, and for the encoder alone."""
        weights = self.hidden_weight, self.output_weight, self.output_bias
        return _logits(states_BD.detach(), *weights), _logits(states_BD, *(weight.detach() for weight in weights))


def _logits(states_BD: Tensor, hidden_weight: Tensor, output_weight: Tensor, output_bias: Tensor) -> Tensor:
    # Normalised, so that the encoder cannot hide a language by shrinking its states.
    states_BD = F.layer_norm(states_BD, states_BD.shape[1:]).to(hidden_weight.dtype)
    return F.linear(F.silu(F.linear(states_BD, hidden_weight)), output_weight, output_bias).float()


class Adversarial(Objective[AdversarialConfig]):
    def __init__(self, config: AdversarialConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.discriminator = Discriminator(setup.model.width, config.width, setup.languages)

    @staticmethod
    def obstacle(setup: Setup) -> str | None:
        return None if setup.languages > 1 else "there is only one language"

    def kinds(self) -> set[Kind]:
        offered = {Kind.MONO: self.setup.has_mono_only, Kind.PAIRS: self.setup.has_pairs}
        return {kind for kind, present in offered.items() if present}

    def count(self, plan: Plan) -> int:
        return sum(len(plan[view.kind]) for view in self._views() if view.kind in plan)

    def forward(self, passes: Passes, surveyed: Callable[[], Tensor]) -> Result:
        views = [view for view in self._views() if view in passes.batch.views]
        languages_B = torch.cat([passes.tensor(passes.batch.languages(view).copy()) for view in views])
        pooled = [passes.pooled(view) for view in views]
        weights_B = torch.cat(
            [
                states.new_full((len(states),), passes.weight(view.kind))
                for view, states in zip(views, pooled, strict=True)
            ]
        )
        learning, fooled = self.discriminator(torch.cat(pooled))
        discrimination = weights_B @ F.cross_entropy(learning, languages_B, reduction="none")
        confusion = weights_B @ -fooled.log_softmax(1).mean(1)
        correct = weights_B @ (learning.argmax(1) == languages_B).float()
        tallies = {"accuracy": correct, "confusion": confusion.detach()}
        # The logged value is the discriminator's loss; the confusion adds its gradient only.
        return Result(
            discrimination + (confusion - confusion.detach()),
            {name: torch.stack([total, weights_B.sum()]) for name, total in tallies.items()},
        )

    def _views(self) -> list[View]:
        """Targets cost an encoder pass, which is only worth it if they show a language that sources do not."""
        return list(View) if self.setup.has_target_only else [View.MASKED, View.SOURCE]
