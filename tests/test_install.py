"""mlpt as a user gets it: installed away from the checkout, quick to start, and in no other module's way."""

import os
import pkgutil
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command: object, cwd: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path) -> Path:
    """The package as it is now, committed: so a file that .gitignore hides is missing here too."""
    copy = tmp_path / "repository"
    shutil.copytree(ROOT / "mlpt", copy / "mlpt", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Test", cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(repository, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=repository)  # by way of the sdist
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", requirement, cwd=tmp_path)
    shutil.rmtree(repository)
    # Lends this environment's dependencies. Its own .pth files, which lead to the checkout, are not followed.
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(home)}))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))

    assert run(home / "bin/python", "-c", "import mlpt; print(mlpt.__file__)", cwd=tmp_path).startswith(str(home))
    report = run(home / "bin/mlpt", "demo", "--out", "demo", "--languages", 3, "train.steps=2", cwd=tmp_path)
    assert "tensorboard --logdir" in report
    assert len(list(tmp_path.glob("demo/*/model/model.safetensors"))) == 2  # pretrained and fine-tuned


def test_help_imports_no_heavy_library():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "mlpt", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pretrain" in done.stdout
    assert "mlpt.cli.main" in imported
    assert not imported & {"torch", "deepspeed", "datasets"}


def test_no_module_of_ours_shadows_another():
    """`deepspeed mlpt/finetune.py` puts mlpt/ first on the path."""
    ours = {module.name for module in pkgutil.iter_modules([str(ROOT / "mlpt")])} - {"__main__"}
    assert "finetune" in ours
    assert ours & {*sys.stdlib_module_names, *packages_distributions()} == set()
