"""How many planted faults `mlpt prepare` finds in real corpora, and how many right pairs it loses.

    python tools/bench/wrong_pairs.py CORPORA [--tuning] [--fit]

The settings were chosen on the corpora of `--tuning`, and the report is on others. `--fit` prints the weights for
mlpt/data/parallel/evidence.py. A corpus's own wrong pairs count as right ones that were lost.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mlpt.data.parallel.judge import Finding, Judge
from mlpt.data.parallel.odds import Sides, learn_words
from mlpt.data.parallel.stems import Stems
from mlpt.data.readers.lines import read_lines
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize

# A set, a language, and how many of its first pairs.
TUNING = [
    *(("mafand", "hau", rows) for rows in (700, 3098)),
    *(("mafand", "swa", rows) for rows in (3000, 12000)),
    *(("ntrex", code, 1997) for code in ("zul", "amh", "khm", "fin", "zho-TW", "spa")),
    *(("ntrex", code, 500) for code in ("zul", "amh", "spa", "tha")),
    *(("tatoeba", code, rows) for code, rows in (("tur", 700), ("tur", 4000), ("rus", 10000))),
]
REPORTED = [
    ("mafand", "yor", 6644),
    *(("ntrex", code, 1997) for code in ("tsn", "som", "kin", "hin", "arb", "kor", "jpn", "mya", "lao")),
    ("multi30k", "de", 7000),
    ("tatoeba", "fin", 5000),
]
THIRD_LANGUAGE = "fra"


def read(corpora: Path, name: str, code: str, rows: int) -> list[list[str]]:
    pair = "-".join(sorted([code, "eng"]))
    files = {
        "laser": [f"tatoeba-laser/tatoeba.{code}-eng.{side}.gz" for side in ("eng", code)],
        "mafand": [f"mafand/en-{code}/train.{side}.gz" for side in ("en", code)],
        "multi30k": [f"multi30k/train.{side}.gz" for side in ("en", code)],
        "ntrex": [f"ntrex128/newstest2019-{side}.txt.gz" for side in ("src.eng", f"ref.{code}")],
        "tatoeba": [f"tatoeba-challenge/{pair}/tatoeba-test-v2021-08-07.{side}.gz" for side in ("eng", code)],
    }
    return [list(map(normalize, read_lines(corpora / file)))[:rows] for file in files[name]]


def some_rows(count: int, share: float) -> np.ndarray:
    return np.random.default_rng(1).permutation(count)[: round(count * share)]


def wrong_partners(targets: list[str], share: float) -> np.ndarray:
    """The row of each source's target, where this share have traded theirs for one of about equal length."""
    rows = sorted(some_rows(len(targets), share), key=lambda row: len(targets[row]))
    partners = np.arange(len(targets))
    partners[rows] = np.roll(rows, 1)
    return partners


def judged(columns: list[list[str]], code: str) -> tuple[np.ndarray, np.ndarray]:
    """The origin of each cell, and whether each row is kept."""
    origins, findings = Judge.learn(columns, ["en", canonical(code)]).verdicts(columns)
    return origins, (findings.ravel()[origins] < Finding.WRONG_PAIR).all(1)


def figures(sources: list[str], targets: list[str], code: str, third: list[str]) -> Iterator[str]:
    rows = np.arange(len(sources))

    def outcome(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        origins, kept = judged([sources, [targets[row] for row in partners]], code)
        return kept, kept & (partners[origins[:, 1] // 2] == rows) & (origins[:, 0] % 2 == 0)

    yield f"{clean_loss([sources, targets], code):.1%}"
    for share in 0.05, 0.2:
        partners = wrong_partners(targets, share)
        kept, right = outcome(partners)
        yield f"{1 - np.mean((kept & ~right)[partners != rows]):.0%}, {1 - right[partners == rows].mean():.1%}"
    stretch, partners = rows[len(rows) // 3 :][:300], rows.copy()
    partners[stretch] = np.roll(stretch, 2)
    yield f"{outcome(partners)[1][stretch].mean():.0%}"
    swapped, foreign = np.split(some_rows(len(rows), 0.1)[: len(rows) // 20 * 2], 2)
    columns = [sources.copy(), targets.copy()]
    for row in swapped:
        columns[0][row], columns[1][row] = targets[row], sources[row]
    for row in foreign:
        columns[1][row] = third[row % len(third)]  # in NTREX, a right translation
    origins, kept = judged(columns, code)
    yield f"{np.mean(origins[swapped, 0] % 2):.0%}"
    yield f"{1 - kept[foreign].mean():.0%}"


def small_sets(corpora: Path, tuning: bool) -> list[tuple[str, str, int]]:
    """Half of Tatoeba's retrieval tests. They are the hardest to leave alone: at most 1,000 short sentences."""
    codes = [path.name.split(".")[1].removesuffix("-eng") for path in sorted(corpora.glob("tatoeba-laser/*.eng.gz"))]
    return [("laser", code, 1000) for code in codes[not tuning :: 2]]


def clean_loss(columns: list[list[str]], code: str) -> float:
    """The share of the pairs that are dropped or moved."""
    origins, kept = judged(columns, code)
    return 1 - np.mean(kept & (origins[:, 1] == 2 * np.arange(len(kept)) + 1))


def fitted_weights(corpora: Path, share: float = 0.15) -> np.ndarray:
    """A logistic regression, in which no corpus counts for more than 2,000 pairs."""
    parts = []
    for corpus in TUNING:
        sources, targets = read(corpora, *corpus)
        sides, partners = Sides(Stems.of(sources), Stems.of(targets)), wrong_partners(targets, share)
        rows = sides.distinct(partners)
        terms = learn_words(sides, rows, partners[rows]).terms(sides.sources, sides.targets, rows, partners[rows])
        cares = np.full(len(rows), min(1, 2000 / len(rows)))
        parts.append((np.pad(terms, ((0, 0), (0, 1)), constant_values=1), partners[rows] == rows, cares))
    terms, are_right, cares = map(np.concatenate, zip(*parts, strict=True))
    weights = np.zeros(terms.shape[1])
    for _ in range(20):
        guesses = (1 + np.tanh((terms @ weights + np.log((1 - share) / share)) / 2)) / 2
        curvature = (terms.T * cares * guesses * (1 - guesses)) @ terms
        weights += np.linalg.solve(curvature, terms.T @ (cares * (are_right - guesses)))
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    if arguments.fit:
        print(fitted_weights(arguments.corpora).round(2).tolist())
        return
    third = read(arguments.corpora, "ntrex", THIRD_LANGUAGE, 1997)[1]
    print("| Corpus | Clean: lost | 5% wrong: found, lost | 20% wrong | Shift mended | Swaps mended | French found |")
    for name, code, rows in TUNING if arguments.tuning else REPORTED:
        cells = figures(*read(arguments.corpora, name, code, rows), code, third)
        print(f"| {name} {code}, {rows:,}", *cells, sep=" | ", end=" |\n", flush=True)
    sets = small_sets(arguments.corpora, arguments.tuning)
    losses = {corpus[1]: clean_loss(read(arguments.corpora, *corpus), corpus[1]) for corpus in sets}
    worst = ", ".join(f"{code} {losses[code]:.1%}" for code in sorted(losses, key=losses.__getitem__)[-3:])
    print(f"{len(losses)} small sets lose {np.mean([*losses.values()]):.2%} on average; the most: {worst}")
    columns = read(arguments.corpora, "mafand", "swa", 30_782)
    start = time.process_time()
    judge = Judge.learn(columns, ["en", "sw"])
    learned = time.process_time()
    judge.verdicts(columns)
    each = (time.process_time() - learned) / len(columns[0]) * 1e6
    print(f"MAFAND Swahili: {learned - start:.1f} CPU seconds to learn, then {each:.0f} µs a pair")


if __name__ == "__main__":
    main()
