"""A run that has begun follows the plan in its run.json, and only the command line adjusts it."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.data.inputs import Inputs
from mlpt.support.errors import UserError
from mlpt.training.run.checkpoints import CheckpointDescription
from mlpt.training.run.folder import RunDescription, check_continues
from mlpt.training.setup.opening import Job, open_job
from tests.training.jobs import DIGITS_RUN, ROOT, write_numbers

DIGITS = DIGITS_RUN.parent / "data"


def begin(job):
    description = open_job(job).description
    description.write(job.out)
    (job.out / "checkpoints/step-00000001").mkdir(parents=True)
    return description


def resume(job):
    description = open_job(job).description
    return description, check_continues(job.out, description)


@pytest.mark.parametrize("now", ["extends: base\n", "extends: tiny\ntrain: {lr: 1, steps: 5}", "[broken", None])
def test_the_recipe_file_may_change_or_go(tmp_path, now):
    (recipe := tmp_path / "mine.yaml").write_text("extends: tiny\ntrain: {seed: 7}")
    begun = begin(job := Job(tmp_path / "run", DIGITS, str(recipe)))
    recipe.write_text(now) if now else recipe.unlink()
    assert resume(job) == resume(replace(job, recipe=f"{tmp_path}/./mine.yaml")) == (begun, [])


@pytest.mark.parametrize("weight", [0, 1])
def test_a_run_with_an_objective_that_is_not_here_opens_and_resumes_only_if_it_was_off(tmp_path, weight):
    begun = begin(job := Job(tmp_path, DIGITS, "tiny"))
    stored = json.loads((tmp_path / "run.json").read_text())
    stored["config"]["objectives"]["theirs"] = {"weight": weight, "radius": 2}
    (tmp_path / "run.json").write_text(json.dumps(stored))
    assert RunDescription.read(tmp_path).config == begun.config
    with pytest.raises(UserError, match="trains with theirs") if weight else nullcontext():
        assert resume(job) == (begun, [])


def test_a_job_that_is_resolved_opens_again_without_its_recipe(tmp_path):
    """As the process that rehearses it does."""
    (recipe := tmp_path / "mine.yaml").write_text("extends: tiny\ntrain: {lr: auto}")
    opened = open_job(Job(tmp_path / "run", DIGITS, str(recipe), ("train.seed=7",)))
    recipe.unlink()
    assert open_job(opened.job).description == opened.description


def test_only_what_is_typed_adjusts_a_run(tmp_path):
    begun = begin(Job(tmp_path, DIGITS, "tiny-mt", ("train.seed=3", "train.lr=auto")))
    assert resume(Job(tmp_path, DIGITS, "tiny", is_recipe_named=False)) == (begun, [])
    assert resume(Job(tmp_path, DIGITS, "tiny-mt", ("train.steps=auto", "model.dropout=auto"))) == (begun, [])
    longer, notes = resume(Job(tmp_path, DIGITS, "tiny-mt", ("train.steps=9000",)))
    assert longer.config.flat() == begun.config.flat() | {"train.steps": 9000}
    assert notes == ["train.steps was 500 and is now 9000."]
    with pytest.raises(UserError, match=r"train\.seed was 3 and is now 4"):
        resume(Job(tmp_path, DIGITS, "tiny-mt", ("train.seed=4",)))
    with pytest.raises(UserError, match="from --recipe tiny-mt"):
        resume(Job(tmp_path, DIGITS, "base"))
    with pytest.raises(UserError, match="started from no model"):
        resume(Job(tmp_path, DIGITS, "tiny-mt", init=DIGITS_RUN))


def test_a_run_replays_what_it_began_with(tmp_path):
    family = shutil.copytree(DIGITS_RUN.parent, tmp_path / "family")
    pairs = Inputs(parallel=[list(map(str, write_numbers(tmp_path, "own", ["en", "sw"], 50, seed=9)))])

    def job(name, *replay):
        return Job(tmp_path / name, pairs, "finetune", init=family / "run", replay=replay)

    real = begin(job("real"))
    moved = (family / "data").rename(tmp_path / "moved")
    with pytest.raises(UserError, match="which is gone or changed"):
        resume(job("real"))
    assert resume(job("real", moved))[0].data_fingerprint == real.data_fingerprint

    generated = begin(job("generated"))
    moved.rename(family / "data")
    assert resume(job("generated")) == (generated, [])
    with pytest.raises(UserError, match="started without --replay"):
        resume(job("generated", family / "data"))


def test_version_1_is_planned_as_it_was_when_it_was_stored(tmp_path):
    out = shutil.copytree(DIGITS_RUN, tmp_path / "run")
    opened = open_job(Job(out, DIGITS, "tiny"))
    assert check_continues(out, opened.description) == []
    curriculum, cursors = opened.curriculum, opened.curriculum.planner.first_cursors()
    for step in range(1, 901):
        _, cursors = curriculum.planner.plan(step, curriculum.needs(step).kinds, cursors)
    stored = CheckpointDescription.read(out / "checkpoints/step-00000900").progress.cursors
    assert {kind.name: counts.tolist() for kind, counts in cursors.items()} == {
        kind: stored[kind] for kind in ("mono", "pairs")
    }


def test_version_1_keeps_its_unlimited_sampler_when_it_is_stored_anew(tmp_path):
    out = shutil.copytree(DIGITS_RUN, tmp_path / "run")
    stored = json.loads((out / "run.json").read_text())
    stored["config"]["sampling"]["mono_share"], stored["config"]["train"]["steps"] = 0.99, 10**6
    (out / "run.json").write_text(json.dumps(stored))
    for version in (1, RunDescription.model_fields["version"].default):
        assert json.loads((out / "run.json").read_text())["version"] == version
        opened = open_job(Job(out, DIGITS, "tiny"))
        assert np.isclose(opened.curriculum.planner.budgets([MONO, PAIRS])[MONO], 0.99 * 700)
        opened.description.write(out)


@pytest.mark.parametrize("kind", [RunDescription, CheckpointDescription])
def test_a_description_is_written_as_the_sample_of_its_version(tmp_path, kind):
    """If this fails, the file has changed: raise the version, and add a sample of it."""
    sample = ROOT / f"tests/formats/run-v{kind.model_fields['version'].default}"
    kind.read(sample).write(tmp_path)
    written, stored = (json.loads((folder / kind.FILE).read_text()) for folder in (tmp_path, sample))
    if kind is RunDescription:  # a new objective needs no new version: older runs have it off
        written["config"]["objectives"] = {
            name: written["config"]["objectives"][name] for name in stored["config"]["objectives"]
        }
    assert json.dumps(written) == json.dumps(stored)
