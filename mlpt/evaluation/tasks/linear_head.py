"""A linear classifier on frozen states: what it finds, the encoder held already."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

_UPDATES, _CHECK_EVERY = 400, 20


@dataclass(frozen=True)
class LinearHead:
    weight: np.ndarray  # [classes, features]
    bias: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        return (features @ self.weight.T + self.bias).argmax(1)


@torch.enable_grad()
def train_head(
    features: np.ndarray, classes: np.ndarray, seed: int, quality: Callable[[LinearHead], float] = lambda _: 0.0
) -> LinearHead:
    """The last of the checkpoints with the highest `quality`. The seed draws the first weights and the batches."""
    # Standardised, since a few channels of a pretrained encoder are far larger than the rest.
    mean, deviation = features.mean(0), features.std(0) + 1e-6
    inputs, targets = torch.from_numpy((features - mean) / deviation), torch.from_numpy(classes)
    random, scale = torch.Generator().manual_seed(seed), features.shape[1] ** -0.5
    weight = (torch.randn(int(classes.max()) + 1, features.shape[1], generator=random) * scale / 4).requires_grad_()
    bias = torch.zeros(len(weight), requires_grad=True)
    optimizer = torch.optim.AdamW([weight, bias], weight_decay=0.01)
    batch_size, checkpoints = min(max(len(features) // 8, 32), 1024), []
    for update in range(_UPDATES):
        optimizer.param_groups[0]["lr"] = 0.25 * scale * (1 - update / _UPDATES)
        batch = torch.randint(len(inputs), (batch_size,), generator=random)
        optimizer.zero_grad()
        F.cross_entropy(F.linear(inputs[batch], weight, bias), targets[batch]).backward()
        optimizer.step()
        if (update + 1) % _CHECK_EVERY == 0:
            plain = weight.detach().numpy() / deviation
            checkpoints.append(LinearHead(plain, bias.detach().numpy() - plain @ mean))
    return max(reversed(checkpoints), key=quality)
