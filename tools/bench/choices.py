"""The choices of `100lang`, scaled down: each run changes one, and is judged on retrieval, labels and translation.

    python tools/bench/choices.py SCRATCH --corpora CORPORA [--only NAME ...] [key=value ...]

CORPORA holds ntrex128, tatoeba-challenge and sib200. Finished runs in SCRATCH are only scored.
Each run takes minutes on a GPU.
"""

import argparse
import csv
import gzip
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import sacrebleu
from measure import mlpt

from mlpt import load
from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.tasks.linear_head import train_head
from mlpt.inference.translation.piece_translator import PieceTranslator
from mlpt.model.stored import Model

SCALED_DOWN = (
    *("model.width=256", "model.heads=4", "model.ffn_width=704", "model.encoder_layers=4", "model.decoder_layers=2"),
    *("model.dropout=0", "objectives.long_mlm.weight=0", "objectives.adversarial.width=64", "train.steps=1500"),
    *("train.batch_tokens=24576", "train.warmup=0.05", "train.lr=0.005", "train.muon_lr_factor=auto"),
    *("valid.sentences=2", "valid.directions=16", "valid.bleu_sentences=0", "train.compile=false"),
)
PAIRED = "translation", "contrastive", "adversarial"
# Each is a change from this, which is spelled out so that the table does not move with the recipe.
FIRST_GUESS = (
    *(f"objectives.{name}.start=0.3" for name in PAIRED),
    *("objectives.mlm.weight=1", "objectives.contrastive.weight=0.5", "objectives.adversarial.weight=0.02"),
    *("sampling.temperature=3.3", "sampling.mono_share=0.5"),
)
CHANGES = {
    "first-guess": (),
    "second-seed": ("train.seed=2",),
    "no-first-stage": tuple(f"objectives.{name}.start=0" for name in PAIRED),
    "no-adversary": ("objectives.adversarial.weight=0",),
    "more-contrastive": ("objectives.contrastive.weight=1.5",),
    "less-mlm": ("objectives.mlm.weight=0.3",),
    "less-text": ("sampling.mono_share=0.25",),
    "by-size": ("sampling.temperature=1",),
}
TRAINED, VALIDATED, SOUGHT, TRANSLATED = slice(1700), slice(1700, 1730), slice(1797, None), 15
Pairs = list[tuple[str, str]]


def news(corpora: Path) -> dict[str, list[str]]:
    """NTREX, with one variety of each language."""
    paths = sorted((corpora / "ntrex128").glob("newstest2019-*"), key=lambda path: "-src" not in path.name)
    chosen = {path.name.split(".")[1].split("-")[0]: path for path in reversed(paths)}
    return {code: list(read_lines(path)) for code, path in sorted(chosen.items())}


def everyday(corpora: Path, known: Sequence[str]) -> Iterator[tuple[str, Pairs, Pairs]]:
    """Tatoeba's pairs with English: those to translate, and the others."""
    for folder in sorted((corpora / "tatoeba-challenge").glob("*-*")):
        if (code := folder.name.replace("eng", "").strip("-")) in known:
            sides = (read_lines(next(folder.glob(f"*.{each}.gz"))) for each in (code, "eng"))
            random.Random(0).shuffle(pairs := list(zip(*sides, strict=True)))
            held = {text for pair in pairs[:TRANSLATED] for text in pair}
            yield code, pairs[:TRANSLATED], [pair for pair in pairs if held.isdisjoint(pair)]


def prepare(scratch: Path, corpora: Path, texts: dict[str, list[str]]) -> None:
    def corpus(flag: str, name: str, code: str, pairs: Pairs) -> list[object]:
        paths = scratch / "text" / f"{name}-{code}.{code}", scratch / "text" / f"{name}-{code}.eng"
        for path, side in zip(paths, zip(*pairs, strict=True), strict=True):
            path.write_text("".join(f"{text}\n" for text in side), encoding="utf-8")
        return [flag, *paths]

    (scratch / "text").mkdir(parents=True, exist_ok=True)
    inputs: list[object] = []
    for code in sorted(texts.keys() - {"eng"}):
        pairs = list(zip(texts[code], texts["eng"], strict=True))
        inputs += corpus("--parallel", "news", code, pairs[TRAINED]) + corpus(
            "--valid", "valid", code, pairs[VALIDATED]
        )
    for code, _, pairs in everyday(corpora, [*texts]):
        inputs += corpus("--parallel", "everyday", code, pairs)
    clean = "--keep", "swapped", "realigned", "wrong_pair", "wrong_language"
    mlpt("prepare", "--out", scratch / "data", "--vocab-size", 16000, *inputs, *clean)


def topics(path: Path) -> tuple[list[str], list[str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row["text"] for row in rows], [row["category"] for row in rows]


def scores(run: Path, corpora: Path, texts: dict[str, list[str]]) -> str:
    model = load(run)

    def vectors(sentences: list[str]) -> np.ndarray:
        centred = (found := model.embed(sentences)) - found.mean(0)
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)

    english, others = vectors(texts["eng"][SOUGHT]), sorted(texts.keys() - {"eng"})
    nearest = np.array([(vectors(texts[code][SOUGHT]) @ english.T).argmax(1) for code in others])

    sentences, labels = topics(corpora / "sib200/eng_Latn/train.tsv.gz")
    names, classes = np.unique(labels, return_inverse=True)
    head = train_head(vectors(sentences), classes, seed=1)
    tests = [topics(path) for path in sorted(corpora.glob("sib200/*/dev.tsv.gz"))]
    right = np.mean([names[head.predict(vectors(own))] == labels for own, labels in tests])
    majority = np.mean(np.array(tests[0][1]) == names[np.bincount(classes).argmax()])

    sources, references = zip(*(pair for _, held, _ in everyday(corpora, [*texts]) for pair in held), strict=True)
    written = model.translate(list(sources), "en", beam=1, raw=True)
    chrf, copied = (sacrebleu.corpus_chrf(each, [references]).score for each in (written, sources))
    pieces = PieceTranslator(Model.load(run))
    sides = (pieces.vocabulary.encode(list(side)) for side in (sources, references))
    loss = -np.concatenate(pieces.log_probs(*sides, [pieces.tags(None, "en")] * len(sources))).mean()
    return (
        f"retrieval {(nearest == np.arange(len(english))).mean():.1%} (chance {1 / len(english):.1%}), "
        f"topics {right:.1%} (majority {majority:.1%}), chrF {chrf:.1f} (copied {copied:.1f}), "
        f"translation loss {loss:.2f} (an even guess {np.log(len(pieces.vocabulary)):.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("settings", nargs="*", help="for every run, such as a smaller shape for a CPU")
    parser.add_argument("--corpora", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=CHANGES, default=list(CHANGES), metavar="NAME")
    arguments = parser.parse_intermixed_args()
    scratch, texts = arguments.scratch, news(arguments.corpora)
    if not (scratch / "data").exists():
        prepare(scratch, arguments.corpora, texts)
    for name in arguments.only:
        settings = *SCALED_DOWN, *FIRST_GUESS, *arguments.settings, *CHANGES[name]
        mlpt("pretrain", "--recipe", "100lang", "--data", scratch / "data", "--out", scratch / name, *settings)
        print(f"{name}: {scores(scratch / name, arguments.corpora, texts)}", flush=True)


if __name__ == "__main__":
    main()
