"""How much a machine can train in a given time, roughly. The run's clock corrects this as it goes."""

from dataclasses import dataclass
from pathlib import Path

import torch

from mlpt.config import Config, TrainConfig
from mlpt.hardware import Hardware, hardware_of, without_subnormals
from mlpt.training.distributed.world import join_world
from mlpt.training.distributed.zero_config import resolve_zero_config
from mlpt.training.monitoring.cost import matmul_ceiling, native_dtype, token_flops

# The width of a model that spends half of an update on matrix products. The faster they are, the wider it must be.
_GPU_HALF_WIDTH, _CPU_HALF_WIDTHS = 1250, {torch.bfloat16: 300, torch.float32: 70}
_SECONDS_PER_UPDATE = 0.04  # however few its tokens
_SHARE_OF_MAKERS_PEAK = 0.78
FEWEST_STEPS = 50  # so that each stage has a few, by which to judge the pace
_MOST_USED_PIECES = 16_000  # a guess for train.pieces=used, which is counted only later


@dataclass(frozen=True)
class Speed:
    ceiling: float  # FLOP/s of large matrix products, on all ranks together
    half_width: int

    @classmethod
    def measured(cls, train: TrainConfig, deepspeed_config: Path | None) -> "Speed":
        """All ranks must call this, and get the same."""
        with without_subnormals(), join_world(train.timeout_minutes) as world:
            hardware = hardware_of(world.device)
            dtype = resolve_zero_config(deepspeed_config, train, hardware, world.size).dtype
            ceiling = world.size * min(world.gather(matmul_ceiling(world.device, dtype)))
        return cls(ceiling, _GPU_HALF_WIDTH if hardware.is_gpu else _CPU_HALF_WIDTHS[native_dtype(world.device, dtype)])

    @classmethod
    def of_cards(cls, card: Hardware, count: int) -> "Speed":
        return cls(count * _SHARE_OF_MAKERS_PEAK * card.peak_flops, _GPU_HALF_WIDTH)

    def tokens(self, config: Config, vocab_size: int) -> float:
        """In `train.minutes`, with updates so large that only their tokens take time."""
        model, train = config.model, config.train
        flops = token_flops(model, vocab_size if train.pieces == "all" else min(vocab_size, _MOST_USED_PIECES))
        return train.seconds * self.ceiling / flops / (1 + self.half_width / model.width)

    def steps(self, config: Config, vocab_size: int) -> int:
        share = config.train.batch_tokens / self.tokens(config, vocab_size)
        return max(FEWEST_STEPS, round(1 / (share + _SECONDS_PER_UPDATE / config.train.seconds)))
