"""One record of what a device can do. Every choice that depends on the device reads it, and nothing else asks torch.

So a GPU's choices can be run, or traced on the meta device, by a machine that has none: see `acting_as`.
"""

__lazy_modules__ = ["torch"]

import ctypes
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

import torch

from mlpt.support.errors import UserError

_GIB = 2**30
_WIDEST_BUILD = "cu126"  # of torch: it has kernels from Maxwell to Hopper, and runs on any driver for CUDA 12
_NEWEST_BUILD = "cu130"
_USE_THE_CPU = "To use the CPU instead, set CUDA_VISIBLE_DEVICES to nothing."
_NO_GPU = 34, 100  # CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE


@dataclass(frozen=True)
class Hardware:
    name: str
    memory_bytes: int
    is_gpu: bool  # so kernels are compiled, batches are large, and decoding is in half precision
    has_fp16: bool
    has_bf16: bool  # natively. A CPU that has it is several times faster so, and any other far slower
    has_flash_attention: bool
    overlaps_traffic: bool
    peak_flops: float = 0.0  # the maker's figure for dense half precision, where it is known

    @classmethod
    def gpu(cls, name: str, capability: tuple[int, int], memory_bytes: int, peak_flops: float = 0.0) -> "Hardware":
        is_ampere_or_later = capability >= (8, 0)
        return cls(name, memory_bytes, True, True, is_ampere_or_later, is_ampere_or_later, True, peak_flops)

    @property
    def decoding_dtype(self) -> "torch.dtype":
        if not self.is_gpu:
            return torch.float32
        return torch.bfloat16 if self.has_bf16 else torch.float16


CARDS = {
    "h100": Hardware.gpu("H100 80 GB", (9, 0), 79 * _GIB, 989e12),
    "a100": Hardware.gpu("A100 40 GB", (8, 0), 39 * _GIB, 312e12),
    "v100": Hardware.gpu("V100 16 GB", (7, 0), int(15.7 * _GIB), 125e12),
    "t4": Hardware.gpu("T4 16 GB", (7, 5), int(14.5 * _GIB), 65e12),
}
_acted: Hardware | None = None


@contextmanager
def acting_as(card: Hardware | None) -> Iterator[None]:
    """The meta device is this card, and a real device takes its precision and DeepSpeed settings."""
    global _acted
    before, _acted = _acted, card
    try:
        yield
    finally:
        _acted = before


def hardware_of(device: "torch.device") -> Hardware:
    if device.type == "meta":
        return _acted or CARDS["h100"]
    own = _detect(device)
    if _acted is None:
        return own
    flash = own.has_flash_attention and _acted.has_flash_attention
    return replace(_acted, memory_bytes=own.memory_bytes, is_gpu=own.is_gpu, has_flash_attention=flash)


@cache
def _detect(device: "torch.device") -> Hardware:
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return Hardware.gpu(gpu.name, (gpu.major, gpu.minor), gpu.total_memory)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Hardware("CPU", memory, False, False, torch.cpu._is_avx512_bf16_supported(), False, False)


def default_device() -> str:
    return "cuda" if gpu_count() else "cpu"


def usable_device(name: str | None) -> str:
    kind, _, number = (name or "").partition(":")
    if kind == "cuda" and int(number or 0) >= (count := gpu_count()):
        raise UserError(f"There is no device {name}: torch finds {count} GPUs. Use cpu.")
    return name or default_device()


@cache
def gpu_count() -> int:
    """The GPUs that this process may use. One that torch cannot run on is an error, never a quiet run on the CPU."""
    driver_cuda, capabilities = (0, []) if os.environ.get("CUDA_VISIBLE_DEVICES") == "" else _ask_driver()
    if not capabilities:
        return 0
    built_for = (torch._C._cuda_getArchFlags() or "").split() if torch.version.cuda else []
    if problem := why_unusable(driver_cuda, capabilities, torch.version.cuda, built_for):
        raise UserError(f"{problem} {_USE_THE_CPU}")
    return len(capabilities)


def why_unusable(
    driver_cuda: int, capabilities: list[tuple[int, int]], torch_cuda: str | None, built_for: list[str]
) -> str | None:
    """`driver_cuda` is the newest major version of CUDA that the driver runs, and `built_for` is like ["sm_80"]."""
    build, least_cuda, version = (_NEWEST_BUILD, 13, 580) if max(capabilities) >= (10, 0) else (_WIDEST_BUILD, 12, 525)
    if torch_cuda is None:
        problem = "This machine has a GPU, but this build of torch has no CUDA."
    elif driver_cuda < int(torch_cuda.split(".")[0]):
        problem = f"This torch is built for CUDA {torch_cuda}, and the GPU's driver runs only CUDA {driver_cuda}."
    elif lacking := [each for each in capabilities if not any(_runs_on(code, each) for code in built_for)]:
        problem = f"This build of torch has no kernels for a GPU of compute capability {lacking[0][0]}.{lacking[0][1]}."
    else:
        return None
    if driver_cuda < least_cuda:
        return f"The GPU's driver runs only CUDA {driver_cuda}. Have it updated to version {version} or later."
    python, pinned = sys.executable, f"torch=={torch.__version__.partition('+')[0]}"
    install = f"{python} -m uv pip install --reinstall-package torch --torch-backend {build} {pinned}"
    return f"{problem} Install one that fits: `{python} -m pip install uv && {install}`."


def _runs_on(code: str, capability: tuple[int, int]) -> bool:
    """A binary (sm_80) runs on its own generation, and source (compute_80) on later ones too."""
    kind, _, number = code.rstrip("af").partition("_")
    built = divmod(int(number), 10)
    return built <= capability and (kind == "compute" or built[0] == capability[0])


def _ask_driver() -> tuple[int, list[tuple[int, int]]]:
    """Its major version of CUDA, and each visible GPU's capability. torch reports no GPU where it cannot use one."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0, []

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int(0)
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    major, minor = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
    if (error := driver.cuInit(0)) and error not in _NO_GPU:
        raise UserError(f"The GPU's driver does not start: CUDA error {error}. Have the node checked. {_USE_THE_CPU}")
    gpus = range(0 if error else ask("cuDeviceGetCount"))
    capabilities = [(ask("cuDeviceGetAttribute", major, gpu), ask("cuDeviceGetAttribute", minor, gpu)) for gpu in gpus]
    return ask("cuDriverGetVersion") // 1000, capabilities


def gpu_identity(device: "torch.device") -> str:
    """The same in every process, whatever number the GPU has there."""
    return str(torch.cuda.get_device_properties(device).uuid)


def work_on(device: "torch.device") -> None:
    """Make it this thread's device. Otherwise pinning memory takes a share of the first GPU for every rank."""
    if device.type == "cuda":
        torch.cuda.set_device(device)


@contextmanager
def without_subnormals() -> Iterator[None]:
    """A CPU is very slow on the tiny probabilities of a trained softmax.

    This changes all of the thread's arithmetic, Python's own too, and that of the threads that it starts.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def seed_device(device: "torch.device", seed: int) -> None:
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(seed)


def peak_memory_bytes(device: "torch.device") -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
