import subprocess
import sys

import pytest

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare

DOCTOR = sys.executable, "-m", "mlpt", "doctor"


def verdicts(report: str) -> dict[str, list[str]]:
    found = {}
    for line in report.splitlines():
        found.setdefault(line[7:19].strip(), []).append(line[:7].strip())
    return found


@pytest.fixture
def home(tmp_path):
    """A folder with prepared data."""
    (tmp_path / "home").mkdir()
    (tmp_path / "text.en").write_text("".join(f"This is line {number} of the text.\n" for number in range(100)))
    prepare(Inputs(mono=[str(tmp_path / "text.en")]), tmp_path / "home/data")
    return tmp_path / "home"


def test_alone_it_names_what_is_wrong_and_leaves_nothing(tmp_path):
    (tmp_path / "thesis.tex").touch()
    command = *DOCTOR, "--data", "missing", "--out", "."
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    failed = {check for check, results in verdicts(done.stdout).items() if results != ["ok"]}
    assert failed == {"data", "run folder"}
    assert "missing is not an mlpt data folder" in done.stdout
    assert "thesis.tex" in done.stdout
    assert "mlpt took two updates of tiny under ZeRO-1" in done.stdout
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.slow
def test_it_finds_settings_that_deepspeed_refuses_and_damage_that_keeps_the_size(home):
    (home / "ds.json").write_text('{"zero_optimization": {"stage": 2, "compute_grad_norm": false}}')
    tokens = next(home.glob("data/shards/*train.tokens"))
    tokens.write_bytes(tokens.read_bytes()[:100].ljust(tokens.stat().st_size, b"\0"))
    done = subprocess.run(
        [*DOCTOR, "--deepspeed_config=ds.json", "--data=data"], cwd=home, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    assert {check for check, results in verdicts(done.stdout).items() if results != ["ok"]} == {"data", "training"}
    assert "DeepSpeed refuses" in done.stdout and "checksum" in done.stdout


def test_two_healthy_nodes(slurm, home):
    report = slurm.output("srun", "--nodes=2", *DOCTOR, "--data", "data", "--out", "runs/new", cwd=home)
    checks = "versions", "devices", "precision", "attention", "collective", "data", "training", "run folder"
    assert verdicts(report) == {check: ["ok"] for check in checks}
    assert "over 2 ranks" in report
    assert report.count("[2 ranks on 127.0.0.1, 127.0.0.2]") == len(checks) - 1
    assert [path.name for path in home.iterdir()] == ["data"]


def test_a_node_without_the_shared_file_system_is_named(slurm, home, tmp_path):
    (tmp_path / "local").mkdir()
    second_node_is_elsewhere = "sh", "-c", '[ "$SLURM_NODEID" = 0 ] || cd ../local; exec "$@"', "sh"
    done = slurm.call("srun", "--nodes=2", *second_node_is_elsewhere, *DOCTOR, "--data=data", "--out=run", cwd=home)
    assert done.returncode == 2, done.stderr
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert verdicts("\n".join(failures)).keys() == {"data", "run folder"}
    assert all(line.endswith("[1 rank on 127.0.0.2]") for line in failures)
