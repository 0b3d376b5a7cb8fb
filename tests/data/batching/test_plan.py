from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.batching import plan as plan_module
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.support.errors import UserError
from tests.data.batching.planners import toy_planner
from tests.toy import Table, random_sentences, random_table, toy_store

KINDS = {MONO, PAIRS}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    tables = random_table("sw", 90, (2, 40)), random_table("en de", 150, (2, 40)), random_table("en fr ru", 40)
    return toy_store(tmp_path_factory.mktemp("data"), *tables)


def plans(planner, steps, cursors=None):
    cursors = cursors or planner.first_cursors()
    for step in steps:
        plan, cursors = planner.plan(step, KINDS, cursors)
        yield plan, cursors


def contents(plan):
    return {kind: [array.tolist() for array in astuple(examples)] for kind, examples in plan.items()}


def test_an_update_fills_its_budget_and_never_exceeds_it(store):
    planner = toy_planner(store, "train.batch_tokens=2000", "sampling.mono_share=0.3")
    for plan, _ in plans(planner, range(1, 20)):
        assert 600 - 42 < plan[MONO].tokens.sum() <= 600
        assert 1400 - 83 < plan[PAIRS].tokens.sum() <= 1400
    alone, _ = planner.plan(1, {PAIRS}, planner.first_cursors())
    assert alone.keys() == {PAIRS} and alone[PAIRS].tokens.sum() > 2000 - 83


def test_a_budget_below_one_example_still_gives_one(store):
    for plan, _ in plans(toy_planner(store, "train.batch_tokens=1"), range(1, 5)):
        assert [len(examples) for examples in plan.values()] == [1, 1]


def test_no_row_of_a_direction_repeats_before_all_are_read(store):
    drawn = [plan[PAIRS] for plan, _ in plans(toy_planner(store, "train.batch_tokens=2000"), range(1, 60))]
    german = [store.vocabulary.language_index(code) for code in ("en", "de")]
    rows = np.concatenate([examples.rows[(examples.languages == german).all(1)] for examples in drawn])
    first, second = rows[:150].tolist(), rows[150:300].tolist()
    assert sorted(first) == sorted(second) == list(range(150)) and first != second


def test_the_seed_step_and_cursors_alone_decide_a_plan(store):
    unbroken = list(plans(toy_planner(store), range(1, 7)))
    resumed = plans(toy_planner(store, "train.micro_batch_tokens=64"), range(4, 7), unbroken[2][1])
    assert [contents(plan) for plan, _ in resumed] == [contents(plan) for plan, _ in unbroken[3:]]
    ((reseeded, _),) = plans(toy_planner(store, "train.seed=2"), [1])
    assert contents(reseeded) != contents(unbroken[0][0])


def test_empty_cells_and_long_pairs_are_skipped(tmp_path):
    short, long = random_sentences([6, 7])
    store = toy_store(tmp_path, Table(["en", "de"], [[short, short], [short, []], [long, short], [[], short]]))
    ((plan, _),) = plans(toy_planner(store, "model.max_length=8", "train.batch_tokens=400"), [1])
    assert set(plan[PAIRS].rows) == {0} and plan[PAIRS].tokens.sum() == 300
    assert set(plan[MONO].cells[:, 0]) == {0, 1, 2, 4, 5, 7}


def test_a_corpus_of_which_nothing_fits_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(plan_module, "_MOST_DRAWS", 1000)
    planner = toy_planner(toy_store(tmp_path, random_table("en de", 5, (20, 30))), "model.max_length=8")
    with pytest.raises(UserError, match=r"model\.max_length"):
        list(plans(planner, [1]))


def test_one_way_pairs_train_one_direction(tmp_path):
    ((plan, _),) = plans(toy_planner(toy_store(tmp_path, random_table("en de fr", 9, one_way=True))), [1])
    assert np.unique(plan[PAIRS].languages, axis=0).tolist() == [[0, 1], [0, 2]]


@settings(max_examples=30)
@given(st.integers(1, 5000), st.integers(1, 9), st.integers(100, 2000))
def test_ranks_share_out_each_example_once_in_equally_many_even_micro_batches(store, tokens, ranks, micro_tokens):
    ((plan, _),) = plans(toy_planner(store, f"train.batch_tokens={tokens}"), [1])
    shares = [share_out(plan, rank, ranks, micro_tokens) for rank in range(ranks)]
    hands = [hand for share in shares for hand in share]
    assert len({len(share) for share in shares}) == 1
    for kind, examples in plan.items():
        assert sorted(np.concatenate([hand[kind] for hand in hands])) == list(range(len(examples)))
    loads = [sum(plan[kind].tokens[indexes].sum() for kind, indexes in hand.items()) for hand in hands]
    longest = sum(examples.tokens.max() for examples in plan.values())
    assert max(loads) <= min(micro_tokens, min(loads)) + longest
