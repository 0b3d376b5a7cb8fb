"""Time to quality: `mlpt pretrain --recipe auto --one-way` beside Eole, start-up and vocabulary included.

    taskset -c 0 python tools/bench/translation.py SCRATCH --eole PEERS/bin/eole \\
        --train train.en train.de --valid val.en val.de --test test.en test.de [key=value ...]

Eole lives in an environment of its own (`pip install eole aiohttp`). Without --eole, mlpt runs alone.
"""

import argparse
import json
import re
from contextlib import closing
from pathlib import Path

from eole_peer import checkpoints, translate
from measure import mlpt, spread, timed_mlpt

from mlpt.data.readers.lines import read_lines

LENGTH = "train.steps=1000", "train.batch_tokens=4096"  # in place of a time, which would depend on the machine
STEPS_BETWEEN_TURNS = 1000  # of Eole; the trainers alternate, so that a machine whose speed drifts slows both alike


def plain_copy(path: Path, folder: Path) -> Path:
    copy = folder / path.name.removesuffix(".gz")
    copy.write_text("".join(f"{line}\n" for line in read_lines(path)), encoding="utf-8")
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("settings", nargs="*", help="for mlpt")
    for split in ("train", "valid", "test"):
        parser.add_argument(f"--{split}", type=Path, nargs=2, required=True, metavar="NAME.LANG")
    parser.add_argument("--eole", type=Path, help="its program")
    parser.add_argument("--bleu", type=float, default=35, help="where Eole's clock stops")
    parser.add_argument("--first-step", type=int, default=2000, help="of Eole's checkpoints to score")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_intermixed_args()
    scratch = arguments.scratch.resolve()
    scratch.mkdir(parents=True)
    train, valid, test = (
        [plain_copy(path, scratch) for path in paths] for paths in (arguments.train, arguments.valid, arguments.test)
    )
    source, target = (re.sub(r".*\.", "", path.name) for path in train)

    def bleu(output: Path) -> float:
        return json.loads(mlpt("score", "--lang", target, output, test[1], "--json"))["bleu"]

    times, scores, waiting, peer_seconds = [], [], list(arguments.seeds), None

    def train_mlpt(seed: int) -> None:
        out, output = scratch / f"mlpt-{seed}", scratch / f"mlpt-{seed}.txt"
        job = "--recipe", "auto", "--one-way", "--parallel", *train, "--valid", *valid, "--out", out
        times.append(timed_mlpt("pretrain", *job, f"train.seed={seed}", *LENGTH, *arguments.settings))
        output.write_text(mlpt("translate", out, "--from", source, "--to", target, "--beam", 1, test[0]), "utf-8")
        scores.append(bleu(output))
        print(f"mlpt, seed {seed}: {times[-1]:.0f} s, BLEU {scores[-1]:.1f}", flush=True)

    if arguments.eole:
        with closing(checkpoints(arguments.eole, scratch / "eole", train)) as peer:
            for step, seconds in peer:
                if waiting and step % STEPS_BETWEEN_TURNS == 0:
                    train_mlpt(waiting.pop(0))
                if step >= arguments.first_step:
                    score = bleu(translate(arguments.eole, scratch / "eole", step, test[0]))
                    print(f"Eole, {step} updates: {seconds:.0f} s, BLEU {score:.1f}", flush=True)
                    if score >= arguments.bleu:
                        peer_seconds = seconds
                        break
    for seed in waiting:
        train_mlpt(seed)
    print(f"mlpt: {spread(times, '.0f')} s, BLEU {spread(scores, '.1f')}")
    if min(scores) < arguments.bleu:
        print(f"Not every seed reached {arguments.bleu:g} BLEU, so there is no ratio.")
    elif peer_seconds:
        print(f"Eole's time to {arguments.bleu:g} BLEU over mlpt's: {spread([peer_seconds / own for own in times])}")


if __name__ == "__main__":
    main()
