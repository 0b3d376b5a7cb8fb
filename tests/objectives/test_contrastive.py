import pytest
import torch
import torch.nn.functional as F

from mlpt.data.batching.streams import PAIRS
from tests.model.padded import Padded
from tests.objectives.updates import Bench
from tests.toy import Table, assert_same_gradients, random_sentences, random_table, toy_store


def similarities(bench, temperature=0.1):
    sources, targets = (Padded(bench.model).pooled(bench.sentences(PAIRS, side)) for side in (0, 1))
    return F.cosine_similarity(sources[:, None], targets[None], dim=2) / temperature


def info_nce(scores):
    own = torch.arange(len(scores))
    return (F.cross_entropy(scores, own) + F.cross_entropy(scores.T, own)) / 2


def assert_equals(bench, loss, micro_batch_tokens=10**6):
    update, gradients = bench.run({"contrastive": 1}, micro_batch_tokens)
    torch.testing.assert_close(update.losses["contrastive"], loss)
    assert_same_gradients(gradients, bench.gradients_of(loss))
    return update


@pytest.mark.parametrize("micro_batch_tokens", [10**6, 150])
def test_it_equals_plain_info_nce_over_the_whole_update(store, micro_batch_tokens):
    bench = Bench(store, objectives={"contrastive": {"temperature": 0.2}})
    scores = similarities(bench, 0.2)
    update = assert_equals(bench, info_nce(scores), micro_batch_tokens)
    right = (scores.argmax(1) == torch.arange(len(scores))).sum()
    assert update.tallies["contrastive", "accuracy"].tolist() == [right, len(scores)]


def test_the_triplet_form_averages_over_the_negatives_inside_the_margin(store):
    bench = Bench(store, objectives={"contrastive": {"loss": "triplet", "margin": 0.05, "temperature": 1}})
    cosines, losses = similarities(bench, 1), []
    for number, row in [*enumerate(cosines), *enumerate(cosines.T)]:
        shortfalls = [0.05 + other - row[number] for place, other in enumerate(row) if place != number]
        inside = [shortfall for shortfall in shortfalls if shortfall > 0]
        losses.append(sum(inside) / max(1, len(inside)))
    assert_equals(bench, sum(losses) / len(losses), micro_batch_tokens=150)


def test_negatives_come_from_a_pairs_own_group(store):
    bench = Bench(store, objectives={"contrastive": {"group_pairs": 5}})
    scores = similarities(bench)
    groups = torch.arange(len(scores)).tensor_split(-(-len(scores) // 5))
    assert len(groups) > 1
    assert_equals(bench, sum(len(group) * info_nce(scores[group][:, group]) for group in groups) / len(scores))


def test_a_sentence_that_recurs_on_either_side_or_in_another_corpus_is_no_negative(tmp_path):
    english, german, french = (random_sentences([5] * 4, seed) for seed in range(3))
    english[1] = english[0][::-1]  # the same pieces in another order are another sentence
    tables = Table(["en", "de"], [*zip(english, german, strict=True)]), Table(["en", "fr"], [[english[0], french[0]]])
    bench = Bench(toy_store(tmp_path, *tables))
    sides = (map(tuple, bench.sentences(PAIRS, side)) for side in (0, 1))
    pairs = [set(pair) for pair in zip(*sides, strict=True)]
    repeats = torch.tensor([[one is not other and bool(one & other) for other in pairs] for one in pairs])
    assert repeats.any()
    assert_equals(bench, info_nce(similarities(bench).masked_fill(repeats, -torch.inf)))


def test_translations_of_one_multi_way_row_are_no_negatives(tmp_path):
    update, gradients = Bench(toy_store(tmp_path, random_table("en de fr ru sw", 1))).run({"contrastive": 1})
    assert update.losses["contrastive"] == 0
    assert not any(gradient.any() for gradient in gradients.values())


def test_the_survey_meets_the_dropout_of_the_training_pass(store):
    bench = Bench(store, dropout=0.3)
    update, seen = bench.update({"mlm": 1, "translation": 1, "contrastive": 1}, 200), []
    bench.model.encoder.register_forward_hook(lambda module, inputs, states: seen.append(states[-1].detach()))
    for number in range(len(update.batches)):
        bench.mixture(update, number, survey_only=True)
    surveyed = seen[:1]
    seen.clear()
    bench.mixture(update, 0)
    torch.testing.assert_close(seen[1:], surveyed)
