"""Rehearses a job's updates for GPUs that are not there, and finds the ZeRO stage and the micro-batch that fit them.

The real model, objectives, optimiser and DeepSpeed run on the meta device, which has shapes but no values, as rank 0 of
a group whose collectives do nothing. That takes a process of its own: DeepSpeed keeps its device and group for life.
"""

import copy
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from mlpt.hardware import Hardware, acting_as, hardware_of
from mlpt.model.transformer import outline
from mlpt.objectives.mixture import Update
from mlpt.training.distributed.engine import Engine
from mlpt.training.distributed.world import World, pretended_world
from mlpt.training.distributed.zero_config import ZeroConfig, resolve_zero_config
from mlpt.training.planning.meter import Meter
from mlpt.training.setup.opening import Job, Opened, open_job

_SLACK, _RUNTIME_BYTES = 1.1, 1.5e9  # for the allocator's gaps; for CUDA's context and NCCL's buffers
_FEWEST_MICRO_BATCH_TOKENS = 2048  # below this, a higher ZeRO stage is the better way to fit
_REHEARSED_MICRO_BATCHES = 3  # any further one is like the third


@dataclass(frozen=True)
class Rehearsal:
    """One rank's largest update."""

    zero_stage: int
    precision: str
    micro_batch_tokens: int
    micro_batches: int
    launches: int
    host_syncs: int
    peak_bytes: int
    fits: bool


def rehearse(job: Job, hardware: Hardware, gpus: int) -> Rehearsal:
    """With the least traffic that fits, or else with the least memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        return apart.submit(_rehearse, job, hardware, gpus).result()


def fitted_zero_config(opened: Opened, world: World) -> ZeroConfig:
    """The ZeRO stage that fits the job's own GPUs. It sets the micro-batch too. Neither changes what a run learns."""
    train, hardware, stage, notes = opened.description.config.train, hardware_of(world.device), 1, []
    if hardware.is_gpu and world.on_main(lambda: not _surely_fits(opened, hardware, world.size)):
        found = world.on_main(lambda: rehearse(opened.job, hardware, world.size))
        stage, opened.curriculum.micro_batch_tokens = found.zero_stage, found.micro_batch_tokens
        if not found.fits:  # it may all the same, since compilation saves memory
            notes.append(f"An update may need {found.peak_bytes / 1e9:.1f} GB, too much for the {hardware.name}.")
        elif found.micro_batch_tokens < train.micro_batch_tokens:
            notes.append(f"Micro-batches hold {found.micro_batch_tokens:,} tokens, so as to fit the {hardware.name}.")
    zero = resolve_zero_config(opened.job.deepspeed_config, train, hardware, world.size, stage)
    return replace(zero, notes=zero.notes + notes)


def _surely_fits(opened: Opened, hardware: Hardware, gpus: int) -> bool:
    """Spares a small job the seconds of a rehearsal. Each term is about twice what it can really come to."""
    config, teacher = opened.description.config, opened.curriculum.teacher
    shape, train = config.model, config.train
    models = [outline(shape, len(opened.curriculum.vocabulary)), *([teacher.transformer] if teacher else [])]
    parameters = sum(parameter.numel() for model in models for parameter in model.parameters())
    per_token = 16 * (shape.encoder_layers + shape.decoder_layers) * (4 * shape.width + shape.ffn_width)
    tokens = min(train.micro_batch_tokens, train.batch_tokens / gpus)
    return 50 * parameters + tokens * per_token < 0.5 * hardware.memory_bytes


def _rehearse(job: Job, hardware: Hardware, gpus: int) -> Rehearsal:
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": str(gpus)}
    opened, world = open_job(job), pretended_world(gpus)
    _use_gpu_kernels()
    with acting_as(hardware):
        for zero, tokens in _choices(opened, hardware, gpus):
            if (found := _measure(opened, zero, tokens, world, hardware)).fits:
                break
    return found


def _choices(opened: Opened, hardware: Hardware, gpus: int) -> Iterator[tuple[ZeroConfig, int]]:
    """From the least traffic to the most. A smaller micro-batch costs ZeRO-1 none."""
    file, train = opened.job.deepspeed_config, opened.description.config.train
    for stage in (1, 2, 3):
        zero, tokens = resolve_zero_config(file, train, hardware, gpus, stage), train.micro_batch_tokens
        yield zero, tokens
        while (tokens := min(tokens, train.batch_tokens // gpus) // 2) >= _FEWEST_MICRO_BATCH_TOKENS:
            yield zero, tokens
        if zero.is_stage_given or gpus == 1:
            return


def _measure(opened: Opened, zero: ZeroConfig, tokens: int, world: World, hardware: Hardware) -> Rehearsal:
    curriculum, train = opened.curriculum, opened.description.config.train
    curriculum.micro_batch_tokens = tokens
    with tempfile.TemporaryDirectory() as logs, Meter() as meter:
        with world.device:  # a copy, since an engine keeps the objectives' heads for good
            mixture = copy.deepcopy(opened.build_mixture(world), {id(curriculum.teacher): curriculum.teacher})
        mixture.to(world.device)
        if curriculum.teacher:
            for weight in curriculum.teacher.transformer.to(world.device, zero.dtype).parameters():
                meter.hold(weight)
        engine = Engine(mixture, train, zero, world, Path(logs) / "deepspeed.log")
        counts, peak = [], 0
        for stage in curriculum.stages:
            update, _ = curriculum.update(stage[-1], curriculum.planner.first_cursors(), world)
            launches, syncs, own_peak = _count(engine, meter, update, train.lr)
            counts.append((launches, syncs, len(update.batches)))
            peak = max(peak, own_peak)
    launches, syncs, micro_batches = max(counts)
    fits = _SLACK * peak + _RUNTIME_BYTES <= hardware.memory_bytes
    return Rehearsal(zero.stage, zero.precision, tokens, micro_batches, launches, syncs, peak, fits)


def _count(engine: Engine, meter: Meter, update: Update, lr: float) -> tuple[int, int, int]:
    def run(micro_batches: int) -> tuple[int, int]:
        meter.restart()
        engine.train(Update(update.plan, update.weights, update.batches[:micro_batches], update.seeds), lr)
        return meter.launches, meter.host_syncs

    rehearsed = min(len(update.batches), _REHEARSED_MICRO_BATCHES)
    before = run(rehearsed - 1) if (further := len(update.batches) - rehearsed) else (0, 0)
    launches, syncs = (own + further * (own - less) for own, less in zip(run(rehearsed), before, strict=True))
    return launches, syncs, meter.peak_bytes


def _use_gpu_kernels() -> None:
    """For a norm and for padded attention, the meta device would take torch's fallbacks, which keep far more."""

    def norm(hidden: Tensor, shape: list[int], weight: Tensor, eps: float) -> Tensor:
        return F.layer_norm(hidden, shape, weight, eps=eps)  # one kernel each way, as a GPU's RMS norm has

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
        bias = None if mask is None else mask.expand(*query.shape[:3], -1)
        return torch.ops.aten._scaled_dot_product_efficient_attention(query, key, value, bias, True, 0, is_causal)[0]

    F.rms_norm, F.scaled_dot_product_attention = norm, attend  # type: ignore[assignment]
