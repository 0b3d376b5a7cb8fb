"""A run that was stopped, killed or moved to other hardware goes on as if nothing had happened."""

import json
import os
import random
import shutil
import signal
import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mlpt.data.store import Store
from mlpt.model.stored import Model
from mlpt.training.run.checkpoints import stored_checkpoints
from tests.training.jobs import assert_same_state, launch, logged, pretrain, start, state

pytestmark = pytest.mark.xdist_group("resume")
STEPS = 24
RECIPE = f"train.steps={STEPS}", "objectives.translation.start=0.25", "valid.every=8", "train.micro_batch_tokens=100"
LOSSES = "loss", "loss/mlm", "loss/translation", "loss/contrastive", "loss/adversarial", "gradient_norm", "lr"


def assert_same_run(actual, expected):
    assert_same_state(state(actual), state(expected))
    assert (actual / "model/model.safetensors").read_bytes() == (expected / "model/model.safetensors").read_bytes()
    for key in ("step", "tokens", "loss_scale", "skipped_steps", *LOSSES):
        assert logged(actual, key) == logged(expected, key), key
    for key in ("step", "loss", "bleu"):
        assert logged(actual, key, "validation.jsonl") == logged(expected, key, "validation.jsonl"), key
    board = EventAccumulator(str(actual / "tensorboard"), purge_orphaned_data=False).Reload()
    assert [event.step for event in board.Scalars("loss")] == logged(expected, "step")


def test_stopping_at_every_step_changes_nothing(data, tmp_path):
    """So it stops on each epoch's and each stage's boundary too. The last rank alone gets the signal."""
    names = [("SIGUSR1", "SIGTERM", "SIGINT")[step % 3] for step in range(STEPS - 1)]
    stops = [pretrain(data, tmp_path / "stopped", *RECIPE, stage=2, faults={1: name}) for name in names]
    unbroken, last = (pretrain(data, tmp_path / name, *RECIPE, stage=2) for name in ("unbroken", "stopped"))
    launch(2, unbroken, *stops, last, expect=[0, *(128 + signal.Signals[name] for name in names), 0])
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")
    texts = [text for row in Store(data).examples("train") for text in row.values()]
    assert Model.load(tmp_path / "stopped").trained_on.has(texts).all()  # each rank hashed a half
    checkpoints = stored_checkpoints(tmp_path / "stopped/checkpoints")
    assert len(checkpoints) == 2
    assert min(json.loads((checkpoints[-1] / "checkpoint.json").read_text())["progress"]["cursors"]["pairs"]) > 60


@pytest.mark.parametrize(
    ("optimizer", "stage", "precision"), [("adamw", 1, "bf16"), ("muon", 3, "fp16"), ("adamw", 3, "fp32")]
)
def test_a_resume_is_exact_in_any_stage_and_precision(data, tmp_path, optimizer, stage, precision):
    def command(name, faults=None):
        settings = "train.steps=10", f"train.optimizer={optimizer}"
        scaling = {"initial_scale_power": 17, "loss_scale_window": 3} if precision == "fp16" else None
        return pretrain(data, tmp_path / name, *settings, stage=stage, precision=precision, fp16=scaling, faults=faults)

    launch(2, command("unbroken"), command("stopped", {6: "SIGTERM"}), command("stopped"), expect=[0, 143, 0])
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing(data, tmp_path):
    """A checkpoint at every step makes many kills land in a save. MLPT_KILLS=50 is the long form."""
    kills, dice, run = int(os.environ.get("MLPT_KILLS", 4)), random.Random(0), tmp_path / "killed"
    settings = *RECIPE, f"train.steps={8 * kills}", "train.save_every=1"
    launch(1, pretrain(data, tmp_path / "unbroken", *settings))
    for kill in range(kills):
        ranks, saving = start(1, pretrain(data, run, *settings)), kill % 2
        started, deadline = time.time(), time.monotonic() + 200
        watched = "checkpoints/.step-*/weights.safetensors" if saving else "tensorboard/*"
        while not any(_is_newer(path, started) for path in run.glob(watched)):
            assert time.monotonic() < deadline and ranks.processes[0].poll() is None, ranks.output()
            time.sleep(0.001)
        time.sleep(dice.uniform(0, 0.01 if saving else 0.4))
        ranks.kill()
        assert not ranks.statuses
    launch(1, pretrain(data, run, *settings))
    assert_same_run(run, tmp_path / "unbroken")
    assert not list(run.rglob("*.draft"))


def _is_newer(path, moment):
    try:
        return path.stat().st_mtime > moment
    except FileNotFoundError:
        return False


@pytest.mark.slow
def test_other_ranks_and_stages_go_on_with_the_same_updates(data, tmp_path):
    def command(name, optimizer, **options):
        settings = *RECIPE, "train.steps=12", "model.dropout=0", f"train.optimizer={optimizer}"
        return pretrain(data, tmp_path / f"{optimizer}-{name}", *settings, **options)

    optimizers, moves = ("muon", "adamw"), {1: 1, 2: 3, 3: 2}
    stopped = [command("stopped", optimizer, stage=2, faults={5: "SIGTERM"}) for optimizer in optimizers]
    launch(2, *stopped, *(command("unbroken", optimizer, stage=2) for optimizer in optimizers), expect=[143, 143, 0, 0])
    for ranks, stage in moves.items():
        for optimizer in optimizers:
            shutil.copytree(tmp_path / f"{optimizer}-stopped", tmp_path / f"{optimizer}-{ranks}")
        assert (
            "Resuming after step 5"
            in launch(ranks, *(command(ranks, name, stage=stage) for name in optimizers)).output()
        )
        for optimizer in optimizers:
            moved, unbroken = tmp_path / f"{optimizer}-{ranks}", tmp_path / f"{optimizer}-unbroken"
            assert logged(moved, "tokens") == logged(unbroken, "tokens")
            assert logged(moved, "loss") == pytest.approx(logged(unbroken, "loss"), rel=1e-4)
            assert_same_state(state(moved), state(unbroken), 1e-2)


@pytest.mark.slow
def test_a_damaged_checkpoint_falls_back_to_the_one_before(data, tmp_path):
    settings = "train.steps=6", "train.save_every=2"
    launch(1, pretrain(data, tmp_path / "unbroken", *settings))
    shutil.copytree(tmp_path / "unbroken", tmp_path / "damaged")
    with (tmp_path / "damaged/checkpoints/step-00000006/momentum.safetensors").open("r+b") as file:
        file.seek(-40, os.SEEK_END)
        file.write(b"bit rot")
    output = launch(1, pretrain(data, tmp_path / "damaged", *settings)).output()
    assert "momentum.safetensors is missing or damaged. Falling back to step-00000004" in output
    assert_same_run(tmp_path / "damaged", tmp_path / "unbroken")
