"""What cleaning did: the fates that a line can meet, and the list of all lines that were dropped or mended."""

import gzip
import json
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from mlpt.support.archives import refusing_damage
from mlpt.support.errors import UserError, suggest
from mlpt.text.normalize import on_one_line

_LISTS = "dropped"


class Fate(IntEnum):
    KEPT = 0
    EMPTY = 1
    UNPAIRED = 2
    WRONG_LANGUAGE = 3
    WRONG_PAIR = 4
    COPY = 5
    LENGTH_RATIO = 6
    DUPLICATE = 7
    OVERLAP = 8
    TOO_LONG = 9
    REALIGNED = 10
    SWAPPED = 11

    def __str__(self) -> str:
        return self.name.lower()


MENDS = Fate.REALIGNED, Fate.SWAPPED  # such a line is kept, in another place
DROPS = tuple(fate for fate in Fate if fate and fate not in MENDS)
RULES = frozenset([*DROPS, *MENDS])
BASIC_RULES = frozenset([Fate.EMPTY, Fate.UNPAIRED, Fate.OVERLAP, Fate.TOO_LONG])  # on even with `--no-clean`


def rules_named(names: Iterable[str]) -> frozenset[Fate]:
    known = {str(rule): rule for rule in sorted(RULES)}
    try:
        return frozenset(known[name.replace("-", "_")] for name in names)
    except KeyError as error:
        raise UserError(f"There is no rule {error} to turn off. {suggest(error.args[0], known)}") from None


class Line(NamedTuple):
    file: str
    line: int
    counted: str  # what that number counts, if the file has no lines to go by: "record", "paragraph" and so on
    language: str
    reason: str
    text: str
    partner_line: int | None = None  # of a realigned line's new translation

    def __str__(self) -> str:
        partner = "" if self.partner_line is None else f" with {self.counted} {self.partner_line}"
        place = f"{self.file}:{self.line}" if self.counted == "line" else f"{self.file}, {self.counted} {self.line}"
        return f"{place}\t{self.reason}{partner}\t{self.language}\t{on_one_line(self.text)}"


def list_path(folder: Path, name: str) -> Path:
    return folder / _LISTS / f"{name}.jsonl.gz"


def packed(lines: Iterable[Line]) -> bytes:
    """A stretch of a list's file. Such stretches can be written one after another."""
    return gzip.compress(b"\n".join([*map(to_json, map(tuple, lines)), b""]), compresslevel=1, mtime=0)


def listed_lines(folder: Path) -> Iterator[Line]:
    for path in sorted((folder / _LISTS).iterdir()):
        with refusing_damage(path), gzip.open(path) as file:
            yield from (Line(*json.loads(line)) for line in file)


def cleaning_summary(outcomes: Mapping[str, int], by_language: Iterable[Mapping[str, int]], folder: Path) -> list[str]:
    """For people: how many of the examples met each fate. One in many languages can lose a sentence and stay."""
    mended, dropped = (
        {str(fate): outcomes[str(fate)] for fate in fates if str(fate) in outcomes} for fates in (MENDS, DROPS)
    )
    clauses = [
        f"{verb} {sum(counts.values()):,} ({', '.join(f'{count:,} {fate}' for fate, count in counts.items())})"
        for verb, counts in (("mended", mended), ("dropped", dropped))
        if counts
    ]
    if outcomes and not dropped and (sentences := sum(sum(counts.values()) for counts in by_language)):
        clauses.append(f"dropped {sentences:,} of their sentences")
    if not clauses:
        return [f"Cleaning kept all {sum(outcomes.values()):,} examples."] if outcomes else []
    return [
        f"Of the {sum(outcomes.values()):,} examples read, cleaning {' and '.join(clauses)}.",
        f"`mlpt inspect {folder} --dropped` lists their lines, and `--keep RULE` turns a rule off.",
    ]
