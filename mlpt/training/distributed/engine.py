"""The only file that imports DeepSpeed."""

import copy
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor

from mlpt.config import TrainConfig
from mlpt.hardware import hardware_of
from mlpt.model.kernels.attention import without_cudnn
from mlpt.model.kernels.fusion import Fusion, fusing
from mlpt.objectives.mixture import Mixture, Update
from mlpt.support.errors import UserError
from mlpt.training.distributed.world import World
from mlpt.training.distributed.zero_config import ZeroConfig
from mlpt.training.optimizer import AVERAGE, Fragment, ShardedOptimizer

WEIGHTS = "weights"
_SCALER_STATE = "cur_scale", "cur_iter", "last_overflow_iter", "cur_hysteresis"


class Engine:
    """Takes over a float32 mixture, which ZeRO then casts and shards."""

    def __init__(self, mixture: Mixture, config: TrainConfig, zero: ZeroConfig, world: World, log: Path) -> None:
        self._mixture, self._world, self._zero = mixture, world, zero
        self._hardware = hardware_of(world.device)
        self.optimizer = ShardedOptimizer(mixture, config, world, zero.precision)
        groups = {
            id(member): index for index, group in enumerate(self.optimizer.param_groups) for member in group["params"]
        }
        weights = {name: parameter.detach() for name, parameter in mixture.named_parameters()}
        self._frozen = {
            name: weights[name].clone() for name, each in mixture.named_parameters() if id(each) not in groups
        }
        with _chatter_to(log):
            self._engine = self._initialize()
        self._fusion = self._choose_fusion(config)
        self._fragments = [
            self._fragment(name, weights[name].shape, parameter, groups[id(parameter)])
            for name, parameter in mixture.named_parameters()
            if id(parameter) in groups
        ]
        self.optimizer.bind(self._fragments)
        # ZeRO made its float32 masters from the half-precision copy, which has lost their low bits.
        self.restore(WEIGHTS, weights.__getitem__)

    def _initialize(self) -> Any:
        import deepspeed
        from deepspeed.accelerator import get_accelerator

        if self._world.device.type == "meta":
            _use_meta_device()
        if self._hardware.has_fp16:  # a CPU that acts as a GPU; DeepSpeed refuses there only because it is slow
            get_accelerator().is_fp16_supported = lambda: True
        if self._zero.precision == "fp16" and not get_accelerator().is_fp16_supported():
            raise UserError('This device cannot train in fp16. In the DeepSpeed file, set fp16\'s "enabled" to "auto".')
        # Otherwise the first start on a CPU compiles C++ for a minute.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        values = copy.deepcopy(self._zero.values)
        # DeepSpeed allocates buckets of 500 million values, however small the model.
        size = sum(parameter.numel() for parameter in self._mixture.parameters())
        values["zero_optimization"]["reduce_bucket_size"] = min(
            2 * size, values["zero_optimization"].get("reduce_bucket_size", 50_000_000)
        )
        try:
            engine, *_ = deepspeed.initialize(model=self._mixture, optimizer=self.optimizer, config=values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UserError(f"DeepSpeed refuses {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
        except (AssertionError, ValueError) as error:  # which is how it refuses settings that do not go together
            raise UserError(f"DeepSpeed refuses its configuration: {error}") from error
        # DeepSpeed only looks for overflows in fp16, and raises at the lowest scale; the loop diagnoses both.
        engine.optimizer.check_grad_overflow = True
        engine.optimizer.loss_scaler.raise_error_at_min_scale = False
        if not self._zero.offloads:
            self._replace_norm(engine.optimizer)
        if self._zero.stage == 3:  # the objectives use the tied embedding outside any module that owns it
            for parameter in self._mixture.model.parameters(recurse=False):
                deepspeed.zero.register_external_parameter(self._mixture, parameter)
        return engine

    def _replace_norm(self, zero: Any) -> None:
        """To check the gradient, DeepSpeed launches kernels for each parameter, and waits again and again.

        One norm does it all, since it is finite only if nothing overflowed. On the host, DeepSpeed reads it for free.
        """

        def norm() -> Tensor:
            gradients = [part for parts in zero.averaged_gradients.values() for part in parts or () if part.numel()]
            dtype = torch.float32 if self._hardware.is_gpu else torch.float64  # a CPU's sum would drift
            norms = torch._foreach_norm(gradients or [torch.zeros(1, device=self._world.device)], 2, dtype)
            return self._world.sum(torch.stack(norms).square().sum()).cpu().sqrt().float()

        zero.has_overflow = lambda *_, **__: False
        zero.scaled_global_norm, zero._get_norm_groups = norm, lambda: [norm()]  # ZeRO-1 and 2; ZeRO-3

    def _choose_fusion(self, config: TrainConfig) -> Fusion:
        wanted = self._hardware.is_gpu if config.compile == "auto" else config.compile
        if not wanted or self._world.device.type == "meta":
            return Fusion.OFF
        return Fusion.LAYERS if self._zero.stage < 3 and self._mixture.model.uses_flash_attention else Fusion.FUNCTIONS

    def _fragment(self, name: str, shape: torch.Size, parameter: Any, group: int) -> Fragment:
        zero = self._engine.optimizer
        if self._zero.stage == 3:
            sub_group, offset, share = zero.grad_position[zero.get_param_id(parameter)]
            start = self._world.rank * share
            size = max(0, min(share, shape.numel() - start))
            partition = zero.fp32_partitioned_groups_flat[sub_group]
            return Fragment(name, shape, start, size, partition, offset, is_split=share < shape.numel())
        (partition,) = self.optimizer.param_groups[group]["params"]
        is_split = len(zero.param_to_partition_ids[group][zero.get_param_id(parameter)]) > 1
        if (mapping := parameter._hp_mapping) is None:
            return Fragment(name, shape, 0, 0, partition, 0, is_split)
        in_whole, in_flat = mapping.lp_fragment_address, mapping.hp_fragment_address
        return Fragment(name, shape, in_whole.start, in_whole.numel, partition, in_flat.start, is_split)

    def train(self, update: Update, lr: float) -> bool:
        """Run an update. False if it was skipped, on all ranks, for a gradient that is not finite."""
        with fusing(self._fusion), without_cudnn():
            self._accumulate(update)
        self.optimizer.lr = lr
        self._engine.step()
        applied = bool(self._engine.was_step_applied())
        self.optimizer.applied_steps += applied
        return applied

    def _accumulate(self, update: Update) -> None:
        numbers = range(len(update.batches))
        if self._mixture.needs_survey(update):
            with torch.no_grad():
                for number in numbers:
                    self._engine(update, number, survey_only=True)
        for number in numbers:
            # The loss is this rank's part of the whole, and ZeRO averages over ranks where a sum is wanted.
            self._engine.backward(self._engine(update, number) * self._world.size)

    def model_weights(self) -> Iterator[tuple[str, Tensor]]:
        """The Transformer's weights as they are to be used: averaged, if the run keeps an average."""
        is_averaged = self.optimizer.config.average and self.optimizer.applied_steps
        for name, tensor in self.assemble(AVERAGE if is_averaged else WEIGHTS):
            if name.startswith("model."):
                yield name.removeprefix("model."), tensor

    def working_weights(self) -> Iterator[tuple[str, Tensor]]:
        """`model_weights` in the precision of training, which takes no traffic where every rank holds them whole."""
        if self._zero.stage == 3 or self.optimizer.config.average:
            return self.model_weights()
        return iter(self._mixture.model.state_dict().items())

    @property
    def inference_dtype(self) -> torch.dtype:
        return self._zero.dtype if self._hardware.is_gpu else torch.float32

    @property
    def gradient_norm(self) -> float:
        """Of the last update, before clipping."""
        return float(self._engine.get_global_grad_norm())

    @property
    def loss_scaler(self) -> dict[str, float]:
        """The state of dynamic loss scaling; empty outside fp16."""
        if self._zero.precision != "fp16":
            return {}
        scaler = self._engine.optimizer.loss_scaler
        return {key: getattr(scaler, key) for key in _SCALER_STATE if hasattr(scaler, key)}

    def restore_loss_scaler(self, state: dict[str, float]) -> None:
        if state.keys() == self.loss_scaler.keys():
            for key, value in state.items():
                setattr(self._engine.optimizer.loss_scaler, key, value)

    @property
    def state_keys(self) -> list[str]:
        return [
            WEIGHTS,
            *sorted({key for fragment in self._fragments for key in self.optimizer.state[fragment.partition]}),
        ]

    def assemble(self, key: str) -> Iterator[tuple[str, Tensor]]:
        """Each parameter's whole float32 weights or optimiser state. All ranks must read to the end."""
        for fragment, own in self._owned(key):
            whole = torch.zeros(fragment.shape, device=self._world.device)
            fragment.in_whole(whole).copy_(own)
            yield fragment.name, self._world.sum(whole)
        if key in (WEIGHTS, AVERAGE):
            yield from ((name, tensor.to(self._world.device)) for name, tensor in self._frozen.items())

    def restore(self, key: str, read: Callable[[str], Tensor]) -> None:
        for fragment, own in self._owned(key):
            if fragment.size:
                own.copy_(fragment.in_whole(read(fragment.name)))

    def _owned(self, key: str) -> Iterator[tuple[Fragment, Tensor]]:
        for fragment in self._fragments:
            flat = fragment.partition if key == WEIGHTS else self.optimizer.state[fragment.partition].get(key)
            if flat is not None:
                yield fragment, fragment.in_flat(flat.detach())


def _use_meta_device() -> None:
    from deepspeed.accelerator import get_accelerator
    from deepspeed.runtime.zero import linear, partitioned_param_coordinator

    linear._get_autocast_device_type = lambda _: "cpu"  # ZeRO-3 asks about autocast, which the meta device lacks
    partitioned_param_coordinator.assert_ints_same_as_other_ranks = lambda _: None  # there are none to answer
    accelerator = get_accelerator()
    for question in ("device", "device_name", "current_device", "current_device_name"):
        setattr(accelerator, question, lambda *_: "meta")
    accelerator.available_memory = lambda *_: sys.maxsize


@contextmanager
def _chatter_to(log: Path) -> Iterator[None]:
    """DeepSpeed prints as it starts, and so does the linker that it asks about optional libraries."""
    log.parent.mkdir(exist_ok=True)
    # torch's notices about the collectives that DeepSpeed calls are not the user's to act on.
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"torch\.distributed|deepspeed")
    with log.open("a", encoding="utf-8") as file, redirect_stdout(file):
        standard_error = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
    logging.getLogger("DeepSpeed").handlers = [logging.FileHandler(log, encoding="utf-8", delay=True)]
