"""Files of weights: written as ordinary files are, and checked for damage that leaves them readable."""

import errno
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor
from xxhash import xxh3_64

from mlpt.model.config import ModelConfig

_HALF_A_DISK_BLOCK = 512  # values; a block of zeros covers one such stretch wherever it starts


def weights_checksum(weights: Mapping[str, Tensor]) -> str:
    digest = xxh3_64()
    for name, tensor in sorted(weights.items()):
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def damage_in(weights: Mapping[str, Tensor], checksum: str | None, config: ModelConfig) -> str | None:
    """What is wrong, if anything. Weights of format version 1 have no checksum, so they must look like trained ones."""
    if checksum is not None:
        return None if weights_checksum(weights) == checksum else "its checksum does not match"
    for name, tensor in weights.items():
        if not tensor.isfinite().all():
            return f"{name} is not finite"
        if not name.endswith(("bias", "segment_embedding.weight")):  # these may rightly be zeros
            # So may some rows of an imported model, and those all have their norms last.
            stretch = min(_HALF_A_DISK_BLOCK, tensor.numel()) if config.norm_first else tensor.numel()
            if not tensor.reshape(-1).unfold(0, stretch, stretch).any(1).all():
                return f"{name} has a stretch of zeros"
    return None


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(dict(tensors), path, metadata)
    except SafetensorError as error:
        raise OSError(errno.EIO, str(error), str(path)) from None
    path.chmod(mode)  # safetensors writes a private temporary file, which the user's group could not read
