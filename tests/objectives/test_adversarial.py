import pytest
import torch
import torch.nn.functional as F

from mlpt.batching.batch import View
from tests.model.padded import Padded, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


def part(gradients, prefix):
    return {name: gradient for name, gradient in gradients.items() if name.startswith(prefix)}


@pytest.mark.parametrize("has_target_only", [False, True])
def test_the_discriminator_learns_the_language_and_the_encoder_learns_to_leave_it_unsure(store, has_target_only):
    bench = Bench(store, has_target_only=has_target_only)
    update, gradients = bench.run({"adversarial": 1})
    (batch,), views = update.batches, [View.MASKED, View.SOURCE, *[View.TARGET] * has_target_only]
    languages = torch.tensor([language for view in views for language in batch.languages(view)])

    def logits():
        own = bench.objectives["adversarial"].discriminator
        pooled = Padded(bench.model).pooled([ids for view in views for ids in unpack(batch.views[view])])
        return F.silu(F.layer_norm(pooled, [32]) @ own.hidden_weight.T) @ own.output_weight.T + own.output_bias

    discrimination = F.cross_entropy(logits(), languages)
    confusion = F.cross_entropy(logits(), torch.full((len(languages), 4), 1 / 4))
    torch.testing.assert_close(update.losses["adversarial"], discrimination)
    assert_same_gradients(part(gradients, "heads."), part(bench.gradients_of(discrimination), "heads."))
    assert_same_gradients(part(gradients, "model."), part(bench.gradients_of(confusion), "model."))
    right = (logits().argmax(1) == languages).sum()
    assert update.tallies["adversarial", "accuracy"].tolist() == [right, len(languages)]
