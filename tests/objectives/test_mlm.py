import pytest
import torch
import torch.nn.functional as F

from mlpt.batching.batch import View
from mlpt.objectives.base import BY_LANGUAGE
from tests.model.padded import Padded, pad, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


@pytest.mark.parametrize("block", ["default", "bert"])
def test_it_equals_the_mean_loss_at_the_chosen_positions_of_full_logits(store, block):
    bench = Bench(store, block, tokens=1500)
    update, gradients = bench.run({"mlm": 1})

    (batch,), reference = update.batches, Padded(bench.model)
    ids, real = pad(unpack(batch.masked.sequences))
    logits = reference.mlm_logits(reference.encode(ids, real))[real][batch.masked.positions]
    losses = F.cross_entropy(logits, torch.tensor(batch.masked.targets), reduction="none")
    torch.testing.assert_close(update.losses["mlm"], losses.mean())
    assert_same_gradients(gradients, bench.gradients_of(losses.mean()))
    languages = torch.tensor(batch.languages(View.MASKED))[:, None].expand_as(ids)[real][batch.masked.positions]
    expected = torch.stack([languages.bincount(losses.detach(), 4), languages.bincount(minlength=4)])
    torch.testing.assert_close(update.tallies["mlm", BY_LANGUAGE], expected)


def test_an_update_with_nothing_masked_has_zero_loss_and_gradients(store):
    update, gradients = Bench(store, tokens=1, objectives={"mlm": {"rate": 1e-9}}).run({"mlm": 1})
    assert update.losses["mlm"] == 0
    assert gradients and not any(gradient.any() for gradient in gradients.values())
