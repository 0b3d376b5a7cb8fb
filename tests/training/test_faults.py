"""Overflows, divergence, stuck and dead ranks, and a lack of memory or disk."""

import os
import re
import shutil
import subprocess
import time
from itertools import pairwise

import psutil
import pytest

from mlpt.training.run.checkpoints import stored_checkpoints
from tests.training.jobs import assert_same_state, launch, logged, pretrain, start, state

ENDLESS = "train.steps=100000"


def wait_for_training(ranks):
    deadline = time.monotonic() + 200
    while "step 2/" not in ranks.output():
        assert time.monotonic() < deadline and ranks.processes[0].poll() is None, ranks.output()
        time.sleep(0.05)


@pytest.mark.slow
def test_an_overflow_on_one_rank_skips_the_update_everywhere(data, tmp_path):
    cases = [(stage, precision) for stage in (1, 2, 3) for precision in ("fp16", "bf16", "fp32")]
    commands = []
    for stage, precision in cases:
        scaling = {"initial_scale_power": 10, "hysteresis": 1} if precision == "fp16" else None
        options = {"stage": stage, "precision": precision, "fp16": scaling}
        run, settings = (
            tmp_path / f"{precision}-{stage}",
            ("train.steps=4", "train.save_every=1", "train.keep_checkpoints=4"),
        )
        # The stop stores the state right after the skipped update, which a routine save would pass over.
        commands += [
            pretrain(data, run, *settings, faults={2: "overflow+SIGTERM"}, **options),
            pretrain(data, run, *settings, **options),
        ]
    launch(2, *commands, expect=[143, 0] * len(cases))
    for stage, precision in cases:
        run = tmp_path / f"{precision}-{stage}"
        assert logged(run, "skipped_steps") == [0, 1, 1, 1]
        assert logged(run, "loss_scale") == ([1024, 512, 512, 512] if precision == "fp16" else [1] * 4)
        assert_same_state(state(run, 1), state(run, 0))
        assert all(tensor.isfinite().all() for tensor in state(run).values())


def test_the_loss_scale_falls_until_fp16_trains(data, tmp_path):
    scaling = {"initial_scale_power": 22, "hysteresis": 1, "loss_scale_window": 8}
    launch(1, pretrain(data, tmp_path / "run", "train.steps=40", stage=2, precision="fp16", fp16=scaling))
    scales, losses = logged(tmp_path / "run", "loss_scale"), logged(tmp_path / "run", "loss/translation")
    assert scales[:2] == [2**21, 2**20]
    assert any(later > earlier for earlier, later in pairwise(scales))
    assert losses[-1] < 0.7 * losses[0]


@pytest.mark.slow
def test_divergence_stops_with_a_diagnosis_and_keeps_the_good_checkpoint(data, tmp_path):
    run, settings = tmp_path / "run", ("train.steps=20", "train.save_every=1", "train.max_skipped=3")
    options = {"precision": "fp16", "fp16": {"initial_scale_power": 8}, "stage": 2}
    healthy = pretrain(data, run, *settings, faults={4: "SIGTERM"}, **options)
    diverging, mended = (
        pretrain(data, run, *settings, "train.lr=1e5", **options),
        pretrain(data, run, *settings, "train.lr=0.014", **options),
    )
    output = launch(2, healthy, diverging, mended, expect=[143, 2, 0]).output()
    assert re.search(
        r"diverged: 3 updates in a row were skipped up to step 8, where the loss of .*mlm.* is not", output
    )
    assert output.count("Resuming after step 4") == 2
    assert logged(run, "skipped_steps") == [0] * 20


@pytest.mark.slow
def test_a_stuck_rank_ends_the_job_in_the_stated_time(data, tmp_path):
    ranks = start(2, pretrain(data, tmp_path / "run", ENDLESS, "train.timeout_minutes=0.3", faults={3: "hang"}))
    wait_for_training(ranks)
    ranks.wait(18 + 10)
    assert all(process.returncode > 0 for process in ranks.processes)
    assert "in strike" in ranks.output(1)  # the stack shows where it was stuck


@pytest.mark.slow
def test_a_live_job_keeps_to_loopback_refuses_a_second_and_ends_with_a_dead_rank(data, tmp_path):
    command = pretrain(data, tmp_path / "run", ENDLESS, stage=2)
    ranks = start(2, command)
    try:
        wait_for_training(ranks)
        sockets = [each for process in ranks.processes for each in psutil.Process(process.pid).net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        assert "Another job is training in" in launch(1, command, expect=[2]).output()
        ranks.processes[1].kill()
        assert ranks.processes[0].wait(30) != 0
    finally:
        ranks.kill()


@pytest.mark.slow
def test_running_out_of_memory_names_the_setting(data, tmp_path):
    output = launch(1, pretrain(data, tmp_path / "run", faults={1: "memory"}), expect=[2]).output()
    assert "ran out of memory. Set train.micro_batch_tokens=150" in output
    assert "Traceback" not in output


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True).returncode:
        assert not os.environ.get("CI"), "CI must be able to mount a tmpfs"
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_the_earlier_checkpoint_resumes(data, small_disk):
    run, ballast = small_disk / "run", small_disk / "ballast"
    resume = pretrain(data, run, "train.steps=6", "train.save_every=2", stage=2)
    launch(2, (resume[0], {2: "SIGTERM"}), expect=[143])
    ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 150_000))
    output = launch(2, resume, expect=[2]).output()
    assert re.search(
        r"Could not write .*step-00000004: .*No space left on device.*Earlier checkpoints are intact", output
    )
    assert "Traceback" not in output
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-00000002"]
    ballast.unlink()
    assert "Resuming after step 2" in launch(2, resume).output()
    assert stored_checkpoints(run / "checkpoints")[-1].name == "step-00000006"
