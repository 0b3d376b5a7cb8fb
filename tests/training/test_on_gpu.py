"""The parts of the GPU check that need no real corpus. On a CPU, they test the check itself."""

import subprocess
import sys

import pytest

from tests.training.jobs import ROOT


def check(part, data, scratch, environment=None):
    command = sys.executable, ROOT / "tools/bench/gpu.py", scratch, part, "--data", data
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("part", ["gradients", "resume"])
def test_on_this_machines_gpu(gpu, data, tmp_path, part):
    assert not check(part, data, tmp_path, gpu).startswith("CPU")


@pytest.mark.slow
def test_the_check_runs_without_one(data, tmp_path):
    assert check("gradients", data, tmp_path).count("\nok ") == 3
