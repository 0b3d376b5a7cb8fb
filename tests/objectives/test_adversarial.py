import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.batching.batch import SOURCE, TARGET
from mlpt.objectives.adversarial import balanced_weights
from tests.data.batching.planners import MASKED
from tests.model.padded import Padded, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


def part(gradients, prefix):
    return {name: gradient for name, gradient in gradients.items() if name.startswith(prefix)}


@pytest.mark.parametrize("has_target_only", [False, True])
@pytest.mark.parametrize("loss", ["confusion", "reversal"])
def test_the_discriminator_learns_the_language_and_the_encoder_learns_to_hide_it(
    store, one_way_store, has_target_only, loss
):
    bench = Bench(
        one_way_store if has_target_only else store, objectives={"adversarial": {"loss": loss, "level": "sentence"}}
    )
    update, gradients = bench.run({"adversarial": 1})
    (batch,), views = update.batches, [MASKED, SOURCE, *[TARGET] * has_target_only]
    languages = torch.tensor([language for view in views for language in batch.languages(view)])
    sentences = [ids for view in views for ids in unpack(batch.views[view])]
    weights = torch.tensor(balanced_weights(languages.numpy(), np.array(list(map(len, sentences))))).float()

    def mean_loss(wanted):
        own, pooled = bench.objectives["adversarial"].discriminator, Padded(bench.model).pooled(sentences)
        logits = F.silu(F.layer_norm(pooled, [32]) @ own.hidden_weight.T) @ own.output_weight.T + own.output_bias
        return (weights * F.cross_entropy(logits, wanted, reduction="none")).mean()

    discrimination = mean_loss(languages)
    push = mean_loss(torch.full((len(languages), 4), 1 / 4)) if loss == "confusion" else -mean_loss(languages)
    torch.testing.assert_close(update.losses["adversarial"], discrimination)
    assert_same_gradients(part(gradients, "heads."), part(bench.gradients_of(discrimination), "heads."))
    assert_same_gradients(part(gradients, "model."), part(bench.gradients_of(push), "model."))


def test_on_tokens_of_an_early_layer_it_leaves_later_layers_alone_and_adds_up_over_micro_batches(store):
    bench = Bench(store, objectives={"adversarial": {"level": "token", "layer": 1}})
    (update, gradients), (_, split) = bench.run({"adversarial": 1}), bench.run({"adversarial": 1}, 100)
    assert part(gradients, "model.encoder.layers.0") and not part(gradients, "model.encoder.layers.1")
    assert_same_gradients(split, gradients)
    sentences = bench.objectives["adversarial"].count(bench.plan)
    assert update.tallies["adversarial", "accuracy"][1].item() == pytest.approx(sentences)


@given(st.integers(0, 2**16), st.floats(0.7, 0.95))
def test_neither_a_languages_frequency_nor_its_length_gives_it_away(seed, share):
    random = np.random.default_rng(seed)
    languages = (random.random(4000) > share).astype(int)
    lengths = random.poisson(20 + 4 * languages)
    weights = balanced_weights(languages, lengths)
    assert weights.mean() == pytest.approx(1)
    for band in (lengths <= np.median(lengths), lengths > np.median(lengths)):
        assert np.average(languages[band], weights=weights[band]) == pytest.approx(0.5)
