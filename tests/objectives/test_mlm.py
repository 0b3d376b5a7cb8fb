from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from mlpt.data.batching.streams import PAIRS
from mlpt.objectives.base import BY_LANGUAGE
from tests.data.batching.planners import MASKED
from tests.model.padded import Padded, pad, unpack
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


@pytest.mark.parametrize("block", ["default", "bert"])
def test_it_equals_the_mean_loss_at_the_chosen_positions_of_full_logits(store, block):
    bench = Bench(store, block, tokens=1500)
    update, gradients = bench.run({"mlm": 1})

    (batch,), reference = update.batches, Padded(bench.model)
    ids, real = pad(unpack(batch.answers[MASKED].sequences))
    logits = reference.mlm_logits(reference.encode(ids, real))[real][batch.answers[MASKED].positions]
    losses = F.cross_entropy(logits, torch.tensor(batch.answers[MASKED].targets), reduction="none")
    torch.testing.assert_close(update.losses["mlm"], losses.mean())
    assert_same_gradients(gradients, bench.gradients_of(losses.mean()))
    languages = torch.tensor(batch.languages(MASKED))[:, None].expand_as(ids)[real][batch.answers[MASKED].positions]
    expected = torch.stack([languages.bincount(losses.detach(), 4), languages.bincount(minlength=4)])
    torch.testing.assert_close(update.tallies["mlm", BY_LANGUAGE], expected)


def test_an_update_with_nothing_masked_has_zero_loss_and_gradients(store):
    update, gradients = Bench(store, tokens=1, objectives={"mlm": {"rate": 1e-9}}).run({"mlm": 1})
    assert update.losses["mlm"] == 0
    assert gradients and not any(gradient.any() for gradient in gradients.values())


def test_tlm_predicts_on_both_sides_of_a_joined_pair(store):
    bench = Bench(store, objectives={"tlm": {"rate": 0.3}})
    update, gradients = bench.run({"tlm": 1})

    (batch,), view, reference = update.batches, bench.objectives["tlm"].view, Padded(bench.model)
    masked, joined = batch.answers[view], batch.views[view]
    restored = joined.ids.copy()
    restored[masked.positions] = masked.targets
    pairs = zip(*(bench.sentences(PAIRS, side) for side in (0, 1)), strict=True)
    assert sorted(unpack(replace(joined, ids=restored))) == sorted(source + target for source, target in pairs)
    assert min(masked.targets) > store.vocabulary.mask  # no control symbol
    ids, real = pad(unpack(joined))
    logits = reference.mlm_logits(reference.encode(ids, real))[real][masked.positions]
    loss = F.cross_entropy(logits, torch.tensor(masked.targets))
    torch.testing.assert_close(update.losses["tlm"], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))
