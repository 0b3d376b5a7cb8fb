"""What lengthening a model's context gains: in masked-word loss, and on tasks whose answer lies past 512 pieces.

    python tools/bench/long_context.py SCRATCH FOLDER [--length 2048] [--steps 1000] [PART ...] [key=value ...]

FOLDER holds long documents as .txt files, and every tenth is held out. A model is pretrained on passages of 512 tokens.
It then trains on in larger updates, once at 512 tokens ("short") and once at --length ("long").

  loss   of the same masked words, with more and more of their document around them
  tasks  a text ends, past piece 512, with 150 pieces from one of the two subfolders that --kinds names
"""

import argparse
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from measure import mlpt

from mlpt.api import load
from mlpt.hardware import default_device
from mlpt.interop.loading import load_model
from mlpt.model.sequences import Sequences
from mlpt.text.tokenizer import Tokenizer

SHORT, SCORED, END, MASK_RATE = 512, 128, 150, 0.15
JOBS_AT_ONCE = 1 if default_device() == "cpu" else 6
PASSAGES_ALONE = (
    "model.decoder_layers=0",
    "model.dropout=0",
    "objectives.long_mlm.weight=1",
    "objectives.mlm.weight=0",
    "objectives.adversarial.weight=0",
    "sampling.max_passes=null",
    "valid.sentences=8",
)
Documents = dict[Path, str]


def write_records(path: Path, records: list[dict[str, str]]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def train(given: argparse.Namespace, documents: Documents) -> None:
    """Each command does nothing if its result is there."""
    scratch, records = given.scratch, [{"text": text} for text in documents.values()]
    mlpt("prepare", "--mono", f"en={write_records(scratch / 'text.jsonl', records)}", "--out", scratch / "data",
         "--vocab-size", given.vocab_size)  # fmt: skip

    def run(name: str, length: int, steps: int, *options: object) -> None:
        mlpt("pretrain", "--data", scratch / "data", "--out", scratch / name, *PASSAGES_ALONE, *given.settings,
             f"objectives.long_mlm.length={length}", f"train.steps={steps}", *options)  # fmt: skip

    run("parent", SHORT, given.steps)
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        lengths = {"long": given.length, "short": SHORT}
        further = given.steps // 10, "--init", scratch / "parent", "train.batch_tokens=16384"
        list(pool.map(lambda name: run(name, lengths[name], *further), lengths))


def stretches(documents: list[str], vocabulary: Tokenizer, pieces: int, stride: int) -> list[list[int]]:
    encoded = vocabulary.encode(documents)
    return [ids[start : start + pieces] for ids in encoded for start in range(0, len(ids) - pieces + 1, stride)]


@torch.inference_mode()
def losses(run: Path, texts: np.ndarray, context: int) -> np.ndarray:
    """For each text, the mean over the masked pieces in its middle, with `context` tokens around them."""
    model, found = load_model(run).whole(), []
    transformer, frame, tag = model.transformer.to(default_device()), model.vocabulary.source_frame, 0
    middle, half = texts.shape[1] // 2, (context - frame.count) // 2
    for number, text in enumerate(texts):
        is_masked = np.random.default_rng(number).random(len(text)) < MASK_RATE
        ids = np.where(is_masked, model.vocabulary.mask, text)[middle - half : middle + half]
        scored = np.flatnonzero(is_masked & (abs(np.arange(len(text)) - middle) < SCORED // 2))
        hidden_TD = transformer.encode(Sequences.of([frame.around(ids.tolist(), tag, tag)], transformer.device))
        chosen_TD = transformer.mlm_transform(hidden_TD[scored - middle + half + len(frame.before)])
        targets_T = torch.from_numpy(text[scored]).to(transformer.device)
        found.append(float(transformer.cross_entropy(chosen_TD, targets_T, masked=True)[1].mean()))
    return np.array(found)


def loss(given: argparse.Namespace, _: Documents, held_out: Documents) -> None:
    vocabulary = load_model(given.scratch / "long").tokenizer()
    found = stretches([*held_out.values()], vocabulary, given.length, SCORED)
    texts = np.array(random.Random(0).sample(found, min(len(found), given.passages)))
    near = slice((given.length - SHORT) // 2, (given.length + SHORT) // 2)
    mixed = np.roll(texts, 1, 0)
    mixed[:, near] = texts[:, near]
    for name in ("long", "short"):
        at_short = losses(given.scratch / name, texts, SHORT)
        print(f"{name}, {SHORT} tokens: loss {at_short.mean():.3f} on {len(texts)} passages", flush=True)
        for title, own, context in (
            ("", texts, given.length),
            (f", all but {SHORT} from another passage", mixed, given.length),
        ):
            change = losses(given.scratch / name, own, context) - at_short
            margin = 1.96 * change.std() / len(change) ** 0.5
            print(f"{name}, {context} tokens{title}: {change.mean():+.3f} ± {margin:.3f}", flush=True)


def examples_of(task: str, documents: Documents, given: argparse.Namespace, count: int) -> list[dict[str, str]]:
    """To `find` is to name the kind of the text's ending. To `compare` is to say if its opening has the same."""
    draw, vocabulary, examples = random.Random(count), load_model(given.scratch / "long").tokenizer(), []
    others = [text for path, text in documents.items() if path.parent.name not in given.kinds]
    middles, ends = stretches(others, vocabulary, SHORT, SCORED), {}
    for kind in given.kinds:
        own = [text for path, text in documents.items() if path.parent.name == kind]
        ends[kind] = stretches(own, vocabulary, END, END)
    for _ in range(count):
        first, last = draw.choices(given.kinds, k=2)
        opening = draw.choice(ends[first]) if task == "compare" else draw.choice(middles)[:END]
        ids = [*opening, *draw.choice(middles), *draw.choice(ends[last])]
        label = last if task == "find" else "same" if first == last else "other"
        examples.append(
            {"whole": vocabulary.decode(ids), "start": vocabulary.decode(ids[: SHORT - 12]), "label": label}
        )
    return examples


def tasks(given: argparse.Namespace, documents: Documents, held_out: Documents) -> None:
    def score(task: str, model: str, part: str) -> str:
        examples, test = examples_of(task, documents, given, 2000), examples_of(task, held_out, given, 200)
        out = given.scratch / f"{task}-{model}-{part}"
        files = [
            write_records(out.with_suffix(suffix), [{"text": each[part], "label": each["label"]} for each in own])
            for suffix, own in ((".train.jsonl", examples[50:]), (".valid.jsonl", examples[:50]))
        ]
        mlpt("finetune", "--init", given.scratch / model, "--task", f"en={files[0]}", "--task-valid", f"en={files[1]}",
             "--out", out, f"train.steps={given.task_steps}", f"train.batch_tokens={8 * (SHORT + 2 * END)}",
             "model.dropout=0", "valid.patience=0", f"valid.every={given.task_steps}",
             "sampling.replay_share=0")  # fmt: skip
        predictions = load(out).predict([each[part] for each in test])
        right = np.mean([best.label == each["label"] for (best, *_), each in zip(predictions, test, strict=True)])
        return f"{task}: the {model} model on the {part} of each text is right for {right:.0%}"

    readers = ("short", "start"), ("short", "whole"), ("long", "whole")
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        for line in pool.map(lambda job: score(*job), [(task, *each) for task in given.tasks for each in readers]):
            print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", metavar="PART or key=value")
    sizes = {"length": 2048, "steps": 1000, "vocab-size": 4000, "passages": 200, "task-steps": 100}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--kinds", nargs=2, default=["c-api", "library"], metavar="SUBFOLDER")
    parser.add_argument("--tasks", nargs="+", default=["find", "compare"])
    given, parts = parser.parse_intermixed_args(), {"loss": loss, "tasks": tasks}
    given.settings = [word for word in given.words if word not in parts]
    documents = {path: " ".join(path.read_text().split()) for path in sorted(given.folder.rglob("*.txt"))}
    held_out = {path: documents.pop(path) for path in list(documents)[::10]}
    given.scratch.mkdir(parents=True, exist_ok=True)
    train(given, documents)
    for name in [word for word in given.words if word in parts] or parts:
        parts[name](given, documents, held_out)


if __name__ == "__main__":
    main()
