"""The shares that the settings promise are those that the planner draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.batching.sampling import SamplingConfig, language_shares, within_limits
from mlpt.data.batching.streams import MONO, PAIRS
from tests.data.batching.planners import toy_planner
from tests.toy import Table, random_sentences, random_table, toy_store

UNLIMITED = "sampling.max_passes=null"
ROWS = {"de": 2000, "fr": 400, "sw": 30}
LENGTHS = {"de": (8, 12), "fr": (3, 7), "sw": (15, 25)}


def drawn(store, kind, step, *settings, tokens=500_000):
    planner = toy_planner(store, "train.steps=100", f"train.batch_tokens={tokens}", UNLIMITED, *settings)
    return planner.plan(step, {kind}, planner.first_cursors())[0][kind]


def shares(examples, languages):
    """Of the pieces, counting the side of each example that is in its entry of `languages`."""
    pieces = (examples.lengths * (examples.languages == languages[:, None])).sum(1)
    return np.bincount(languages, pieces) / pieces.sum()


def tempered(sizes, temperature):
    amounts = np.array(sizes, float) ** (1 / temperature)
    return pytest.approx(amounts / amounts.sum(), abs=0.01)


@pytest.fixture(scope="module")
def mono(tmp_path_factory):
    return toy_store(tmp_path_factory.mktemp("mono"), *(random_table(code, ROWS[code], LENGTHS[code]) for code in ROWS))


@pytest.fixture(scope="module")
def english_centric(tmp_path_factory):
    tables = (random_table(f"en {code}", ROWS[code], LENGTHS[code]) for code in ROWS)
    return toy_store(tmp_path_factory.mktemp("pairs"), *tables)


def sizes(store):
    return [shard.columns[-1].tokens for shard in store.shards]


TEMPERATURES = pytest.mark.parametrize(
    ("step", "settings", "temperature"),
    [
        (1, ["sampling.temperature=1"], 1),
        (1, [], 3.3),
        (25, ["sampling.temperature=5", "sampling.final_temperature=1"], 4),
        (100, ["sampling.temperature=5", "sampling.final_temperature=1"], 1),
    ],
)


@TEMPERATURES
def test_monolingual_text_follows_the_temperature(mono, step, settings, temperature):
    examples = drawn(mono, MONO, step, *settings)
    assert shares(examples, examples.languages[:, 0]) == tempered(sizes(mono), temperature)


@TEMPERATURES
def test_english_centric_pairs_follow_their_other_language(english_centric, step, settings, temperature):
    examples = drawn(english_centric, PAIRS, step, *settings)
    assert shares(examples, examples.languages.max(1))[1:] == tempered(sizes(english_centric), temperature)
    assert (examples.languages[:, 0] == 0).mean() == pytest.approx(0.5, abs=0.01)


def test_a_multi_way_corpus_trains_each_direction_and_counts_each_sentence_once(tmp_path):
    store = toy_store(tmp_path, random_table("en de fr ru", 200, (9, 9)), random_table("sw zu", 200, (9, 9)))
    examples = drawn(store, PAIRS, 1)
    directions, counts = np.unique(examples.languages, axis=0, return_counts=True)
    assert counts[directions[:, 0] < 4] / len(examples) == pytest.approx([1 / 18] * 12, abs=0.005)
    assert shares(examples, examples.languages[:, 1]) == tempered([1] * 6, 1)


def test_a_language_that_fills_few_rows_of_a_multi_way_corpus_gets_its_share(tmp_path):
    (ids,) = random_sentences([9])
    store = toy_store(tmp_path, Table(["en", "de", "sw"], [[ids, ids, ids * (row < 50)] for row in range(500)]))
    examples = drawn(store, MONO, 1, "sampling.temperature=2")
    assert shares(examples, examples.languages[:, 0]) == tempered([500, 500, 50], 2)


def test_a_corpus_weight_counts_as_size(tmp_path):
    store = toy_store(tmp_path, random_table("de", 50, (9, 9), weight=9), random_table("fr", 50, (9, 9)))
    examples = drawn(store, MONO, 1, "sampling.temperature=2")
    assert shares(examples, examples.languages[:, 0]) == tempered([9, 1], 2)


def test_unimax_spends_evenly_up_to_each_limit():
    config = SamplingConfig(method="unimax", max_epochs=2)
    assert language_shares([1000, 10, 500, 100], config, budget_tokens=1000) == pytest.approx([0.39, 0.02, 0.39, 0.2])
    assert language_shares([1000, 3000], config, budget_tokens=100) == pytest.approx([0.5, 0.5])
    assert language_shares([1000, 3000], config, budget_tokens=10**6) == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("kind", [MONO, PAIRS])
def test_unimax_reads_small_languages_max_epochs_times_and_gives_the_rest_to_the_large(mono, english_centric, kind):
    store, tokens = (mono, 160_000) if kind is MONO else (english_centric, 600_000)
    examples = drawn(store, kind, 1, "sampling.method=unimax", "sampling.max_epochs=20", "train.steps=1", tokens=tokens)
    # A pair is read in two directions, and an epoch reads both.
    epochs = np.bincount(examples.shards) / list(ROWS.values()) / examples.languages.shape[1]
    assert epochs[1:] == pytest.approx([20, 20], rel=0.08)
    assert 2 < epochs[0] < 15


@given(st.lists(st.tuples(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3)), min_size=1, max_size=12), st.floats(0.01, 1))
def test_limits_hold_the_total_is_kept_and_the_rest_keep_their_proportions(entries, fill):
    amounts, limits = np.array(entries).T
    given_out = within_limits(amounts, limits, fill * limits.sum())
    assert (given_out <= limits).all() and given_out.sum() == pytest.approx(fill * limits.sum())
    factors = given_out / amounts
    assert factors[given_out < limits] == pytest.approx(factors.max())
