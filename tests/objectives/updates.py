"""Runs one update through the Mixture, as the engine does on one rank."""

from contextlib import suppress

import torch

from mlpt.config import ObjectivesConfig
from mlpt.data.batching.batch import BatchReader
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.model.stored import Model
from mlpt.objectives.base import Setup, UnsuitedError
from mlpt.objectives.mixture import OBJECTIVES, Mixture, Update, needs_of
from tests.data.batching.planners import toy_planner
from tests.toy import take_gradients, toy_transformer


class Bench:
    def __init__(
        self,
        store,
        block="default",
        tokens=600,
        objectives=None,
        kinds=(MONO, PAIRS),
        **shape,
    ):
        self.store, self.model = store, toy_transformer(block, len(store.vocabulary), **shape)
        languages = store.vocabulary.languages
        self.teacher = Model(
            toy_transformer(block, len(store.vocabulary), seed=1).requires_grad_(False), store.vocabulary, languages
        )
        planner = toy_planner(store, f"train.batch_tokens={tokens}", kinds=kinds)
        config = ObjectivesConfig.model_validate(objectives or {})
        setup = Setup(self.model.config, dict(config), store, store.vocabulary, self.teacher)
        self.objectives = {}
        for name, objective in OBJECTIVES.items():
            with suppress(UnsuitedError):
                self.objectives[name] = objective(getattr(config, name), setup)
        self.mixture = Mixture(self.model, self.objectives, lambda table: table)
        self.plan, _ = planner.plan(1, kinds, planner.first_cursors())

    def update(self, weights, micro_batch_tokens=10**6):
        reader = BatchReader(self.store, self.store.vocabulary, self.model.device)
        needs = needs_of(self.objectives, weights)
        batches = [reader.read(self.plan, dealt, needs) for dealt in share_out(self.plan, 0, 1, micro_batch_tokens)]
        update = Update(self.plan, weights, batches, [100 * number for number in range(len(batches))])
        update.prepare(self.objectives, lambda: self.teacher)
        return update

    def run(self, weights, micro_batch_tokens=10**6):
        """The finished update, and its gradients."""
        update = self.update(weights, micro_batch_tokens)
        if self.mixture.needs_survey(update):
            with torch.no_grad():
                for number in range(len(update.batches)):
                    self.mixture(update, number, survey_only=True)
        for number in range(len(update.batches)):
            self.mixture(update, number).backward()
        return update, take_gradients(self.mixture)

    def gradients_of(self, loss):
        loss.backward()
        return take_gradients(self.mixture)

    def sentences(self, kind, side):
        """The planned sentences as the encoder reads them, straight from the store."""
        examples, vocabulary = self.plan[kind], self.store.vocabulary
        cells = map(self.store.cell, examples.shards, examples.cells[:, side])
        return [[vocabulary.bos, *ids.tolist(), vocabulary.eos] for ids in cells]
