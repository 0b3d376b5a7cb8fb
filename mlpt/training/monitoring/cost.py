"""The useful arithmetic of an update, and what the hardware could do."""

import time

import torch

from mlpt.data.batching.batch import Batch
from mlpt.hardware import hardware_of
from mlpt.model.config import ModelConfig


def batch_flops(model: ModelConfig, vocab_size: int, batch: Batch) -> float:
    """Forward and backward products on real tokens; no padding, recomputation, generation, teacher or optimiser."""
    attention = 4 * model.width * model.attention_width
    layer = attention + (2 + model.gated) * model.width * model.ffn_width
    products = 0.0
    for view, sequences in batch.views.items():
        source, predictions = sequences.lengths.astype(float), 0
        own = model.encoder_layers * (layer * source + 2 * model.attention_width * source**2).sum()
        if view in batch.masked:
            predictions += len(batch.masked[view].targets)
        if view in batch.forced:
            target = batch.forced[view].inputs.lengths
            projections = layer * target + attention * (source + target) / 2
            own += model.decoder_layers * (projections + model.attention_width * target * (target + 2 * source)).sum()
            predictions += target.sum()
        products += batch.parts[view.kind].weight * (own + predictions * model.width * vocab_size)
    return 6 * products


def matmul_ceiling(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of this rank's best large matrix product."""
    hardware = hardware_of(device)
    size = 8192 if hardware.is_gpu else 768
    if not hardware.is_gpu and not (dtype == torch.bfloat16 and hardware.has_bf16):
        dtype = torch.float32  # it only emulates the other
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)
