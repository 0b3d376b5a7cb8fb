"""The useful arithmetic of an update, and what the hardware could do."""

import time

import numpy as np
import torch

from mlpt.batching.plan import Plan
from mlpt.batching.streams import Kind
from mlpt.config import Config


def update_flops(config: Config, vocab_size: int, plan: Plan, weights: dict[str, float]) -> float:
    """Forward and backward products on real tokens; no padding, recomputation or optimiser."""
    model = config.model
    attention = 4 * model.width * model.attention_width
    layer = attention + (2 + model.gated) * model.width * model.ffn_width
    per_prediction = model.width * vocab_size

    def encoder(lengths: np.ndarray) -> float:
        return model.encoder_layers * (layer * lengths + 2 * model.attention_width * lengths**2).sum()

    products = 0.0
    if Kind.MONO in plan:
        lengths = plan[Kind.MONO].lengths[:, 0].astype(float)
        products += (
            encoder(lengths + 2) + ("mlm" in weights) * config.objectives.mlm.rate * lengths.sum() * per_prediction
        )
    if Kind.PAIRS in plan:
        source, target = plan[Kind.PAIRS].lengths.T + np.array([[2.0], [1.0]])
        products += encoder(source) + ("contrastive" in weights) * encoder(target + 1)
        if "translation" in weights:
            projections = layer * target + attention * (source + target) / 2
            scores = model.attention_width * target * (target + 2 * source)
            products += (model.decoder_layers * (projections + scores) + per_prediction * target).sum()
    return 6 * float(products)


def matmul_ceiling(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of this rank's best large matrix product. A CPU is measured in float32, where it is fastest."""
    size, dtype = (8192, dtype) if device.type == "cuda" else (768, torch.float32)
    matrix = torch.rand(size, size, device=device, dtype=dtype)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)
