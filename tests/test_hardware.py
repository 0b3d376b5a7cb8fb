import ast
import os
import sys
from types import SimpleNamespace

import pytest
import torch

from mlpt import hardware
from mlpt.hardware import CARDS, acting_as, hardware_of, why_unusable
from mlpt.interop import exported
from mlpt.support.errors import UserError
from mlpt.training.distributed import world
from mlpt.training.distributed.world import check_own_gpus
from tests.training.jobs import ROOT

CUDA_13 = "13.2", ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_12 = "12.6", ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]


def test_only_the_record_asks_torch_about_gpus():
    trees = {path.name: ast.parse(path.read_bytes()) for path in (ROOT / "mlpt").rglob("*.py")}
    asking = {
        name
        for name, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and ast.unparse(node) in ("torch.cuda", "torch.cpu")
    }
    assert asking == {"hardware.py"}


def test_a_cpu_takes_a_cards_settings_but_not_its_kernels():
    cpu, meta = torch.device("cpu"), torch.device("meta")
    with acting_as(CARDS["a100"]):
        acted = hardware_of(cpu)
        assert hardware_of(meta) == CARDS["a100"]
    assert acted.has_fp16 and acted.overlaps_traffic and not acted.has_flash_attention and not acted.is_gpu
    assert not hardware_of(cpu).has_fp16


@pytest.mark.parametrize(
    ("driver", "capability", "build"),
    [
        (13, (9, 0), CUDA_13),
        (13, (8, 9), CUDA_13),
        (13, (7, 0), CUDA_12),
        (12, (9, 0), CUDA_12),
        (14, (13, 0), CUDA_13),
    ],
)
def test_a_gpu_that_torch_can_use_gets_no_message(driver, capability, build):
    assert why_unusable(driver, [capability], *build) is None


@pytest.mark.parametrize(
    ("driver", "capability", "build", "cause", "remedy"),
    [
        (12, (9, 0), CUDA_13, "driver runs only CUDA 12", "cu126"),
        (13, (7, 0), CUDA_13, "compute capability 7.0", "cu126"),
        (13, (8, 0), (None, []), "has no CUDA", "cu126"),
        (13, (10, 0), CUDA_12, "compute capability 10.0", "cu130"),
    ],
)
def test_one_that_it_cannot_use_gets_the_build_that_fits(driver, capability, build, cause, remedy):
    message = why_unusable(driver, [capability], *build)
    assert cause in message and f"--torch-backend {remedy} torch==" in message and sys.executable in message
    kernels = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{remedy[2:4]}.{remedy[4]}"]["x86_64"]  # torch's list of its builds
    assert 10 * capability[0] + capability[1] in kernels


@pytest.mark.parametrize(("driver", "capability", "version"), [(11, (8, 0), 525), (12, (10, 0), 580)])
def test_a_driver_that_no_build_fits_is_to_be_updated(driver, capability, version):
    assert why_unusable(driver, [capability], *CUDA_13).endswith(f"updated to version {version} or later.")


def test_a_driver_that_fails_is_an_error_unless_the_cpu_is_asked_for(monkeypatch):
    def count(error, visible):
        driver = SimpleNamespace(cuInit=lambda _: error, cuDriverGetVersion=lambda _: 0)
        monkeypatch.setattr(hardware.ctypes, "CDLL", lambda _: driver)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        return hardware.gpu_count.__wrapped__()

    assert count(100, "0") == count(803, "") == 0
    with pytest.raises(UserError, match="CUDA error 803"):
        count(803, "0")


def test_an_export_names_the_library_that_it_lacks_for_a_gpu(monkeypatch):
    monkeypatch.setattr(exported, "_CUBLAS", "libcublas.so.0")
    with pytest.raises(UserError, match="pip install nvidia-cublas-cu12"):
        exported._usable_device("cuda")


@pytest.mark.parametrize(("visible", "expected"), [(8, [0, 1, 2, 3]), (1, [0, 0, 0, 0]), (2, [0, 1, 0, 1])])
def test_a_rank_and_deepspeed_take_the_same_visible_gpu(monkeypatch, visible, expected):
    """With --gpus-per-task=1, each task sees one GPU, whatever its number on the node."""
    chosen = []
    monkeypatch.setattr(world, "gpu_count", lambda: visible)
    monkeypatch.setattr(world, "work_on", chosen.append)
    for rank, index in enumerate(expected):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert world._choose_device() == chosen[-1] == torch.device("cuda", index)
        assert os.environ["LOCAL_RANK"] == str(index)


def test_ranks_that_share_a_gpu_are_refused():
    check_own_gpus([("a", "GPU-1"), ("a", "GPU-2"), ("b", "GPU-3")])
    with pytest.raises(UserError, match="b runs 3 ranks on 2 of its GPUs"):
        check_own_gpus([("a", "GPU-1"), ("b", "GPU-2"), ("b", "GPU-3"), ("b", "GPU-2")])
