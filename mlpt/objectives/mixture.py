"""The model and its objectives behind a single `forward`: a weighted sum, each divided by its own count."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import Any

from torch import Tensor, nn

from mlpt.data.batching.batch import Batch, Needs, View
from mlpt.data.batching.plan import Plan
from mlpt.model.stored import Model
from mlpt.model.transformer import Transformer
from mlpt.objectives.adversarial import Adversarial
from mlpt.objectives.backtranslation import Backtranslation
from mlpt.objectives.base import Objective, Passes
from mlpt.objectives.contrastive import Contrastive
from mlpt.objectives.denoising import Denoising
from mlpt.objectives.distillation import Distillation
from mlpt.objectives.long_mlm import LongMlm
from mlpt.objectives.mlm import Mlm
from mlpt.objectives.task import Task
from mlpt.objectives.tlm import Tlm
from mlpt.objectives.translation import Translation
from mlpt.objectives.word_by_word import WordByWord

OBJECTIVES: dict[str, type[Objective]] = {
    "mlm": Mlm,
    "long_mlm": LongMlm,
    "tlm": Tlm,
    "translation": Translation,
    "denoising": Denoising,
    "word_by_word": WordByWord,
    "backtranslation": Backtranslation,
    "adversarial": Adversarial,
    "contrastive": Contrastive,
    "distillation": Distillation,
    "task": Task,
}
Objectives = dict[str, Objective]


def weights_at(objectives: Objectives, step: int, steps: int) -> dict[str, float]:
    """The objectives that are on at this step."""
    weights = {name: objective.config.weight_at(step, steps) for name, objective in objectives.items()}
    return {name: weight for name, weight in weights.items() if weight}


def needs_of(objectives: Objectives, names: Iterable[str]) -> Needs:
    return reduce(Needs.__or__, (objectives[name].needs() for name in names), Needs())


@dataclass
class Update:
    """One update as one rank sees it, and what its micro-batches have found so far."""

    plan: Plan
    weights: dict[str, float]
    batches: list[Batch]
    seeds: list[int]  # of each micro-batch's dropout
    waited_seconds: float = 0.0  # for it to be read
    counts: dict[str, int] = field(default_factory=dict)
    studies: dict[nn.Module, Any] = field(default_factory=dict)
    surveys: dict[str, Tensor] = field(default_factory=dict)
    conclusions: dict[nn.Module, Tensor] = field(default_factory=dict)
    losses: dict[str, Tensor] = field(default_factory=dict)  # this rank's part of each unweighted mean
    tallies: dict[tuple[str, str], Tensor] = field(default_factory=dict)

    def study(self, objectives: Objectives) -> None:
        """The work on the whole plan, which grows with the job's size. The thread that reads ahead does it."""
        for name in self.weights:
            if (objective := objectives[name]) not in self.studies:
                self.counts[name], self.studies[objective] = objective.count(self.plan), objective.study(self.plan)

    def prepare(self, objectives: Objectives, model: Callable[[], Model]) -> None:
        shared = cache(model)
        for name in self.weights:
            objectives[name].prepare(self.batches, shared)


class Mixture(nn.Module):
    def __init__(self, model: Transformer, objectives: Objectives, sum_over_ranks: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self._objectives, self._sum_over_ranks = model, objectives, sum_over_ranks
        self.heads = nn.ModuleDict(objectives)

    def needs_survey(self, update: Update) -> bool:
        """A single micro-batch is surveyed in passing. Several need a pass of their own, ahead of training."""
        return len(update.batches) > 1 and bool(self._surveying(update))

    def _surveying(self, update: Update) -> list[str]:
        return [name for name in update.weights if type(self._objectives[name]).survey is not Objective.survey]

    def _groups(self, update: Update) -> list[tuple[View, ...]]:
        """All views in one batch, but for those that a survey reads ahead: it must meet them in the same company."""
        apart = needs_of(self._objectives, self._surveying(update) if self.needs_survey(update) else ()).encoded
        return [tuple(sorted(apart)), tuple(sorted(needs_of(self._objectives, update.weights).encoded - apart))]

    def forward(self, update: Update, number: int, survey_only: bool = False) -> Tensor | None:
        """This micro-batch's part of the update's loss."""
        update.study(self._objectives)
        batch, seed = update.batches[number], update.seeds[number]
        passes = Passes(self.model, update.plan, batch, seed, self._groups(update), update.studies, update.conclusions)
        if survey_only or len(update.batches) == 1:
            for name in update.weights:
                if (table := self._objectives[name].survey(passes)) is not None:
                    update.surveys[name] = update.surveys.get(name, 0) + table
        if survey_only:
            return None
        terms = []
        for name, weight in update.weights.items():
            objective = self._objectives[name]
            if name in update.surveys and objective not in update.conclusions:
                update.conclusions[objective] = objective.conclude(self._sum_over_ranks(update.surveys[name]))
            result = objective(passes)
            loss = result.loss / max(1, update.counts[name])
            terms.append(weight * loss)
            update.losses[name] = update.losses.get(name, 0) + loss.detach()
            for key, tally in result.tallies.items():
                update.tallies[name, key] = update.tallies.get((name, key), 0) + tally.detach()
        return sum(terms[1:], terms[0])
