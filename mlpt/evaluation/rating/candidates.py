"""The translations of an evaluation that people may be asked to rate, each under a code that hides its maker."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.rating.summary import REFERENCE, Rating
from mlpt.evaluation.results import Results, Translation
from mlpt.support.errors import UserError

# No spreadsheet takes such a code for a number, a date or a word to correct.
CODE_LETTERS, CODE_LENGTH = "BCDFGHJKLMNPQRSTVWXZ", 10


class Item(NamedTuple):
    """A row of the sheet. Models that wrote the same translation share one."""

    code: str  # it follows from the texts, so no key has to be kept
    original: str
    translation: str


class Maker(NamedTuple):
    model: str
    through: str | None = None


@dataclass(frozen=True)
class Candidates:
    """Of one direction in one test set."""

    set: str
    source: str
    target: str
    translations: dict[str, dict[Maker, str]]  # of each original

    @cached_property
    def items(self) -> dict[str, dict[Maker, Item]]:
        return {
            original: {maker: self._item(original, text) for maker, text in made.items()}
            for original, made in self.translations.items()
        }

    def drawn(self, sentences: int) -> Iterator[Item]:
        """A sentence's translations stay together, so that a half-filled sheet still compares like with like."""
        dice = random.Random(0)
        for made in islice(dice.sample([*self.items.values()], len(self.items)), sentences):
            distinct = sorted({*made.values()})
            yield from dice.sample(distinct, len(distinct))

    def ratings(self, sheets: Sequence[Mapping[str, int | None]]) -> Iterator[Rating]:
        """From each rater's grades by code."""
        first = None
        for maker in next(iter(self.items.values()), ()):
            codes = {original: made[maker].code for original, made in self.items.items()}
            given = [{text: sheet[code] for text, code in codes.items() if code in sheet} for sheet in sheets]
            asked = [text for text in codes if any(text in own for own in given)]
            grades = {text: found for text in asked if (found := [*filter(None, (own.get(text) for own in given))])}
            if grades:
                facts = {"set": self.set, "source": self.source, "target": self.target, **maker._asdict()}
                raters = sum(any(own.values()) for own in given)
                yield Rating.of(grades, first, raters=raters, asked=len(asked), **facts)
                first = first or grades

    def _item(self, original: str, translation: str) -> Item:
        number = xxh3_64_intdigest("\n".join([self.set, self.source, self.target, original, translation]).encode())
        base = len(CODE_LETTERS)
        return Item(
            "".join(CODE_LETTERS[number // base**at % base] for at in range(CODE_LENGTH)), original, translation
        )


def candidates_in(folder: Path, results: Results, direction: str | None = None) -> Iterator[Candidates]:
    groups: dict[tuple[str, str, str], list[Translation]] = {}
    for row in results.translation:
        if direction in (None, row.direction):
            groups.setdefault((row.set, row.source, row.target), []).append(row)
    for names, rows in groups.items():
        if not (rows[0].source_file and rows[0].reference_file):
            raise UserError(f"{folder} does not hold the texts that were translated. Run `mlpt evaluate` again.")
        files = {Maker(row.model, results.settings.pivot if row.kind == "pivot" else None): row.file for row in rows}
        files[Maker(REFERENCE)] = rows[0].reference_file
        originals, *outputs = (list(read_lines(folder / name)) for name in (rows[0].source_file, *files.values()))
        if any(len(lines) != len(originals) for lines in outputs):
            raise UserError(f"The translations in {folder} no longer match their texts. Run `mlpt evaluate` again.")
        trained_on = {line for row in rows for line in row.left_out}
        lines = (line for line in range(len(originals)) if line not in trained_on)
        made = {originals[line]: dict(zip(files, (own[line] for own in outputs), strict=True)) for line in lines}
        yield Candidates(*names, made)
