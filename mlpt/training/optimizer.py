"""Muon and AdamW on ZeRO's flat partitions.

DeepSpeed's own Muon orthogonalises before the gradient norm is taken. Clipping then all but stops training, the
logged norm means nothing, and its fp16 momentum carries the loss scale. This one runs after unscaling and clipping,
and keeps all state in float32 in the layout of the partition, which is what lets a checkpoint store it by parameter.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from mlpt.config import TrainConfig
from mlpt.hardware import hardware_of
from mlpt.training.distributed.world import World

AVERAGE = "average"
_MOST_STACKED_VALUES = 1 << 26
# Each odd quintic is the closest to 1 on the range that the one before leaves.
_NEWTON_SCHULZ = (7.9424, -22.2873, 15.8239), (3.6168, -2.6555, 0.5127), (2.6681, -1.9508, 0.4363)


@dataclass(frozen=True)
class Fragment:
    """The run of a parameter's values that this rank owns, which may be empty, and its place in a flat partition."""

    name: str
    shape: torch.Size
    start: int
    size: int
    partition: Tensor
    offset: int
    is_split: bool  # between ranks

    def in_whole(self, whole: Tensor) -> Tensor:
        return whole.view(-1)[self.start : self.start + self.size]

    def in_flat(self, flat: Tensor) -> Tensor:
        return flat[self.offset : self.offset + self.size]


def uses_muon(name: str, shape: torch.Size, config: TrainConfig) -> bool:
    """Muon suits the layers' matrices. Embeddings, heads, adapters and vectors stay with AdamW."""
    return config.optimizer == "muon" and len(shape) == 2 and ".layers." in name and name.endswith(".weight")


class ShardedOptimizer(torch.optim.Optimizer):
    def __init__(self, module: nn.Module, config: TrainConfig, world: World, precision: str) -> None:
        groups = defaultdict(list)
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                groups[parameter.ndim == 2, uses_muon(name, parameter.shape, config)].append(parameter)
        super().__init__(
            [{"params": members, "decays": decays, "muon": muon} for (decays, muon), members in groups.items()],
            {"lr": config.lr},
        )
        self.config, self.world = config, world
        is_fast = precision != "fp32" and hardware_of(world.device).has_bf16
        self._dtype = torch.bfloat16 if is_fast else torch.float32  # of the orthogonalisation
        self.lr, self.applied_steps = config.lr, 0
        self._stacks: dict[Tensor, list[tuple[bool, list[Fragment]]]] = defaultdict(list)

    def bind(self, fragments: Sequence[Fragment]) -> None:
        """Learn how ZeRO has cut the parameters up, and create the state."""
        alike = defaultdict(list)
        for fragment in fragments:
            muon = uses_muon(fragment.name, fragment.shape, self.config)
            keys: tuple[str, ...] = ("momentum",) if muon else ("exp_avg", "exp_avg_sq")
            keys += (AVERAGE,) * bool(self.config.average)
            if not self.state[fragment.partition]:
                self.state[fragment.partition] = {key: torch.zeros_like(fragment.partition) for key in keys}
            if muon and (fragment.size or fragment.is_split):
                alike[fragment.partition, fragment.shape, fragment.is_split].append(fragment)
        for (partition, shape, is_split), members in alike.items():
            most = max(1, _MOST_STACKED_VALUES // shape.numel())
            self._stacks[partition] += [
                (is_split, members[first : first + most]) for first in range(0, len(members), most)
            ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """ZeRO calls this once for each partition, on all ranks in the same order."""
        for group in self.param_groups:
            lr = self.lr * (self.config.muon_lr_factor if group["muon"] else 1)
            for partition in group["params"]:
                # Parts that an update leaves unused, such as the decoder in an MLM stage, must not decay or drift.
                used = partition.grad != 0
                if group["decays"]:
                    partition.addcmul_(partition, used, value=-lr * self.config.weight_decay)
                if group["muon"]:
                    self._muon(partition, partition.grad, used, lr)
                else:
                    self._adam(partition, partition.grad, lr)
                if keep := self.config.average:  # a true weighted mean from the first update on
                    self.state[partition][AVERAGE].lerp_(partition, (1 - keep) / (1 - keep ** (self.applied_steps + 1)))

    def _adam(self, partition: Tensor, gradient: Tensor, lr: float) -> None:
        state, (beta1, beta2) = self.state[partition], self.config.betas
        steps = partition.new_full((), self.applied_steps)
        adamw(
            [partition], [gradient], [state["exp_avg"]], [state["exp_avg_sq"]], [], [steps],
            fused=True, amsgrad=False, beta1=beta1, beta2=beta2, lr=lr, weight_decay=0.0, eps=1e-8, maximize=False,
        )  # fmt: skip

    def _muon(self, partition: Tensor, gradient: Tensor, used: Tensor, lr: float) -> None:
        beta, device = self.config.muon_momentum, self.world.device
        momentum = self.state[partition]["momentum"].lerp_(gradient, 1 - beta)
        direction = gradient.lerp(momentum, beta).mul_(used)
        for is_split, fragments in self._stacks[partition]:
            rows, columns = fragments[0].shape
            stack = (torch.zeros if is_split else torch.empty)(len(fragments), rows, columns, device=device)
            owned = {index: fragment for index, fragment in enumerate(fragments) if fragment.size}
            if owned:
                wholes = [fragment.in_whole(stack[index]) for index, fragment in owned.items()]
                torch._foreach_copy_(wholes, [fragment.in_flat(direction) for fragment in owned.values()])
            if is_split:
                self.world.sum(stack)
            if owned:
                matrices = stack if len(owned) == len(stack) else torch.stack([stack[index] for index in owned])
                updates = orthogonalize(matrices, self._dtype).to(partition)
                torch._foreach_sub_(
                    [fragment.in_flat(partition) for fragment in owned.values()],
                    [fragment.in_whole(update) for fragment, update in zip(owned.values(), updates, strict=True)],
                    alpha=lr * max(1, rows / columns) ** 0.5,
                )


def orthogonalize(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Bring the singular values of each matrix near 1, by Newton-Schulz steps as in Muon (Jordan et al., 2024)."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    wide = (wide / wide.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)).to(dtype).contiguous()
    for step, (linear, cubic, quintic) in enumerate(_NEWTON_SCHULZ):
        gram = wide @ wide.mT
        if step == 0:  # a far tighter bound on the largest singular value, which saves steps; the margin is for bf16
            bound = 1.02 * gram.float().norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
            gram, wide = gram / bound.to(dtype), wide / bound.sqrt().to(dtype)
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return (wide.mT if tall else wide).contiguous()
