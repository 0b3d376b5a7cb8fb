"""What the device at hand is fast at."""

from functools import cache

import torch

from mlpt.errors import UserError


@cache
def has_fast_bf16(device_type: str) -> bool:
    """Whether it multiplies in bf16 natively. A CPU that does is several times faster so; any other is far slower."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def usable_device(name: str | None) -> str:
    kind, _, number = (name or "").partition(":")
    if kind == "cuda" and int(number or 0) >= (count := torch.cuda.device_count()):
        raise UserError(f"There is no device {name}: torch finds {count} GPUs. Use cpu.")
    return name or default_device()
