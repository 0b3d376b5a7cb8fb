"""Cross-lingual transfer beside transformers' Trainer: scores over seeds, and the CPU time of a whole job.

    python tools/bench/transfer.py SCRATCH DATA {sib200,masakhaner} {mlpt,peer} [--lr 1e-4] [key=value ...]

DATA holds sib200/ and masakhaner/ as they are published. By default the job is cut down to suit one core; TASKS says
how. Both sides train in float32 for as many passes, in updates of the same mean size, validate after each pass, save
the best model and test it. The peer needs `accelerate` and `seqeval`.
"""

import argparse
import csv
import json
import resource
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from measure import mlpt, run

from mlpt.data.labelled.encoding import encoded
from mlpt.data.labelled.examples import read_labelled, read_tagged
from mlpt.interop.loading import load_model
from mlpt.training.run.folder import VALIDATION, read_records

Scores = dict[str, list[float]]  # of each seed, in validation and in each language


@dataclass(frozen=True)
class Task:
    source: str
    targets: tuple[str, ...]
    ending: str
    sentences: dict[str, int]  # the first so many of each split


TASKS = {
    "sib200": Task("eng_Latn", ("swh_Latn", "zho_Hans"), "tsv", {"train": 701, "dev": 99, "test": 204}),
    "masakhaner": Task("swa", ("hau", "pcm"), "txt", {"train": 400, "dev": 100, "test": 150}),
}


def excerpt(given: argparse.Namespace, language: str, split: str) -> Path:
    task, name = TASKS[given.task], f"{given.task}/{language}/{split}"
    whole, part = given.data / f"{name}.{task.ending}.gz", given.scratch / f"{name}.{task.ending}"
    count = None if given.whole else task.sentences[split]
    part.parent.mkdir(parents=True, exist_ok=True)
    with part.open("w", encoding="utf-8", newline="") as file:
        if task.ending == "tsv":
            rows = [(*example.texts, example.label) for example in read_labelled(whole)[:count]]
            csv.writer(file, "excel-tab").writerows([("text", "label"), *rows])
        else:
            for sentence in read_tagged(whole)[:count]:
                file.writelines([*map("{}\t{}\n".format, sentence.words, sentence.tags), "\n"])
    return part


def peer_scores(given: argparse.Namespace, files: list[Path]) -> Scores:
    script, found = Path(__file__).with_name("transfer_peer.py"), []
    for seed in range(1, given.seeds + 1):
        options = ["--seed", seed, "--lr", given.lr, "--epochs", given.epochs, "--batch", given.batch, *given.others]
        found.append(json.loads(run(sys.executable, script, given.model, *files, *options).splitlines()[-1]))
    return {name: [own[name] for own in found] for name in found[0]}


def mlpt_scores(given: argparse.Namespace, files: list[Path]) -> Scores:
    """An update is given in tokens, among which mlpt counts the labels."""
    task, tokenizer = TASKS[given.task], load_model(f"hf:{given.model}").tokenizer()
    is_tagging = task.ending == "txt"
    texts = encoded((read_tagged if is_tagging else read_labelled)(files[0]), tokenizer)
    tokens = fmean(len(text.ids) * (1 + is_tagging) + 4 for text in texts)
    steps = round(given.epochs * len(texts) / given.batch)
    # It takes as many examples as fit, which leaves room for half of one on average.
    settings = [f"train.steps={steps}", f"train.batch_tokens={round((given.batch + 0.5) * tokens)}"]
    settings += [f"valid.every={round(steps / max(1, given.epochs))}", f"train.lr={given.lr}", *given.others]
    with TemporaryDirectory(dir=given.scratch) as out:
        options = ["--tagging" if is_tagging else "--classification", *files, "--train-language", task.source]
        output = mlpt(
            "transfer", f"hf:{given.model}", *options, "--seeds", given.seeds, "--out", out, "--json", *settings
        )
        logs = [read_records(Path(out, f"seed-{seed}", VALIDATION)) for seed in range(1, given.seeds + 1)]
    (row,) = json.loads(output)["tagging" if is_tagging else "classification"]
    valid = [100 * max(record["f1/task" if is_tagging else "accuracy/task"] for record in log) for log in logs]
    return {"valid": valid} | {language: own["seeds"] for language, own in row["languages"].items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("entrant", choices=["mlpt", "peer"])
    parser.add_argument("--model", default="FacebookAI/xlm-roberta-base")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--lr", type=float, default=1e-4)
    parser.add_argument("--epochs", type=float, default=1)
    parser.add_argument("--batch", type=int, default=8, help="sentences in an update")
    parser.add_argument("--whole", action="store_true", help="take every sentence of each file")
    given, others = parser.parse_known_args()
    given.others = others  # mlpt's settings, or the peer's options
    task = TASKS[given.task]
    files = [excerpt(given, task.source, split) for split in ("train", "dev")]
    files += [excerpt(given, language, "test") for language in task.targets]
    scores = (mlpt_scores if given.entrant == "mlpt" else peer_scores)(given, files)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) / given.seeds
    print(f"{given.entrant} on {given.task}: {seconds:.0f} s of CPU time for each seed")
    for name, own in scores.items():
        print(f"{name:10} {fmean(own):5.1f}  ({' '.join(f'{score:.1f}' for score in own)})")


if __name__ == "__main__":
    main()
