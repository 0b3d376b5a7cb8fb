"""The GPU check. Each part takes under 8 minutes on an H100, and none uses a network.

    python tools/bench/gpu.py SCRATCH --data DATA [PART ...]

  gradients  the GPU's against the CPU's, in each precision, with and without compilation
  stages     fp16 and bf16 under each ZeRO stage, offloading, a V100's settings, and a node with no compiler
  resume     a run that is killed and resumed, against one that is not
  decoding   the `deepspeed` launcher, then translations on the GPU against the CPU's
  memory     the rehearsal against real memory, launches and waits
  speed      `base` beside `transformers`

DATA needs pairs, some of them for validation. Multi30k suits the first four parts. The last two are meant for a large
vocabulary, such as 250,000 pieces of NTREX. Without a GPU, the same steps run small, which tests this script alone.
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from pathlib import Path

import torch
from measure import ENVIRONMENT, mlpt, run
from mlm import PEERS, compare_speed

from mlpt.api import load
from mlpt.config import load_config
from mlpt.data.batching.batch import SOURCE
from mlpt.data.store import Store
from mlpt.evaluation.metrics.translation import bleu
from mlpt.hardware import CARDS, acting_as, default_device, hardware_of
from mlpt.model.kernels import loss
from mlpt.model.kernels.fusion import Fusion, fusing
from mlpt.model.transformer import Transformer
from mlpt.objectives.base import Passes
from mlpt.objectives.mixture import Mixture
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World
from mlpt.training.planning.rehearsal import rehearse
from mlpt.training.run.folder import METRICS, read_records
from mlpt.training.setup.opening import Job

ROOT, CPU = Path(__file__).parents[2], torch.device("cpu")
DEVICE = torch.empty(0, device=default_device()).device
HARDWARE = hardware_of(DEVICE)
SMALL = "model.width=48", "model.heads=2", "model.ffn_width=64", "model.encoder_layers=1", "train.batch_tokens=512"
SIZES, JOBS_AT_ONCE = ((), 11) if HARDWARE.is_gpu else ((*SMALL, "model.decoder_layers=1", "valid.bleu_sentences=2"), 1)
SHORT = (
    "train.steps=40",
    "objectives.backtranslation.start=0.95",
    "train.log_every=1",
    "valid.sentences=4",
    "model.dropout=0",
    *SIZES,
)
EVERY_OBJECTIVE = "objectives.tlm.weight=1", "objectives.denoising.weight=1", "objectives.backtranslation.weight=0"
LOCAL_LAYER = "model.local_layers=0", "model.window=4"
TOLERANCES = {torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.1}
LOSS_SCALE = 1024
GPU_PEERS = [
    f"{name} --micro-batch-tokens {tokens}{compiled}"
    for (name, tokens), compiled in product((("xlm-r", 16384), ("modernbert", 65536)), ("", " --compile"))
]
Checks = Iterator[tuple[bool, str]]


def gradients(scratch: Path, data: Path) -> Checks:
    store, config = Store(data), load_config("tiny", [*EVERY_OBJECTIVE, *LOCAL_LAYER, "model.dropout=0", *SIZES])
    curriculum = Curriculum(config, store, store.vocabulary)
    original = Mixture(Transformer(config.model, len(store.vocabulary)), curriculum.objectives, lambda table: table)

    def first_update(device: torch.device):
        return curriculum.update(1, curriculum.planner.first_cursors(), World(0, 1, device, None))[0]

    def gradient(device: torch.device, dtype: torch.dtype, fusion: Fusion) -> torch.Tensor:
        update, mixture = first_update(device), copy.deepcopy(original).to(device, dtype)
        update.weights = dict.fromkeys(update.weights, 1.0)
        with fusing(fusion if mixture.model.uses_flash_attention else min(fusion, Fusion.FUNCTIONS)):
            (mixture(update, 0) * LOSS_SCALE).backward()
        return torch.cat([parameter.grad.flatten().float().cpu() for parameter in mixture.parameters()])

    loss._MEMORY_PER_LOGIT = HARDWARE.memory_bytes  # the smallest chunks, so that there are several
    reference = gradient(CPU, torch.float32, Fusion.OFF)
    cases = [(None, dtype, fusion) for dtype, fusion in product(TOLERANCES, (Fusion.OFF, Fusion.LAYERS))]
    for card, dtype, fusion in [*cases, ("v100", torch.float16, Fusion.OFF)] if HARDWARE.is_gpu else cases[2::2]:
        with acting_as(CARDS.get(card)):
            error = float(torch.dist(gradient(DEVICE, dtype, fusion), reference) / reference.norm())
        how = f"{dtype}{', compiled' * bool(fusion)}{f', as a {card}' if card else ''}"
        yield error < TOLERANCES[dtype], f"{how}: the gradient differs from the CPU's by {error:.1e}"

    shape, update = config.model.model_copy(update={"dropout": 0.3}), first_update(DEVICE)
    model, states = Transformer(shape, len(store.vocabulary)).to(DEVICE, HARDWARE.decoding_dtype), []
    for has_gradients, seed in ((True, 1), (False, 1), (True, 2)):
        with fusing(Fusion.LAYERS * model.uses_flash_attention), torch.set_grad_enabled(has_gradients):
            states.append(Passes(model, update.plan, update.batches[0], seed).encoded(SOURCE).detach().float())
    same, other = (float(torch.dist(states[0], each) / each.norm()) for each in states[1:])
    yield same < other / 20, f"a survey meets training's dropout: states differ by {same:.1e}, and {other:.1e} by seed"


def losses(run_folder: Path) -> list[float]:
    return [record["loss/translation"] for record in read_records(run_folder / METRICS)]


def stages(scratch: Path, data: Path) -> Checks:
    files = sorted(path.stem for path in (ROOT / "ds_configs").glob("zero*.json"))
    jobs = {"default": ()} | {name: ("--deepspeed_config", name) for name in files} | {"v100": ("--as", "v100")}
    jobs["no-compiler"] = ("train.compile=true",)
    no_compiler = "CC=none", "CXX=none", *(f"{name}_CACHE_DIR={scratch}/cache" for name in ("TRITON", "TORCHINDUCTOR"))

    def train(name: str) -> None:
        program = "env", *(no_compiler if name == "no-compiler" else ()), sys.executable, "-m", "mlpt"
        run(*program, "pretrain", "--data", data, "--out", scratch / name, *jobs[name], *SHORT)

    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        list(pool.map(train, jobs))
    for name in jobs:
        (first, *_, last), final = losses(scratch / name), read_records(scratch / name / METRICS)[-1]
        learned = last < first - 1 and abs(last - losses(scratch / "default")[-1]) < 0.1 * last
        yield (
            learned,
            f"{name}: loss {first:.2f} to {last:.2f}, scale {final['loss_scale']:g}, {final['skipped_steps']} skipped",
        )


def resume(scratch: Path, data: Path) -> Checks:
    words = (
        "pretrain",
        "--data",
        str(data),
        *SHORT,
        "train.save_every=10",
        f"--deepspeed_config={ROOT}/ds_configs/zero2.json",
    )
    broken, whole = scratch / "broken", scratch / "whole"
    mlpt(*words, "--out", whole)
    command = [sys.executable, "-m", "mlpt", *words, "--out", str(broken)]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as job:
        while len(read_records(broken / METRICS)) < 15 and job.poll() is None:
            time.sleep(0.01)
        job.kill()
    before = read_records(broken / METRICS)
    mlpt(*words, "--out", broken)
    went_on = read_records(broken / METRICS)[:10] == before[:10] and len(before) < len(losses(whole))
    gap = max(abs(a - b) / b for a, b in zip(losses(broken), losses(whole), strict=True))
    yield (
        went_on and gap < 0.02,
        f"killed at step {len(before)}: losses within {gap:.1e} of an unbroken run's",
    )


def decoding(scratch: Path, data: Path) -> Checks:
    launcher = sys.executable, "-m", "deepspeed.launcher.runner", "--master_port", 20000 + os.getpid() % 9000
    short = () if HARDWARE.is_gpu else SHORT
    for script, options in (
        ("pretrain", ["--recipe", "tiny-mt"]),
        ("finetune", ["--init", scratch / "pretrain", "train.steps=50"]),
    ):
        began = time.perf_counter()
        run(*launcher, ROOT / f"mlpt/{script}.py", "--data", data, "--out", scratch / script, *options, *short)
        last = losses(scratch / script)[-1]
        yield (
            last < losses(scratch / "pretrain")[0] - 1,
            f"{script}: loss {last:.2f} in {time.perf_counter() - began:.0f} s",
        )
    rows = list(islice(Store(data).examples("valid"), 1000 if HARDWARE.is_gpu else 10))
    source, target = list(rows[0])[:2]
    texts, references = ([row[code] for row in rows if {source, target} <= row.keys()] for code in (source, target))
    for beam in (1, 4):
        found, seconds = [], []
        for device in ("cpu", DEVICE.type):
            model = load(scratch / "pretrain", device)
            model.translate(texts[:10], target, source=source, beam=beam)
            began = time.perf_counter()
            found.append(model.translate(texts, target, source=source, beam=beam))
            seconds.append(time.perf_counter() - began)
        same = sum(a == b for a, b in zip(*found, strict=True)) / len(texts)
        on_cpu, own = (bleu(each, references, target) for each in found)
        yield (
            same > 0.8 and abs(own - on_cpu) < 0.5,
            f"a beam of {beam}: {same:.1%} of {len(texts)} lines as on the CPU; "
            f"BLEU {own:.2f} in {seconds[1]:.2f} s, and there {on_cpu:.2f} in {seconds[0]:.2f} s",
        )


def memory(scratch: Path, data: Path) -> Checks:
    """The update is what one rank of 32 has in `100lang`."""
    settings = "train.batch_tokens=32768", "sampling.max_passes=null", *SIZES
    rehearsed = rehearse(
        Job(scratch / "none", data, "100lang", settings), HARDWARE if HARDWARE.is_gpu else CARDS["h100"], 1
    )
    print(rehearsed, flush=True)
    for compiles in ("false", "auto"):
        words = Path(__file__).with_name("update.py"), data, "100lang", *settings, f"train.compile={compiles}"
        real = json.loads(run(sys.executable, *words).splitlines()[-1])
        ratio = real["peak_bytes"] / rehearsed.peak_bytes
        agrees = (0.9 if compiles == "false" else 0.5) < ratio < 1.1 and real["host_syncs"] <= rehearsed.host_syncs
        yield agrees or not HARDWARE.is_gpu, f"train.compile={compiles}: {ratio:.2f} of the rehearsal's memory; {real}"


def speed(scratch: Path, data: Path) -> Checks:
    steps, peers = (8, GPU_PEERS) if HARDWARE.is_gpu else (4, PEERS)
    settings = "--recipe", "base", "sampling.max_passes=null", *(() if HARDWARE.is_gpu else SMALL)
    ratio, share = compare_speed(scratch, data, settings, steps, 1, peers)
    yield ratio >= 2 or not HARDWARE.is_gpu, f"{ratio:.2f} times the best peer's tokens a second"
    yield share >= 0.4 or not HARDWARE.is_gpu, f"{share:.0%} of the ceiling"


PARTS = {part.__name__: part for part in (gradients, stages, resume, decoding, memory, speed)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--data", type=Path, required=True)
    arguments, passed = parser.parse_intermixed_args(), True
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    print(f"{HARDWARE.name}, torch {torch.__version__}, Python {sys.version.split()[0]}", flush=True)
    for name in arguments.parts:
        began, folder = time.perf_counter(), arguments.scratch / name
        folder.mkdir(parents=True)
        for is_ok, text in PARTS[name](folder, arguments.data):
            print("ok    " if is_ok else "FAILED", f"{name}: {text}", flush=True)
            passed &= is_ok
        print(f"{name} took {time.perf_counter() - began:.0f} s", flush=True)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
