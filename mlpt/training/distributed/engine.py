"""Runs updates, and gives the weights and the optimiser's state by parameter, however the ranks hold them."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor

from mlpt.config import TrainConfig
from mlpt.hardware import hardware_of
from mlpt.model.kernels.attention import without_cudnn
from mlpt.model.kernels.fusion import Fusion, fusing
from mlpt.objectives.mixture import Mixture, Update
from mlpt.training.adaptation import merged
from mlpt.training.distributed.sharded import Sharded
from mlpt.training.distributed.unsharded import Unsharded
from mlpt.training.distributed.world import World
from mlpt.training.distributed.zero_config import ZeroConfig
from mlpt.training.optimizer import AVERAGE, FACTORS, Fragment, ShardedOptimizer
from mlpt.training.setup.rates import Scale
from mlpt.training.used_pieces import UsedPiecesTransformer

WEIGHTS = "weights"
_SCALER_STATE = "cur_scale", "cur_iter", "last_overflow_iter", "cur_hysteresis"


class Engine:
    """Takes over a float32 mixture, which it then casts and shards."""

    def __init__(
        self,
        mixture: Mixture,
        config: TrainConfig,
        zero: ZeroConfig,
        world: World,
        log: Path,
        scales: Mapping[str, Scale] | None = None,
    ) -> None:
        self._mixture, self._world, self._zero = mixture, world, zero
        self._hardware = hardware_of(world.device)
        self.optimizer = ShardedOptimizer(mixture, config, world, zero.precision)
        # In float32, and where they are now: on the host.
        state = mixture.state_dict(keep_vars=True)
        self._frozen = {name: each.detach() for name, each in state.items() if not each.requires_grad}
        self._backend = (
            Sharded(mixture, self.optimizer, zero, log)
            if zero.needs_deepspeed
            else Unsharded(mixture, self.optimizer, zero.dtype)
        )
        self._fusion, self._fragments = self._choose_fusion(config), self._backend.fragments
        self.optimizer.bind(self._fragments, scales)

    def _choose_fusion(self, config: TrainConfig) -> Fusion:
        wanted = self._hardware.is_gpu if config.compile == "auto" else config.compile
        if not wanted or self._world.device.type == "meta":
            return Fusion.OFF
        return Fusion.LAYERS if self._zero.stage < 3 and self._mixture.model.uses_flash_attention else Fusion.FUNCTIONS

    def train(self, update: Update, lr: float) -> bool:
        """Run an update. False if it was skipped, on all ranks, for a gradient that is not finite."""
        if isinstance(self._mixture.model, UsedPiecesTransformer):
            self._mixture.model.turn = self.optimizer.applied_steps
        with fusing(self._fusion), without_cudnn():
            self._accumulate(update)
        self.optimizer.lr = lr
        applied = self._backend.step()
        self.optimizer.applied_steps += applied
        return applied

    def _accumulate(self, update: Update) -> None:
        numbers = range(len(update.batches))
        if self._mixture.needs_survey(update):
            with torch.no_grad():
                for number in numbers:
                    self._backend.module(update, number, survey_only=True)
        for number in numbers:
            self._backend.backward(self._backend.module(update, number))

    def exact_weights(self) -> dict[str, Tensor]:
        """The model's weights in float32, on the host of rank 0 alone. All ranks must call this."""
        named = {name: tensor.cpu() for name, tensor in self._model_weights() if self._world.is_main}
        return named and merged(named, self._mixture.model)

    def inference_weights(self) -> dict[str, Tensor]:
        """The model's weights on every rank, until the next update. They are no copies where a rank has them whole."""
        is_at_hand = self._zero.stage < 3 and self._zero.dtype == self.inference_dtype and not self._is_averaged
        named = self._mixture.model.state_dict().items() if is_at_hand else self._model_weights()
        device = self._world.device
        return merged({name: tensor.to(device, self.inference_dtype) for name, tensor in named}, self._mixture.model)

    def _model_weights(self) -> Iterator[tuple[str, Tensor]]:
        for name, tensor in self.assemble(AVERAGE if self._is_averaged else WEIGHTS):
            if name.startswith("model."):
                yield name.removeprefix("model."), tensor

    @property
    def _is_averaged(self) -> bool:
        return bool(self.optimizer.config.average and self.optimizer.applied_steps)

    @property
    def inference_dtype(self) -> torch.dtype:
        return self._zero.dtype if self._hardware.is_gpu else torch.float32

    @property
    def gradient_norm(self) -> float:
        """Of the last update, before clipping."""
        return self._backend.gradient_norm

    @property
    def loss_scaler(self) -> dict[str, float]:
        """The state of dynamic loss scaling; empty outside fp16."""
        if self._zero.precision != "fp16":
            return {}
        return {key: getattr(self._backend.scaler, key) for key in _SCALER_STATE if hasattr(self._backend.scaler, key)}

    def restore_loss_scaler(self, state: dict[str, float]) -> None:
        if state.keys() == self.loss_scaler.keys():
            for key, value in state.items():
                setattr(self._backend.scaler, key, value)

    @property
    def state_keys(self) -> list[str]:
        keys = {key for fragment in self._fragments for key in self.optimizer.state[fragment.partition]}
        return [WEIGHTS, *sorted(keys), *[FACTORS] * bool(self.optimizer.factors)]

    def assemble(self, key: str, but_frozen: Collection[str] = ()) -> Iterator[tuple[str, Tensor]]:
        """Each parameter's whole float32 weights or optimiser state. All ranks must read to the end.

        They hold only until the next update, since they may be no copies.
        """
        for fragment, own in self._owned(key):
            if self._world.size == 1 or (key == FACTORS and fragment.is_split):  # every rank has it all
                yield fragment.name, own.view(fragment.shape)
            else:
                whole = torch.zeros(fragment.shape, device=self._world.device)
                fragment.in_whole(whole).copy_(own)
                yield fragment.name, self._world.sum(whole)
        if key in (WEIGHTS, AVERAGE):
            yield from ((name, tensor) for name, tensor in self._frozen.items() if name not in but_frozen)

    def restore(self, key: str, read: Callable[[str], Tensor]) -> None:
        for fragment, own in self._owned(key):
            if fragment.size:
                own.copy_(fragment.in_whole(read(fragment.name)))

    def _owned(self, key: str) -> Iterator[tuple[Fragment, Tensor]]:
        for fragment in self.optimizer.factors.values() if key == FACTORS else self._fragments:
            is_own_flat = key in (WEIGHTS, FACTORS)
            flat = fragment.partition if is_own_flat else self.optimizer.state[fragment.partition].get(key)
            if flat is not None:
                yield fragment, fragment.in_flat(flat.detach())
