import pytest
import torch

from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients

WEIGHTS = {"mlm": 0.7, "translation": 1.0, "adversarial": 0.3, "contrastive": 0.5}
EVERY = WEIGHTS | {"tlm": 0.4, "denoising": 0.6, "distillation": 0.8}


@pytest.mark.parametrize("block", ["default", "bert"])
@pytest.mark.parametrize(("micro_batch_tokens", "has_stand_ins"), [(250, False), (30, True)])
def test_micro_batches_add_up_to_the_whole_update(one_way_store, block, micro_batch_tokens, has_stand_ins):
    bench = Bench(one_way_store, block)
    (whole, expected), (split, gradients) = bench.run(EVERY), bench.run(EVERY, micro_batch_tokens)
    assert len(whole.batches) == 1 < len(split.batches)
    assert any(not part.weight for batch in split.batches for part in batch.parts.values()) == has_stand_ins
    assert gradients.keys() >= {name for name, _ in bench.mixture.named_parameters()}
    torch.testing.assert_close(split.losses, whole.losses)
    torch.testing.assert_close(split.tallies, whole.tallies)
    assert_same_gradients(gradients, expected)


def test_an_update_is_the_weighted_sum_of_its_objectives_and_logs_them_unweighted(store):
    bench, expected = Bench(store), {}
    update, gradients = bench.run(WEIGHTS)
    for name, weight in WEIGHTS.items():
        alone, own_gradients = bench.run({name: 1})
        torch.testing.assert_close(update.losses[name], alone.losses[name])
        expected |= {key: expected.get(key, 0) + weight * gradient for key, gradient in own_gradients.items()}
    assert_same_gradients(gradients, expected)


def test_all_views_share_one_encoder_pass(store):
    bench, passes = Bench(store), []
    bench.model.encoder.register_forward_hook(lambda *_: passes.append(1))
    bench.run(WEIGHTS)
    assert len(passes) == 1  # the masked text, the sources and the targets
