"""Whether the rule behind `train.lr=auto` carries over: at each width, the rule's rate should be about the best one.

    python tools/bench/rates.py SCRATCH --data DATA [--widths N ...] [--factors X ...] [key=value ...]

Each run is `base` with fewer layers, at a multiple of the rule's rate. Finished runs in SCRATCH are only read.
"""

import argparse
from pathlib import Path

from measure import mlpt

from mlpt.config import recipe_values, setting_values
from mlpt.data.store import Store
from mlpt.training.run.folder import VALIDATION, read_records
from mlpt.training.setup.resolving import suited_config

SCALED_DOWN = (
    *("model.encoder_layers=2", "model.decoder_layers=1", "model.dropout=0", "objectives.long_mlm.weight=0"),
    *("train.steps=300", "train.batch_tokens=2560", "train.warmup=0.08", "train.lr=auto", "train.muon_lr_factor=auto"),
    "valid.bleu_sentences=0",
)


def shape(width: int) -> list[str]:
    """With the proportions of `base`."""
    sizes = {"width": width, "heads": max(1, width // 64), "ffn_width": width // 24 * 64}
    return [f"model.{key}={value}" for key, value in sizes.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--data", type=Path, required=True, help="with pairs, some of them for validation")
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 128, 256, 512, 1024])
    parser.add_argument("--factors", type=float, nargs="+", default=[0.5, 1, 2, 4])
    arguments = parser.parse_intermixed_args()
    for width in arguments.widths:
        settings = *SCALED_DOWN, *shape(width), *arguments.settings
        rule = suited_config(recipe_values("base") | setting_values(settings), Store(arguments.data), None).train.lr
        for factor in arguments.factors:
            out, rate = arguments.scratch / f"{width}-{factor:g}", f"train.lr={factor * rule:.5f}"
            mlpt("pretrain", "--recipe", "base", "--data", arguments.data, "--out", out, *settings, rate)
            last = read_records(out / VALIDATION)[-1]
            losses = ", ".join(f"{name} {last[f'loss/{name}']:.3f}" for name in ("mlm", "translation"))
            print(f"width {width}, {factor:g} of the rule, {rate}: {losses}", flush=True)


if __name__ == "__main__":
    main()
