"""A run of `train.minutes` ends on time with its schedule finished, whatever the machine's speed does."""

import time
from dataclasses import replace
from itertools import groupby
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.config import load_config
from mlpt.data.inputs import Inputs
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from mlpt.training.clock import Clock
from mlpt.training.curriculum import Curriculum
from mlpt.training.run.folder import RunDescription
from mlpt.training.setup.opening import Job, open_job
from mlpt.training.setup.speed import Speed
from tests.training.jobs import DIGITS_RUN, SMALL, launch, logged, progress, write_numbers
from tests.training.test_stored_plan import begin, resume

DIGITS = DIGITS_RUN.parent / "data"
CORE = Speed(80e9, 70)
SHAPE = [setting for setting in SMALL if not setting.startswith("train.steps")]
STAGES = "objectives.translation.start=0.3", "objectives.contrastive.start=0.7", "objectives.backtranslation.weight=0"
FACTORS = st.sampled_from([0.5, 1, 2])


@given(
    first_guess=st.sampled_from([20, 100, 600, 5000]),
    stage_costs=st.tuples(FACTORS, FACTORS, FACTORS),
    drift=st.lists(FACTORS, min_size=6, max_size=6),
    start_up=st.sampled_from([0, 120]),
    compiling=st.sampled_from([0, 60]),
    validation=st.sampled_from([0, 15]),
)
def test_it_ends_on_time_and_has_each_stage_once(first_guess, stage_costs, drift, start_up, compiling, validation):
    config = load_config("tiny", [*STAGES, "train.minutes=10", f"train.steps={first_guess}", "valid.every=200"])
    curriculum, now = Curriculum(config, store := Store(DIGITS), store.vocabulary), start_up
    stages, ends, step = [], [], 0
    with patch("mlpt.training.clock.time") as fake:
        fake.time = fake.monotonic = lambda: now
        clock = Clock(curriculum, began=0, closing_validations=1)
        while step < curriculum.config.train.steps:
            step += 1
            stages.append(stage := next(at for at, each in enumerate(curriculum.stages) if step in each))
            now += (seconds := stage_costs[stage] * drift[int(now // 100) % 6] + compiling * (step == 1))
            ends += [stage] * (is_last := step == curriculum.stages[stage][-1])
            now += validation * (is_last or step % 200 == 0)
            if (steps := clock.length(step, seconds, validation)) != curriculum.config.train.steps:
                curriculum.set_length(steps)
    assert [stage for stage, _ in groupby(stages)] == ends == [0, 1, 2]
    assert now + validation == pytest.approx(600, rel=0.1)


def test_a_run_of_so_many_steps_keeps_them():
    curriculum = Curriculum(load_config("tiny-mt"), store := Store(DIGITS), store.vocabulary)
    clock = Clock(curriculum, began=0)
    assert {clock.length(step, 100.0, 1.0) for step in range(1, 50)} == {1000}


@pytest.mark.parametrize("recipe, init", [("tiny", None), ("finetune", DIGITS_RUN), ("auto", DIGITS_RUN)])
def test_the_time_replaces_any_recipes_length_and_its_early_stop(tmp_path, recipe, init):
    def plan(minutes):
        return open_job(Job(tmp_path, DIGITS, recipe, (f"train.minutes={minutes}",), init, speed=CORE)).description

    short, long = plan(10).config, plan(100).config
    assert long.train.steps == pytest.approx(10 * short.train.steps, rel=0.001)
    assert not short.valid.patience and short.model.width == long.model.width


def test_validation_shrinks_only_where_it_would_take_much_of_the_time(tmp_path):
    own, valid = (
        write_numbers(tmp_path, name, ["en", "de"], rows, rows) for name, rows in (("own", 40), ("held", 300))
    )
    held = Inputs(parallel=[[*map(str, own)]], valid=[[*map(str, valid)]])

    def validated(minutes):
        job = Job(tmp_path / "run", held, "tiny-mt", (f"train.minutes={minutes}",), speed=CORE)
        valid = open_job(job).description.config.valid
        return valid.sentences, valid.bleu_sentences

    sentences, translated = validated(0.03)
    assert 10 <= translated < sentences < 300 and validated(10) == (500, 100)


def test_a_length_is_given_in_one_way(tmp_path):
    with pytest.raises(UserError, match="Give one of them"):
        open_job(Job(tmp_path, DIGITS, "tiny", ("train.minutes=1", "train.steps=5")))
    train = open_job(Job(tmp_path, DIGITS, "auto", ("train.steps=5",))).description.config.train
    assert (train.steps, train.minutes) == (5, None)


def test_resuming_keeps_the_choices_on_a_faster_machine_and_more_time_lengthens(tmp_path):
    begun = begin(job := Job(tmp_path, DIGITS, "auto", ("train.minutes=1",), speed=CORE))
    assert resume(replace(job, speed=Speed(1e15, 1250))) == (begun, [])
    longer, _ = resume(replace(job, settings=("train.minutes=3",)))
    assert longer.config.train.steps == 3 * begun.config.train.steps and longer.config.model == begun.config.model
    counted, _ = resume(replace(job, settings=("train.steps=77",)))
    assert (counted.config.train.steps, counted.config.train.minutes) == (77, None)


def test_a_recipe_file_gives_its_length_as_the_command_line_does(tmp_path):
    (counted := tmp_path / "counted.yaml").write_text("extends: auto\ntrain: {steps: 500}")
    (timed := tmp_path / "timed.yaml").write_text("extends: finetune\ntrain: {minutes: 5}")
    assert (load_config(str(counted)).train.steps, load_config(str(counted)).train.minutes) == (500, None)
    assert (load_config(str(timed)).valid.patience, load_config("finetune").valid.patience) == (0, 5)


def test_a_time_reopens_a_run_that_had_none(tmp_path):
    begin(job := Job(tmp_path, DIGITS, "tiny", ("train.steps=20",)))
    train = resume(replace(job, settings=("train.minutes=5",)))[0].config.train
    assert train.steps > 20 and train.minutes == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "ranks, start", [(2, ["pretrain", "--recipe", "auto"]), (1, ["finetune", "--init", DIGITS_RUN])]
)
def test_real_jobs_add_up_their_time_and_finish_the_schedule_when_it_is_spent(tmp_path, ranks, start):
    shape = SHAPE if ranks > 1 else [setting for setting in SHAPE if not setting.startswith("model.")]
    words = [*map(str, start), "--data", str(DIGITS), "--out", str(tmp_path), *shape, "valid.every=100000"]
    ample, spent = ([*words, f"train.minutes={minutes}"] for minutes in (60, 0.001))
    began = time.monotonic()
    done = launch(ranks, (ample, {12: "SIGTERM"}), (spent, {}), (spent, {}), expect=[143, 0, 0])
    first, last, train = progress(tmp_path, 0), progress(tmp_path), RunDescription.read(tmp_path).config.train
    assert 0 < first.seconds < last.seconds < time.monotonic() - began
    assert logged(tmp_path, "step") == [*range(1, train.steps + 1)] and train.steps < 30
    assert logged(tmp_path, "lr")[-1] == pytest.approx(train.lr / (train.decay * train.steps))
    assert "Resuming after step 12" in done.output() and f"is finished, at step {train.steps}" in done.output()
