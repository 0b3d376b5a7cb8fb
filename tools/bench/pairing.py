"""`mlpt pair`: its accuracy on articles and storybooks, and its time and memory on a book that lacks a chapter.

    python tools/bench/pairing.py DATA articles [--set test] [--model hf:NAME]
    python tools/bench/pairing.py DATA stories
    python tools/bench/pairing.py DATA book [--lines 3000 29000]

DATA holds text-berg, storybooks and multi30k as their makers publish them. Only Text+Berg's `dev` is for tuning.

Strict F1 is counted as Vecalign counts it: a link is right if it holds exactly the right lines. Precision is over all
links, with the lines that have no partner, and recall is over those with both sides.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from mlpt.data.readers.lines import read_lines
from mlpt.text.normalize import normalize
from mlpt.workflows import pair

type Links = set[tuple[tuple[int, ...], ...]]


def articles(data: Path, which: str, model: str | None) -> None:
    """Each article is paired by itself."""
    total = [0, 0, 0, 0]
    for path in sorted((data / "text-berg").glob(f"{which}*.defr.gz")):
        gold = {tuple(tuple(json.loads(side)) for side in line.split(":")) for line in read_lines(path)}
        paired = pair(*(str(path).replace("defr", language) for language in ("de", "fr")), lines=True, model=model)
        counts = strict_counts({(tuple(own.source_lines), tuple(own.target_lines)) for own in paired.pairs}, gold)
        total = [*map(sum, zip(total, counts, strict=True))]
        print(path.name.partition(".")[0], scores(*counts))
    print("all", scores(*total))


def strict_counts(found: Links, gold: Links) -> tuple[int, int, int, int]:
    return len(found & gold), len(found), sum(map(all, found & gold)), sum(map(all, gold))


def scores(right: int, found: int, recalled: int, wanted: int) -> str:
    precision, recall = right / found, recalled / wanted
    return f"precision {precision:.3f}, recall {recall:.3f}, F1 {2 * precision * recall / (precision + recall):.3f}"


def stories(data: Path, scratch: Path) -> None:
    """The books are translated page by page, so a pair whose sides stand on different pages is wrong."""
    with tarfile.open(data / "storybooks/sbc-source-cc-by.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    total = astray = 0
    for folder in sorted(set(scratch.iterdir()) - {scratch / "en"}):
        found = pair(scratch / "en", folder).pairs
        kept = [own for own in found if own.source and own.target and own.score >= 0.5]
        wrong = sum(not pages(own.source_file, own.source) & pages(own.target_file, own.target) for own in kept)
        print(f"{folder.name}: {len(kept)} pairs, {wrong} not on one page, {len(found) - len(kept)} other rows")
        total, astray = total + len(kept), astray + wrong
    print(f"all: {total:,} pairs, {astray / total:.2%} not on one page")


def pages(file: str, text: str) -> set[int]:
    def letters(text: str) -> str:
        return "".join(filter(str.isalpha, normalize(text)))

    return {at for at, page in enumerate(Path(file).read_text("utf-8").split("\n##")) if letters(text) in letters(page)}


def book(data: Path, scratch: Path, count: int) -> None:
    """Captions stand in for a book's sentences. Each language lacks a tenth of them, in different places."""
    kept = {"en": [line for line in range(count) if 10 * line // count != 2]}
    kept["de"] = [line for line in range(count) if 10 * line // count != 6]
    for language, lines in kept.items():
        texts = list(read_lines(data / f"multi30k/train.{language}.gz"))
        (scratch / f"book.{language}").write_text("".join(f"{texts[line]}\n" for line in lines), "utf-8")
    command = [sys.executable, "-m", "mlpt", "pair", scratch / "book.en", scratch / "book.de", "--lines", "--json"]
    with (scratch / "pairs").open("w") as output:
        usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)[2]
    rows = map(json.loads, read_lines(scratch / "pairs"))
    sides = {"en": "source_lines", "de": "target_lines"}
    found = {tuple(tuple(kept[own][line] for line in row[key]) for own, key in sides.items()) for row in rows}
    present = [set(lines) for lines in kept.values()]
    gold = {tuple((line,) * (line in own) for own in present) for line in range(count)}
    cost = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1000:,.0f} MB"
    print(f"{count:,} lines: {cost}, {scores(*strict_counts(found, gold))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=["articles", "stories", "book"])
    parser.add_argument("--set", choices=["dev", "test"], default="dev")
    parser.add_argument("--model")
    parser.add_argument("--lines", type=int, nargs="+", default=[2900, 29000])
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if arguments.measure == "articles":
            articles(arguments.data, arguments.set, arguments.model)
        elif arguments.measure == "stories":
            stories(arguments.data, Path(scratch))
        else:
            for count in arguments.lines:
                book(arguments.data, Path(scratch), count)


if __name__ == "__main__":
    main()
