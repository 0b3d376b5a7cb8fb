import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.training.jobs import DIGITS_RUN, ROOT, SMALL, logged


@pytest.mark.slow
def test_one_file_and_one_entry_make_an_objective_that_trains_and_resumes(tmp_path):
    package = shutil.copytree(ROOT / "mlpt", tmp_path / "mlpt", symlinks=True)
    shutil.copy(ROOT / "tests/objectives/reversal.py", package / "objectives")
    with (package / "objectives/mixture.py").open("a") as table:
        table.write('from mlpt.objectives.reversal import Reversal\nOBJECTIVES["reversal"] = Reversal\n')

    def pretrain(*settings):
        words = "-m", "mlpt", "pretrain", "--data", DIGITS_RUN.parent / "data", "--out", "run", "--recipe", "tiny-mt"
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run([sys.executable, *words, *settings], cwd=tmp_path, env=environment, capture_output=True)

    assert b"objectives.reversal.keep=0: Input should be greater" in pretrain("objectives.reversal.keep=0").stderr
    first = pretrain(*SMALL, "objectives.reversal.weight=2", "objectives.reversal.keep=3")
    assert first.returncode == 0 and b"passes as last column" in first.stderr, first.stderr
    assert pretrain("train.steps=8").returncode == 0

    run = tmp_path / "run"
    assert logged(run, "reversal/longest") == [3] * 8
    assert len(set(logged(run, "reversal/weights"))) == 8  # `prepare` met the model of each update
    assert logged(run, "loss/reversal")[-1] < 0.8 * logged(run, "loss/reversal")[0]
    stored = json.loads((run / "run.json").read_text())
    assert stored["config"]["objectives"]["reversal"]["keep"] == 3 and stored["placement"]["ranks"] == 1
