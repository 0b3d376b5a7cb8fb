"""No corpus is read more often than the limit allows, and the passes that are shown are those that are drawn."""

import numpy as np
import pytest
import torch

from mlpt.config import load_config
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.data.store import Role, Store
from mlpt.support.console import reporting
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.planning.stand_in import with_stand_ins
from mlpt.training.setup.opening import Job, open_job
from mlpt.training.setup.passes import passes_by_corpus, print_passes
from tests.toy import random_table, toy_store

SHORT = "train.steps=100", "train.batch_tokens=4096", "objectives.backtranslation.weight=0"


def planned(store, recipe, *settings):
    return Curriculum(load_config(recipe, [*SHORT, *settings]), store, store.vocabulary)


def shown(curriculum, kind):
    return {each.languages: each.passes[kind] for each in passes_by_corpus(curriculum) if kind in each.passes}


def drawn(curriculum, kind):
    """The passes over the most read stream of each shard, by planning the whole run."""
    cursors, streams = curriculum.planner.first_cursors(), curriculum.streams[kind]
    for step in range(1, curriculum.config.train.steps + 1):
        _, cursors = curriculum.planner.plan(step, curriculum.needs(step).kinds, cursors)
    found = {}
    for shard, passes in zip(streams.shards, cursors[kind] / streams.rows, strict=True):
        name = "-".join(curriculum.store.shards[shard].languages)
        found[name] = max(passes, found.get(name, 0))
    return found


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    tables = random_table("en de", 4000), random_table("en fr", 1000), random_table("en mn", 20)
    return toy_store(tmp_path_factory.mktemp("uneven"), *tables)


def test_a_small_corpus_stops_at_the_limit_and_the_others_share_the_rest(uneven):
    unlimited, limited = (planned(uneven, "tiny-mt", *more) for more in (["sampling.max_passes=null"], []))
    before, after = shown(unlimited, PAIRS), shown(limited, PAIRS)
    assert before["en-mn"] > 55 and after["en-mn"] == pytest.approx(40)
    assert after["en-de"] / before["en-de"] == pytest.approx(after["en-fr"] / before["en-fr"])
    assert drawn(limited, PAIRS) == pytest.approx(after, rel=0.05)


def test_a_limit_that_nothing_reaches_changes_no_draw(uneven):
    loose, unlimited = (planned(uneven, "tiny", f"sampling.max_passes={limit}") for limit in (1000, "null"))
    assert drawn(loose, PAIRS) == drawn(unlimited, PAIRS)


@pytest.mark.parametrize("start", [0, 0.5])
def test_few_pairs_leave_their_tokens_to_the_text_and_lose_weight_with_them(tmp_path, start):
    store = toy_store(tmp_path, random_table("sw", 9000), random_table("en de", 50))
    staged = (f"objectives.{name}.start={start}" for name in ("translation", "contrastive", "adversarial"))
    curriculum = planned(store, "tiny", *staged)
    assert shown(curriculum, PAIRS) == pytest.approx({"en-de": 40})
    assert drawn(curriculum, PAIRS) == pytest.approx({"en-de": 40}, rel=0.05)
    update, _ = curriculum.update(100, curriculum.planner.first_cursors(), World(0, 1, torch.device("cpu"), None))
    text, pairs = (update.plan[kind].tokens.sum() for kind in (MONO, PAIRS))
    assert 4096 - 2 * 27 < text + pairs <= 4096
    assert update.weights["mlm"] == 0.15
    assert update.weights["translation"] == pytest.approx((pairs / (0.875 * 4096)) ** 0.5, rel=0.02)


def test_little_replayed_data_leaves_its_share_to_the_runs_own(tmp_path):
    own = toy_store(tmp_path / "own", random_table("en de", 4000))
    toy_store(tmp_path / "old", random_table("de en", 20))
    curriculum = planned(own + Store(tmp_path / "old", Role.REPLAY), "tiny-mt", "sampling.replay_share=0.67")
    assert drawn(curriculum, PAIRS)["de-en"] == pytest.approx(40, rel=0.05)


def test_a_weight_counts_as_size_in_the_limit(tmp_path):
    store = toy_store(tmp_path, random_table("en de", 4000), random_table("en mn", 5, weight=2))
    assert shown(planned(store, "tiny-mt"), PAIRS)["en-mn"] == pytest.approx(80)


def test_in_a_run_that_is_too_long_no_corpus_gets_over_twice_the_mean(uneven):
    curriculum = planned(uneven, "tiny-mt", "train.steps=10000")
    mean = 10000 * 4096 / curriculum.streams[PAIRS].pass_tokens.sum()
    assert mean > 40 and shown(curriculum, PAIRS)["en-mn"] == pytest.approx(2 * mean)


def test_a_recipes_length_is_cut_to_the_data_unless_it_is_a_plain_number(uneven, tmp_path):
    def opened(recipe, *settings):
        return open_job(Job(tmp_path / "run", uneven.folder, recipe, settings))

    cut = opened("tiny")
    assert 500 < cut.description.config.train.steps < 2800 and "enough for" in cut.notes[0]
    assert passes_by_corpus(cut.curriculum)[0].most == pytest.approx(40, rel=0.01)
    (tmp_path / "mine.yaml").write_text("extends: tiny\ntrain: {steps: 2800}")
    for kept in (opened("tiny", "train.steps=2800"), opened(str(tmp_path / "mine.yaml"))):
        assert kept.description.config.train.steps == 2800
    assert opened("base").description.config.train.steps == 500


def test_made_up_data_keeps_the_recipes_full_size(tmp_path):
    with with_stand_ins(Job(tmp_path, None, "100lang"), languages=3, vocab_size=400) as job:
        curriculum = open_job(job).curriculum
    assert curriculum.config.train.steps == 200_000
    assert curriculum.planner.budgets([MONO, PAIRS]) == {MONO: 2**19, PAIRS: 2**19}


def test_a_terminal_gets_the_most_read_corpora_and_a_dry_run_all(tmp_path, capsys):
    codes = [f"qa{letter}" for letter in "abcdefghijkl"]
    store = toy_store(tmp_path, *(random_table(f"en {code}", 100 * size) for size, code in enumerate(codes, 1)))
    curriculum = planned(store, "tiny-mt")
    with reporting():
        print_passes(curriculum, briefly=True)
        print_passes(curriculum, briefly=False)
    output, messages = capsys.readouterr()
    whole, brief = ([line.split() for line in text.splitlines() if "en-" in line] for text in (output, messages))
    assert [row[0] for row in whole] == [f"en-{code}" for code in codes] and brief == whole[:8]
    assert np.allclose([float(row[-1]) for row in whole], [*shown(curriculum, PAIRS).values()], atol=0.005)
    assert f"4 more, with {whole[-1][-1]} to {whole[8][-1]} passes" in messages
