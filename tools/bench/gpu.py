"""Checks the GPU path against the CPU, trains in fp16 under each ZeRO stage, and times `base` beside `transformers`.

    python tools/bench/gpu.py SCRATCH --data DATA

DATA needs monolingual and parallel text. No network is used. --rehearse runs the same steps on a CPU, small and in
float32, which tests this script and nothing about a GPU.
"""

import argparse
import copy
import sys
from pathlib import Path

import torch
from measure import mlpt
from mlm import compare_speed

from mlpt.config import load_config
from mlpt.corpus.store import Store
from mlpt.model.fusion import fusing
from mlpt.model.transformer import Transformer
from mlpt.objectives.mixture import Mixture
from mlpt.training.curriculum import Curriculum
from mlpt.training.run_folder import METRICS, read_records
from mlpt.training.world import World

DS_CONFIGS = Path(__file__).parents[2] / "ds_configs"
EVERY_OBJECTIVE = "objectives.tlm.weight=1", "objectives.denoising.weight=1", "model.dropout=0"
TOLERANCES = {torch.float16: 0.02, torch.bfloat16: 0.1, torch.float32: 1e-4}
LOSS_SCALE = 1024


def gradient(mixture: Mixture, curriculum: Curriculum, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    _, update, _ = next(curriculum.updates(1, curriculum.planner.first_cursors(), World(0, 1, device, None)))
    update.weights = dict.fromkeys(update.weights, 1.0)
    mixture = copy.deepcopy(mixture).to(device, dtype)
    with fusing(device.type == "cuda"):
        (mixture(update, 0) * LOSS_SCALE).backward()
    return torch.cat([parameter.grad.flatten().float().cpu() for parameter in mixture.parameters()])


def check_gradients(data: Path, device: torch.device, dtypes: list[torch.dtype]) -> bool:
    store, config = Store(data), load_config("tiny", EVERY_OBJECTIVE)
    curriculum, passed = Curriculum(config, store, store.vocabulary), True
    mixture = Mixture(Transformer(config.model, len(store.vocabulary)), curriculum.objectives, lambda table: table)
    reference = gradient(mixture, curriculum, torch.device("cpu"), torch.float32)
    for dtype in dtypes:
        error = float(torch.dist(gradient(mixture, curriculum, device, dtype), reference) / reference.norm())
        passed &= report(error < TOLERANCES[dtype], f"{dtype}: the gradient differs from the CPU's by {error:.1e}")
    return passed


def check_training(data: Path, out: Path, stage: int, *settings: str) -> bool:
    zero = "--deepspeed_config", DS_CONFIGS / f"zero{stage}.json"
    mlpt("pretrain", "--data", data, "--out", out, *zero, "train.log_every=1", "valid.sentences=2", *settings)
    first, *_, last = read_records(out / METRICS)
    learned = last["loss/translation"] is not None and last["loss/translation"] < first["loss/translation"] - 1
    losses = f"translation loss {first['loss/translation']} to {last['loss/translation']}"
    return report(learned, f"ZeRO-{stage}: {losses}, scale {last['loss_scale']:g}, {last['skipped_steps']} skipped")


def report(passed: bool, message: str) -> bool:
    print("ok    " if passed else "FAILED", message, flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rehearse", action="store_true")
    arguments = parser.parse_args()
    if torch.cuda.is_available() == arguments.rehearse:
        parser.error("use --rehearse if, and only if, there is no GPU")
    arguments.scratch.mkdir(parents=True)
    if arguments.rehearse:
        device, dtypes, steps = torch.device("cpu"), [torch.float32], 4
        sizes = ["model.width=48", "model.ffn_width=64", "model.encoder_layers=1", "train.batch_tokens=512"]
    else:
        device, dtypes, steps = torch.device("cuda", 0), [torch.float16, torch.bfloat16], 12
        sizes = ["train.batch_tokens=131072"]
        print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    results = [check_gradients(arguments.data, device, dtypes)]
    short = "train.steps=40", *(sizes if arguments.rehearse else ())
    results += [
        check_training(arguments.data, arguments.scratch / f"zero{stage}", stage, *short) for stage in (1, 2, 3)
    ]
    compare_speed(arguments.scratch, arguments.data, ["--recipe", "base", *sizes], steps, rounds=1)
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
