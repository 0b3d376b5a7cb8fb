"""The ranks of a job, and every collective of mlpt's own."""

__lazy_modules__ = ["torch.testing._internal.distributed"]

import atexit
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.testing._internal.distributed import fake_pg

from mlpt.hardware import gpu_count, gpu_identity, work_on
from mlpt.support.errors import UserError

_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class World:
    rank: int
    size: int
    device: torch.device
    control: Any  # a group on the CPUs, so that agreeing on something never waits for a GPU

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def sum(self, tensor: Tensor) -> Tensor:
        """Sum in place over all ranks."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def highest(self, *values: int) -> list[int]:
        agreed = torch.tensor(values)
        if self.size > 1:
            dist.all_reduce(agreed, dist.ReduceOp.MAX, self.control)
        return agreed.tolist()

    def gather[T](self, value: T) -> list[T]:
        """Each rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.control)
        return values

    def on_main[T](self, action: Callable[[], T]) -> T:
        """Run on rank 0 alone. Every rank gets the result, or the error, so none is left waiting."""
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [action()]
            except (UserError, OSError, RuntimeError) as error:
                outcome = [error]
        if self.size > 1:
            dist.broadcast_object_list(outcome, 0, self.control)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]


# DeepSpeed keeps its groups for the life of the process, so all jobs of a process share one world.
_joined: list[World] = []


@contextmanager
def join_world(timeout_minutes: float) -> Iterator[World]:
    """Meet the other ranks that a launcher started, if any."""
    if not _joined:
        _joined.append(_meet(timeout_minutes))
    atexit.unregister(dist.destroy_process_group)
    yield _joined[0]
    atexit.register(dist.destroy_process_group)  # not after an error, when the other ranks may never arrive


def pretended_world(size: int) -> World:
    """Rank 0 of a group on the meta device, whose collectives do nothing."""
    dist.init_process_group("cpu:fake,meta:fake", store=fake_pg.FakeStore(), rank=0, world_size=size)
    return World(0, size, torch.device("meta"), None)


def _meet(timeout_minutes: float) -> World:
    environment = os.environ
    for name, alone in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": _LOOPBACK}.items():
        environment.setdefault(name, alone)
    rank, size, timeout = int(environment["RANK"]), int(environment["WORLD_SIZE"]), timedelta(minutes=timeout_minutes)
    device = _choose_device()
    on_loopback = size == 1 or environment["MASTER_ADDR"] in (_LOOPBACK, "localhost")
    if on_loopback:
        environment.setdefault("GLOO_SOCKET_IFNAME", "lo")
        environment.setdefault("NCCL_SOCKET_IFNAME", "lo")
    backend = "nccl" if device.type == "cuda" else "gloo"
    store = _rendezvous(rank, size, timeout, on_loopback)
    dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=timeout)
    world = World(rank, size, device, dist.new_group(backend="gloo", timeout=timeout))
    taken = world.gather((node_name(), gpu_identity(device)) if device.type == "cuda" else None)
    check_own_gpus([each for each in taken if each])
    neighbours = world.gather(socket.gethostname()).count(socket.gethostname())
    if "OMP_NUM_THREADS" not in environment and neighbours > 1:
        torch.set_num_threads(max(1, min(len(os.sched_getaffinity(0)), (os.cpu_count() or 1) // neighbours)))
    return world


def node_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or socket.gethostname()


def _choose_device() -> torch.device:
    if not (gpus := gpu_count()):
        return torch.device("cpu")
    # Slurm may show each task its own GPU alone, as number 0. Ranks that share one find out when they meet.
    index = int(os.environ["LOCAL_RANK"]) % gpus
    os.environ["LOCAL_RANK"] = str(index)  # DeepSpeed takes the GPU of this number
    work_on(device := torch.device("cuda", index))
    return device


def check_own_gpus(taken: list[tuple[str, str]]) -> None:
    """From each rank's node and GPU. NCCL cannot put two ranks on one, and would say so deep inside DeepSpeed."""
    for node in dict.fromkeys(node for node, _ in taken):
        own = [gpu for name, gpu in taken if name == node]
        if len(set(own)) < len(own):
            raise UserError(
                f"{node} runs {len(own)} ranks on {len(set(own))} of its GPUs. Start one rank for each GPU: "
                "under Slurm, give --ntasks-per-node the number of GPUs on a node, with --gpus-per-task=1."
            )


def _rendezvous(rank: int, size: int, timeout: timedelta, on_loopback: bool) -> dist.Store | None:
    """None leaves it to torch, whose store listens on all interfaces, or to torchrun's, which is open already."""
    if size == 1:
        return dist.HashStore()
    if not on_loopback or os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        return None
    port = int(os.environ["MASTER_PORT"])
    try:
        listener = socket.create_server((_LOOPBACK, port)).detach() if rank == 0 else None
    except OSError:
        raise UserError(f"Port {port} is taken. Choose another with --master_port or MASTER_PORT.") from None
    return dist.TCPStore(_LOOPBACK, port, size, rank == 0, timeout, master_listen_fd=listener)
