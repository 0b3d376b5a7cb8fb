"""A toy objective with settings, a view, a kind of examples and work before the update, all of its own."""

from dataclasses import replace

import numpy as np
from pydantic import PositiveInt

from mlpt.data.batching.batch import Needs, View
from mlpt.data.batching.streams import Kind
from mlpt.objectives.base import Objective, ObjectiveConfig, Result


class ReversalConfig(ObjectiveConfig):
    keep: PositiveInt = 5  # tokens


def last_columns(store, split):
    for index, shard in store.split(split).items():
        yield index, (len(shard.columns) - 1,), shard.languages[-1:], 1


LAST = Kind(9, "last", "as last column", "there is no text", last_columns, lambda sampling: 0.5, "window")


class Reversed(View):
    def read(self, reader, examples):
        text = reader.sequences(examples, 0)
        parts = [ids[::-1][: self.settings.keep] for ids in np.split(text.ids, text.starts[1:])]
        return replace(text, ids=np.concatenate(parts), lengths=np.array([*map(len, parts)])), None


class Reversal(Objective[ReversalConfig]):
    defaults = ReversalConfig()

    @property
    def view(self):
        return Reversed("reversed", LAST, self.config)

    def needs(self):
        return Needs.of(self.view)

    def count(self, plan):
        return len(plan[LAST])

    def prepare(self, batches, model):
        for batch in batches:
            batch.answers[self.view] = model().transformer.embedding.abs().sum().item()

    def forward(self, passes):
        batch, pooled = passes.batch, passes.pooled(self.view)
        seen = {"longest": batch.views[self.view].lengths.max(), "weights": batch.answers[self.view] or 0}
        tallies = {name: pooled.new_tensor([value, 1]) for name, value in seen.items()}
        return Result(batch.parts[LAST].weight * (pooled - 1).square().mean(1).sum(), tallies)
