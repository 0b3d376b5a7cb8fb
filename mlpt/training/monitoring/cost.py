"""The useful arithmetic of an update, and what the hardware could do."""

import time
from functools import cache

import torch

from mlpt.data.batching.batch import Batch
from mlpt.data.batching.masking import Masked
from mlpt.hardware import hardware_of
from mlpt.model.config import ModelConfig
from mlpt.model.layers import Cost
from mlpt.model.transformer import outline
from mlpt.objectives.mlm import MlmConfig


def batch_flops(model: ModelConfig, vocab_size: int, batch: Batch) -> float:
    """Forward and backward products on real tokens; no padding, recomputation, generation, teacher or optimiser."""
    encoder, decoder, products = _cost(model, "encoder"), _cost(model, "decoder"), 0.0
    local_pair = encoder.pair * len({*model.local_layers}) / model.encoder_layers
    for view, sequences in batch.views.items():
        source, predictions = sequences.lengths.astype(float), 0
        own = (source * (encoder.token + encoder.pair * source)).sum()
        beyond = (source - model.window).clip(min=0)
        own -= local_pair * (beyond * (beyond - 1)).sum()  # the two corners that lie outside the window
        if isinstance(masked := batch.answers.get(view), Masked):
            predictions += len(masked.targets)
        if view in batch.forced:
            target = batch.forced[view].inputs.lengths
            pairs = decoder.pair * target / 2 + decoder.source_pair * source  # a token sees only earlier ones
            own += (target * (decoder.token + pairs) + source * decoder.source_token).sum()
            predictions += target.sum()
        products += batch.parts[view.kind].weight * (own + predictions * model.width * vocab_size)
    return 6 * products


def token_flops(model: ModelConfig, vocab_size: int) -> float:
    """Roughly, for a token of short pairs. Without a decoder, for a token of masked text."""
    encoder, logits = _cost(model, "encoder").token, model.width * vocab_size
    if not model.decoder_layers:
        return 6 * (encoder + MlmConfig().rate * logits)
    decoder = _cost(model, "decoder")
    return 3 * (encoder + decoder.source_token + decoder.token + logits)


@cache
def _cost(model: ModelConfig, stack: str) -> Cost:
    costs = [sublayer.cost() for name, sublayer in outline(model).sublayers().items() if name.startswith(stack)]
    return Cost(*map(sum, zip(*costs, strict=True)))


def native_dtype(device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """float32, where a CPU only emulates the precision."""
    hardware = hardware_of(device)
    return dtype if hardware.is_gpu or (dtype == torch.bfloat16 and hardware.has_bf16) else torch.float32


def matmul_ceiling(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of this rank's best large matrix product."""
    size = 8192 if hardware_of(device).is_gpu else 768
    matrix = torch.randn(size, size, device=device, dtype=native_dtype(device, dtype))
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)
