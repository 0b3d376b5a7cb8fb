"""Checks that every rank runs before a long job is trusted to them. None leaves anything behind."""

import os
import platform
import shutil
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

from mlpt import __version__
from mlpt.data.store import Store
from mlpt.hardware import hardware_of
from mlpt.model.kernels.attention import Attend, packed_attention, without_cudnn
from mlpt.model.sequences import Sequences
from mlpt.support.errors import UserError
from mlpt.training.distributed.engine import Engine
from mlpt.training.distributed.world import World, join_world, node_name
from mlpt.training.planning.rehearsal import fitted_zero_config
from mlpt.training.planning.stand_in import with_stand_ins
from mlpt.training.run.folder import check_is_free, exclusive
from mlpt.training.setup.opening import Job, open_job

_TIMEOUT_MINUTES = 3
_PACKAGES = "torch", "deepspeed", "sentencepiece", "numpy"
_REDUCED_VALUES = 1 << 24
_MOST_NAMED_NODES = 4
_FP16_TRIES = 20  # it skips updates while it looks for its loss scale
_MADE_UP_LANGUAGES, _MADE_UP_PIECES = 3, 1000
_CHECKED_LENGTHS, _CHECKED_WINDOW = (600, 1, 150, 37), 16
# bf16 rounds to a quarter of this, and a window that is off by one is wrong by ten times it.
_ATTENTION_TOLERANCE = 0.02


@dataclass(frozen=True)
class Finding:
    check: str
    is_ok: bool
    text: str


def examine(job: Job, data: Path | None, out: Path | None) -> Iterator[Finding]:
    """The same findings on every rank, as they come, so that a check that hangs follows the last one shown."""
    try:
        with join_world(_TIMEOUT_MINUTES) as world:
            yield from _on_all(world, "versions", _versions, must_agree=True)
            yield from _on_all(world, "devices", lambda: _device(world.device))
            yield from _on_all(world, "precision", lambda: _precision(world.device), must_agree=True)
            yield from _on_all(world, "attention", lambda: _attention(world.device))
            yield _collective(world)
            if data:
                yield from (findings := _on_all(world, "data", lambda: _data(data, world), must_agree=True))
                job = job if all(finding.is_ok for finding in findings) else replace(job, data=None)
            yield from _on_all(world, "training", lambda: _training(job, world))
            if out:
                yield from _run_folder(world, out)
    except dist.DistError as error:
        raise UserError(
            f"The ranks cannot reach each other: {str(error).splitlines()[0]} Check that every node reaches port "
            f"{os.environ.get('MASTER_PORT')} of {os.environ['MASTER_ADDR']}, and name the cluster's network in "
            "NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME."
        ) from None


def _on_all(world: World, check: str, probe: Callable[[], str], must_agree: bool = False) -> list[Finding]:
    """One finding for each distinct answer, with the nodes that gave it."""
    try:
        own = True, probe()
    except (UserError, OSError, RuntimeError) as error:
        own = False, str(error)
    nodes = defaultdict(list)
    for answer, node in world.gather((own, node_name())):
        nodes[answer].append(node)
    findings = [
        Finding(check, is_ok, f"{text} [{_where(names)}]" if world.size > 1 else text)
        for (is_ok, text), names in nodes.items()
    ]
    if must_agree and sum(finding.is_ok for finding in findings) > 1:
        findings.append(Finding(check, False, "The nodes differ. Give them one environment and one file system."))
    return findings


def _where(nodes_of_ranks: list[str]) -> str:
    nodes = list(dict.fromkeys(nodes_of_ranks))
    more = f" and {len(nodes) - _MOST_NAMED_NODES} more" if len(nodes) > _MOST_NAMED_NODES else ""
    ranks = len(nodes_of_ranks)
    return f"{ranks} rank{'s' * (ranks > 1)} on {', '.join(nodes[:_MOST_NAMED_NODES])}{more}"


def _versions() -> str:
    try:
        libraries = [f"{name} {version(name)}" for name in _PACKAGES]
    except PackageNotFoundError as error:
        raise UserError(f"{error.name} is not installed. Run `make install`.") from None
    return ", ".join([f"Python {platform.python_version()}", f"mlpt {__version__}", *libraries])


def _device(device: torch.device) -> str:
    if (hardware := hardware_of(device)).is_gpu:
        return f"{hardware.name}, {hardware.memory_bytes / 1e9:.0f} GB, CUDA {torch.version.cuda}"
    return f"CPU only, since no GPU is visible; threads per rank: {torch.get_num_threads()}"


def _precision(device: torch.device) -> str:
    hardware = hardware_of(device)
    fast = ["bf16"] * hardware.has_bf16 + ["fp16"] * hardware.has_fp16 or ["fp32"]
    return f"fast in {' and '.join(fast)}, with {'flash' if hardware.has_flash_attention else 'padded'} attention"


def _attention(device: torch.device) -> str:
    """The device's kernels on a packed batch, forward and backward, against a plain mask on the CPU."""
    dtype, lengths = hardware_of(device).decoding_dtype, np.array(_CHECKED_LENGTHS)
    sequences, generator = Sequences(np.zeros(lengths.sum(), np.int64), lengths, device), torch.Generator()
    *given, direction = torch.randn(4, lengths.sum(), 2, 64, generator=generator).to(dtype)
    owners, places = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths)), torch.arange(lengths.sum())

    def results(attend: Attend, like: torch.Tensor) -> list[torch.Tensor]:
        inputs = [each.to(like).requires_grad_() for each in given]
        with without_cudnn():
            output = attend(*inputs)
        return [
            each.detach().float().cpu() for each in (output, *torch.autograd.grad(output, inputs, direction.to(like)))
        ]

    def masked(window: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        is_seen = (owners == owners[:, None]) & ((places - places[:, None]).abs() <= (window or len(places)))
        scores = torch.einsum("thk,shk->hts", query, key) / query.shape[2] ** 0.5
        return torch.einsum("hts,shk->thk", scores.masked_fill(~is_seen, -torch.inf).softmax(2), value)

    like, (_, heads, head_width) = torch.empty(0, device=device, dtype=dtype), direction.shape
    for kind, window in (("Local", _CHECKED_WINDOW), ("Global", 0)):
        found = results(packed_attention(sequences, sequences, like, heads, head_width, window=window), like)
        expected = results(partial(masked, window), torch.empty(0))
        errors = torch.stack(
            [torch.dist(own, right) / right.norm() for own, right in zip(found, expected, strict=True)]
        )
        if not errors.max() < _ATTENTION_TOLERANCE:
            raise UserError(f"{kind} attention is wrong by {errors.max():.1%}. Check the device, its driver and torch.")
    return f"local and global attention and their gradients are right in {str(dtype).removeprefix('torch.')}"


def _training(job: Job, world: World) -> str:
    """Real updates find what no list of capabilities would, such as settings that DeepSpeed refuses together."""
    with with_stand_ins(job, _MADE_UP_LANGUAGES, _MADE_UP_PIECES) as job:
        opened = open_job(job)
        curriculum, zero = opened.curriculum, fitted_zero_config(opened, world)
        train, mixture = curriculum.config.train, opened.build_mixture(world)
        engine = Engine(mixture, train, zero, world, job.out.with_suffix(".log"), opened.rate_scales(mixture))

        def is_applied(step: int) -> bool:
            update, _ = curriculum.update(step, curriculum.planner.first_cursors(), world)
            return engine.train(update, train.lr_at(1))

        tries = _FP16_TRIES if zero.precision == "fp16" else 1
        for step in (1, train.steps):  # of the first stage and the last
            if not any(is_applied(step) for _ in range(tries)):
                raise UserError(f"An update is not finite in {zero.precision}. Check the device and its driver.")
    trainer = "DeepSpeed" if zero.needs_deepspeed else "mlpt"
    return f"{trainer} took two updates of {job.recipe} under ZeRO-{zero.stage}, in {zero.precision}"


def _collective(world: World) -> Finding:
    if world.size == 1:
        return Finding("collective", True, "one rank, so none is needed")
    for _ in range(2):  # the first also opens the connections
        values = torch.full((_REDUCED_VALUES,), world.rank + 1.0, device=world.device)
        world.highest(0)
        began = time.perf_counter()
        is_wrong = not (world.sum(values) == world.size * (world.size + 1) / 2).all()
        seconds = time.perf_counter() - began
    if world.highest(is_wrong)[0]:
        return Finding("collective", False, "An all-reduce gave a wrong sum. Report the nodes to your administrator.")
    sent = 2 * values.nbytes * (world.size - 1) / world.size  # by each rank, in a ring
    text = f"all-reduce of {values.nbytes / 1e6:.0f} MB over {world.size} ranks with {dist.get_backend()}"
    return Finding("collective", True, f"{text}: {sent / max(world.gather(seconds)) / 1e9:.2f} GB/s from each")


def _data(folder: Path, world: World) -> str:
    (store := Store(folder)).verify(slice(world.rank, None, world.size))
    return f"{folder}: {len(store.vocabulary.languages)} languages, fingerprint {store.fingerprint[:8]}"


def _run_folder(world: World, out: Path) -> list[Finding]:
    """Rank 0 locks a scratch folder where the run would be. The others must see it, write to it, and be kept out."""
    place = next(path for path in (out, *out.parents) if path.exists())
    scratch = place / world.on_main(lambda: f".mlpt-doctor-{uuid.uuid4().hex}")
    with ExitStack() as held:

        def lock() -> str:
            check_is_free(out)
            scratch.mkdir()
            held.callback(shutil.rmtree, scratch)
            held.enter_context(exclusive(scratch))
            return f"{out}: writable, with {shutil.disk_usage(scratch).free / 1e9:,.0f} GB free"

        try:
            text = world.on_main(lock)
        except (UserError, OSError) as error:
            return [Finding("run folder", False, str(error))]

        def join() -> str:
            if not world.is_main:
                _check_is_shared(scratch, world.rank)
            return text

        return _on_all(world, "run folder", join)


def _check_is_shared(scratch: Path, rank: int) -> None:
    if not scratch.is_dir():
        raise UserError(f"{scratch.parent} is not the folder that rank 0 sees. Put --out on a shared file system.")
    (scratch / str(rank)).touch()
    try:
        with exclusive(scratch):
            pass
    except UserError:  # kept out, as a second job would be
        return
    raise UserError(f"A lock in {scratch.parent} does not hold across nodes. Have it mounted with `flock`.")
