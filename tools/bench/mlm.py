"""MLM beside the XLM-R class and ModernBERT of `transformers`: tokens per second, or with --quality, time to a loss.

mlpt prepare --mono ntrex128/newstest* --vocab-size 64000 --out DATA
taskset -c 0 python tools/bench/mlm.py SCRATCH --data DATA [--quality] [key=value ...]
"""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from measure import mlpt, ratios, run, spread

from mlpt.training.run.folder import METRICS, VALIDATION, read_records

ENCODER_ALONE = "model.decoder_layers=0", "model.dropout=0", "train.log_every=1", "valid.sentences=4"
MLM_ALONE = (
    "objectives.mlm.weight=1",
    *(f"objectives.{name}.weight=0" for name in ("translation", "adversarial", "contrastive")),
)
SMALL = "--recipe", "tiny", "model.width=256", "model.ffn_width=688", "model.encoder_layers=6"
FP32_ON_A_CPU = "--deepspeed_config", str(Path(__file__).parents[2] / "ds_configs/zero1.json")
PEERS, WARM_UP_STEPS = ("xlm-r", "modernbert"), 2


def train(data: Path, out: Path, *settings: str) -> list[dict]:
    mlpt("pretrain", "--data", data, "--out", out, *ENCODER_ALONE, *MLM_ALONE, *settings)
    return read_records(out / METRICS)


def peer(like: Path, name: str, *options: object) -> dict:
    return json.loads(run(sys.executable, Path(__file__).with_name("mlm_peers.py"), like, name, *options))


def compare_speed(
    scratch: Path, data: Path, settings: Sequence[str], steps: int, rounds: int, peers: Sequence[str] = PEERS
) -> tuple[float, float]:
    """Each peer is a name with its options. Returns mlpt's rate over the best one's, and its share of the ceiling."""
    speeds, shares, parameters = defaultdict(list), [], {}
    for number in range(rounds):
        out = scratch / f"speed-{number}"
        records = train(data, out, f"train.steps={steps}", *settings)[WARM_UP_STEPS:]
        speeds["mlpt"].append(statistics.median(record["tokens_per_second"] for record in records))
        shares.append(statistics.median(record["utilisation"] for record in records))
        parameters["mlpt"] = json.loads(mlpt("inspect", out, "--json"))["parameters"]
        for name in peers:
            figures = peer(out, *name.split(), "--steps", steps)
            speeds[name].append(figures["tokens_per_second"])
            parameters[name] = figures["parameters"]
    for name, own in speeds.items():
        ratio = (
            f"{spread(shares, '.0%')} of the ceiling"
            if name == "mlpt"
            else f"mlpt is {ratios(speeds['mlpt'], own)} times as fast"
        )
        print(f"{name}, {parameters[name]:,} parameters: {spread(own, ',.0f')} tokens/s; {ratio}", flush=True)
    best = max(statistics.median(speeds[name]) for name in peers)
    return statistics.median(speeds["mlpt"]) / best, statistics.median(shares)


def compare_quality(scratch: Path, data: Path, settings: Sequence[str], arguments: argparse.Namespace) -> None:
    """Only the updates are timed, on both sides."""
    out = scratch / "quality"
    records = train(data, out, f"train.steps={arguments.steps}", *settings)
    tokens = [0, *(record["tokens"] for record in records)]
    seconds = sum((tokens[at + 1] - tokens[at]) / record["tokens_per_second"] for at, record in enumerate(records))
    print(f"mlpt: loss {read_records(out / VALIDATION)[-1]['loss/mlm']:.3f} in {seconds:.0f} s", flush=True)
    for lr in arguments.peer_lr:
        figures = peer(out, "modernbert", "--steps", arguments.peer_steps, "--lr", lr, "--validate")
        took = f"{figures['seconds']:.0f} s, {figures['seconds'] / seconds:.2f} times as long"
        print(f"modernbert at a rate of {lr}: loss {figures['loss']:.3f} in {took}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("settings", nargs="*", help="for mlpt; the peers follow its shape and batch size")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fp32", action="store_true", help="for the speed, where the default is bf16")
    parser.add_argument("--quality", action="store_true")
    parser.add_argument("--steps", type=int, default=140, help="mlpt's, for --quality")
    parser.add_argument("--peer-steps", type=int, default=240)
    parser.add_argument("--peer-lr", type=float, nargs="+", default=[0.001, 0.003])
    arguments = parser.parse_intermixed_args()
    arguments.scratch.mkdir(parents=True)
    if arguments.quality:
        settings = [*SMALL, "train.batch_tokens=2048", *arguments.settings]
        compare_quality(arguments.scratch, arguments.data, settings, arguments)
    else:
        settings = [*SMALL, "train.batch_tokens=8192", "train.micro_batch_tokens=4096", *arguments.settings]
        own, peers = (FP32_ON_A_CPU, [f"{name} --fp32" for name in PEERS]) if arguments.fp32 else ((), PEERS)
        compare_speed(arguments.scratch, arguments.data, [*settings, *own], 5, arguments.rounds, peers)


if __name__ == "__main__":
    main()
