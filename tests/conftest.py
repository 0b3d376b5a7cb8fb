"""What tests need from outside the checkout: real corpora, a Slurm cluster and a browser."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import pytest
from hypothesis import HealthCheck, settings
from selenium import webdriver

from tests.slurm.cluster import Cluster, running_cluster, why_unavailable

# The same examples in every run, and no clock: a busy machine must not fail a test.
settings.register_profile(
    "quick", max_examples=50, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


# Most tests compare exact results, or start more ranks than a machine has GPUs. The `gpu` fixture shows them again.
_GPUS = os.environ.setdefault("MLPT_TEST_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """With --dist loadgroup, one worker runs all that needs the cluster, so that only one is started."""
    for item in items:
        if "slurm" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("slurm"))
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def gpu() -> dict[str, str]:
    """The environment for a process that is to use this machine's GPU. CI has none, so this alone may skip there."""
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": _GPUS}
    probe = "from mlpt.hardware import gpu_count; print(gpu_count())"
    if not int(subprocess.check_output([sys.executable, "-c", probe], env=environment)):
        pytest.skip("there is no GPU")
    return environment


@pytest.fixture(scope="session")
def corpora() -> Path:
    if not (folder := os.environ.get("MLPT_DATA")):
        _unavailable("set MLPT_DATA to the folder of the real corpora")
    if not Path(folder).is_dir():
        pytest.fail(f"MLPT_DATA is {folder}, which is no folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def slurm() -> Iterator[Cluster]:
    if reason := why_unavailable():
        _unavailable(reason)
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def browser() -> Iterator[webdriver.Chrome]:
    if not (driver := shutil.which("chromedriver")):
        _unavailable("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):  # the sandbox refuses root
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def _unavailable(reason: str) -> NoReturn:
    """CI has everything, so a skip there would hide a broken set-up."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
