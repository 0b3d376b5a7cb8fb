"""What the device at hand is fast at."""

from functools import cache

import torch


@cache
def has_fast_bf16(device_type: str) -> bool:
    """Whether it multiplies in bf16 natively. A CPU that does is several times faster so; any other is far slower."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
