"""A verdict on each cell of a parallel corpus: in its place, moved to the right one, or to be dropped.

A judge learns once from a sample, and then takes any number of parts, each by itself. Every column is held against the
first.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import ConfigDict

from mlpt.data.parallel.odds import FEWEST_PAIRS, Lengths, Odds, Sides
from mlpt.data.parallel.packing import pack, unpack
from mlpt.data.parallel.shifts import realigned, suspect_stretches
from mlpt.data.parallel.stems import Stems
from mlpt.data.parallel.strays import Familiar, Leanings, column_order
from mlpt.support.storage import Record

_LEAST_TO_RELEARN = 0.03  # the share of shifted pairs from which they blur what is learned
_ROWS_BY_LENGTH = 3000


class Finding(IntEnum):
    NONE = 0
    REALIGNED = 1  # moved to another row
    SWAPPED = 2  # moved to another column
    WRONG_PAIR = 3
    WRONG_LANGUAGE = 4


class Verdicts(NamedTuple):
    """Both are [rows, columns]."""

    origins: np.ndarray  # the cell whose text belongs here, as `row * columns + column`. Each cell occurs once.
    findings: np.ndarray  # of each cell as it was read


@dataclass(frozen=True)
class _Languages:
    leanings: Leanings
    first: Familiar
    own: Familiar


class _Column(Record):
    """What was learned, packed so that a corpus of a hundred languages needs little more memory than one of two."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    languages: bytes | None = None
    odds: bytes | None = None


class Judge(Record):
    order: tuple[int, ...]  # the column that holds each language
    columns: tuple[_Column, ...]  # but the first
    notes: tuple[str, ...]

    @classmethod
    def learn(cls, columns: Sequence[Sequence[str]], languages: Sequence[str]) -> Self:
        """From runs of consecutive rows. A missing cell is an empty text."""
        table = _Table(columns)
        for column in range(1, len(columns)):
            if table.is_large_enough(column):
                table.swap(column, Leanings.learn(table.stems[0], table.stems[column]))
        # Only now that its rows agree can a column be held against its language.
        table.reorder(order := column_order(table.texts, languages))
        learned = [_learn_column(table, column, languages) for column in range(1, len(columns))]
        notes = [
            f"its {languages[column]} and {languages[other]} columns are swapped. Check any validation and test files."
            for column, other in enumerate(order)
            if column < other
        ]
        if unrelated := [languages[column] for column, own in enumerate(learned, 1) if own.languages and not own.odds]:
            notes.append(
                f"its {languages[0]} and {', '.join(unrelated)} show too few signs of being translations, "
                "so no pair was judged. Check that they match line by line."
            )
        return cls(order=order, columns=learned, notes=notes)

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def verdicts(self, columns: Sequence[Sequence[str]], rules: Collection[Finding] = tuple(Finding)) -> Verdicts:
        """On consecutive rows, with only the findings in `rules`."""
        table = _Table(columns)
        table.reorder(self.order)
        if Finding.SWAPPED in rules:
            for column, languages in self._languages():
                table.swap(column, languages.leanings)
            table.find_swapped()
        if Finding.WRONG_LANGUAGE in rules:
            for column, languages in self._languages():
                _find_strays(table, column, languages)
        for column, learned in enumerate(self.columns, 1):
            if learned.odds and (Finding.REALIGNED in rules or Finding.WRONG_PAIR in rules):
                partners, wrong = _matched(table.sides(column), unpack(Odds, learned.odds), rules)
                is_explained = table.findings.flat[table.origins[:, 0]] == Finding.WRONG_LANGUAGE
                table.find(Finding.WRONG_PAIR, column, partners[wrong & ~is_explained])
                table.find(Finding.REALIGNED, column, partners[partners != table.rows])
                table.origins[:, column] = table.origins[partners, column]
        if Finding.SWAPPED not in rules:
            table.reorder(self.order)  # which swaps them back
        return Verdicts(table.origins, table.findings)

    def _languages(self) -> Iterator[tuple[int, _Languages]]:
        for column, learned in enumerate(self.columns, 1):
            if learned.languages:
                yield column, unpack(_Languages, learned.languages)


class _Table:
    """Cells as they are moved about, and what was found on the way."""

    def __init__(self, columns: Sequence[Sequence[str]]) -> None:
        self.texts = list(map(list, columns))
        self.stems = list(map(Stems.of, columns))
        self.rows = np.arange(len(columns[0]))
        self.origins = np.arange(len(self.rows) * len(columns)).reshape(-1, len(columns))
        self.findings = np.zeros(self.origins.shape, np.uint8)

    def sides(self, column: int) -> Sides:
        return Sides(self.stems[0], self.stems[column])

    def is_large_enough(self, column: int) -> bool:
        return len(self.sides(column).distinct(self.rows)) >= FEWEST_PAIRS

    def reorder(self, order: Sequence[int]) -> None:
        self.texts, self.stems = [self.texts[own] for own in order], [self.stems[own] for own in order]
        self.origins = self.origins[:, order]

    def swap(self, column: int, leanings: Leanings) -> None:
        swapped = leanings.strays(self.stems[0], self.stems[column])[0]
        if not swapped.any():
            return
        rows = np.flatnonzero(swapped)
        firsts, others = self.texts[0], self.texts[column]
        for row in rows.tolist():
            firsts[row], others[row] = others[row], firsts[row]
        both = Stems.joined([self.stems[0], self.stems[column]])
        self.stems[0], self.stems[column] = (both[self.rows + len(self.rows) * own] for own in (swapped, ~swapped))
        self.origins[rows, 0], self.origins[rows, column] = self.origins[rows, column], self.origins[rows, 0]

    def find_swapped(self) -> None:
        for column in range(len(self.texts)):
            self.find(Finding.SWAPPED, column, np.flatnonzero(self.origins[:, column] % len(self.texts) != column))

    def find(self, finding: Finding, column: int, rows: np.ndarray) -> None:
        """The gravest finding stands. An empty cell has none."""
        cells = self.origins[rows[self.stems[column].sizes[rows] > 0], column]
        self.findings.flat[cells] = np.maximum(self.findings.flat[cells], finding)


def _find_strays(table: _Table, column: int, languages: _Languages) -> None:
    swapped, *strays = languages.leanings.strays(table.stems[0], table.stems[column])
    are_open = ~swapped & (table.stems[0].hashes != table.stems[column].hashes)  # these have rules of their own
    for own, familiar, in_the_other in zip((0, column), (languages.first, languages.own), strays, strict=True):
        foreign = familiar.strays(table.texts[own], table.stems[own], are_open)
        table.find(Finding.WRONG_LANGUAGE, own, np.flatnonzero(in_the_other & are_open | foreign))


def _matched(sides: Sides, odds: Odds, rules: Collection[Finding]) -> tuple[np.ndarray, np.ndarray]:
    """For each source, the row of its target, and whether the pair is wrong even so."""
    rows = np.arange(len(sides))
    of_words, partners, wrong = odds.of_rows(sides), rows.copy(), np.zeros(len(sides), bool)
    if Finding.REALIGNED in rules:
        for stretch in suspect_stretches(of_words):
            partners[stretch], wrong[stretch] = realigned(sides, stretch, odds.lengths, odds.of_words)
        moved = np.flatnonzero(partners != rows)
        of_words[moved] = odds.of_words(sides, moved, partners[moved])
    if Finding.WRONG_PAIR in rules:
        wrong |= odds.are_wrong(sides, partners, of_words)
    return partners, wrong


def _learn_column(table: _Table, column: int, languages: Sequence[str]) -> _Column:
    if not table.is_large_enough(column):
        return _Column()
    sides = table.sides(column)
    leanings, rows = Leanings.learn(sides.sources, sides.targets), sides.distinct(table.rows)
    rows = rows[~np.any(leanings.strays(sides.sources, sides.targets), axis=0)[rows]]  # most may be untranslated
    first, own = (Familiar.learn([table.texts[side][row] for row in rows], languages[side]) for side in (0, column))
    odds = _learn_odds(sides)
    return _Column(languages=pack(_Languages(leanings, first, own)), odds=pack(odds) if odds else None)


def _learn_odds(sides: Sides) -> Odds | None:
    rows = np.arange(len(sides))
    odds = Odds.learn(sides, rows)
    if odds and odds.wrong_share < _LEAST_TO_RELEARN:
        return odds
    if not odds:
        # One missing line near the top leaves no right pair to learn from, but lengths alone find most of them.
        top = Sides(sides.sources.cut(0, _ROWS_BY_LENGTH), sides.targets.cut(0, _ROWS_BY_LENGTH))
        odds = Odds.learn(top, realigned(top, range(len(top)), Lengths.guess(sides), None)[0])
    if odds:
        partners = _matched(sides, odds, [Finding.REALIGNED])[0]
        if np.mean(partners != rows) > _LEAST_TO_RELEARN:
            return Odds.learn(sides, partners)
    return odds
