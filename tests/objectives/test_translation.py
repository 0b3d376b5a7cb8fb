import pytest
import torch
import torch.nn.functional as F

from mlpt.data.batching.streams import PAIRS
from mlpt.objectives.base import BY_LANGUAGE
from tests.model.padded import Padded
from tests.objectives.updates import Bench
from tests.toy import assert_same_gradients


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_it_equals_teacher_forcing_on_padded_pairs(store, smoothing):
    bench = Bench(store, objectives={"translation": {"label_smoothing": smoothing}})
    update, gradients = bench.run({"translation": 1})

    sources, targets = (bench.sentences(PAIRS, side) for side in (0, 1))
    languages = bench.plan[PAIRS].languages[:, 1].tolist()
    tags = [store.vocabulary.tag(store.vocabulary.languages[language]) for language in languages]
    prefixes = [[tag, *ids[1:-1]] for tag, ids in zip(tags, targets, strict=True)]
    logits = Padded(bench.model).translation_logits(sources, prefixes)
    wanted = torch.tensor([index for ids in targets for index in ids[1:]])
    loss = F.cross_entropy(logits, wanted, label_smoothing=smoothing)
    torch.testing.assert_close(update.losses["translation"], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))

    # The loss by language is not smoothed, so that it compares between runs.
    owners = torch.tensor(languages).repeat_interleave(torch.tensor([len(prefix) for prefix in prefixes]))
    plain = F.cross_entropy(logits.detach(), wanted, reduction="none")
    expected = torch.stack([owners.bincount(plain, 4), owners.bincount(minlength=4)])
    torch.testing.assert_close(update.tallies["translation", BY_LANGUAGE], expected)
