"""Seconds for each command and API call that applies a model, on some lines and on ten times as many.

    taskset -c 0 python tools/bench/commands.py SCRATCH MODEL text.en text.de [--lines 150]

MODEL translates between the languages that end the files' names, and fills masks.
"""

import argparse
import json
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import islice
from pathlib import Path

from measure import mlpt

from mlpt import load
from mlpt.data.readers.lines import read_lines
from mlpt.support.console import print_table

Jobs = dict[str, Callable[[], object]]


def commands(model: Path, source: Path, target: Path, masked: list[str]) -> Jobs:
    """They write into the current folder."""
    direction, pair = ("--from", source.suffix[1:], "--to", target.suffix[1:]), ("--parallel", source, target)
    lines = {
        "--help": ["--help"],
        "prepare": ["prepare", *pair, "--out", "data"],
        "inspect": ["inspect", "data"],
        "finetune": ["finetune", "--init", model, *pair, "--out", "tuned", "train.steps=10"],
        "finetune --task": [
            "finetune",
            "--init",
            model,
            "--task",
            f"{direction[1]}=labels.jsonl",
            "--out",
            "head",
            "train.steps=10",
        ],
        "predict": ["predict", "head", source],
        "translate": ["translate", model, *direction, source],
        "backtranslate": ["backtranslate", model, *direction, source, "--out", "synthetic.jsonl"],
        "score": ["score", "--lang", direction[3], source, target],
        "embed": ["embed", model, source, "--out", "vectors.npy"],
        "search": ["search", model, "A query.", target],
        "align": ["align", model, source, target],
        "fill-mask": ["fill-mask", model, "--", *masked],
        "evaluate": ["evaluate", model, *pair, "--out", "report", "--beam", 1],
        "prune --no-recover": ["prune", model, *pair, "--amount", 0.3, "--no-recover", "--out", "pruned"],
        "export --int8": ["export", model, "--int8", "--out", "export"],
        "translate, with the export": ["translate", "export", *direction, source],
    }
    return {name: partial(mlpt, *words) for name, words in lines.items()}


def calls(model: Path, texts: list[str], language: str, masked: list[str]) -> Jobs:
    loaded = load(model)
    return {
        "model.translate": partial(loaded.translate, texts, language),
        "model.embed": partial(loaded.embed, texts),
        "model.fill_mask": partial(loaded.fill_mask, masked),
        "model.predict": lambda: load("head").predict(texts),
    }


def seconds_of(jobs: Jobs) -> dict[str, float]:
    seconds = {}
    for name, job in jobs.items():
        start = time.perf_counter()
        job()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("files", type=Path, nargs=2, metavar="NAME.LANG")
    parser.add_argument("--lines", type=int, default=150)
    arguments = parser.parse_args()
    model, counts, columns = arguments.model.resolve(), (arguments.lines, 10 * arguments.lines), []
    for count in counts:
        (folder := arguments.scratch / str(count)).mkdir(parents=True)
        sides = {Path(path.name.removesuffix(".gz")): list(islice(read_lines(path), count)) for path in arguments.files}
        (source, texts), (target, _) = sides.items()
        masked = [f"<mask> {text}" for text in texts]
        labelled = [json.dumps({"text": text, "label": str("," in text)}) for text in texts]
        with chdir(folder):
            for path, lines in (sides | {Path("labels.jsonl"): labelled}).items():
                path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
            jobs = commands(model, source, target, masked) | calls(model, texts, target.suffix[1:], masked)
            columns.append(seconds_of(jobs))
    rows = [(name, *(f"{seconds[name]:.2f}" for seconds in columns)) for name in columns[0]]
    print_table(["seconds", *(f"{count:,} lines" for count in counts)], rows)


if __name__ == "__main__":
    main()
