"""A test set or a submission in WMT's XML or SGML, whose segments are matched by their ids and not their order."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from mlpt.data.readers.aligned import wmt_segments
from mlpt.data.readers.files import File
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize


class Key(NamedTuple):
    document: str
    id: str
    repeat: int  # documents without names may use the same ids

    def __str__(self) -> str:
        return f"segment {self.id} of the document '{self.document}'"


class _Side(NamedTuple):
    role: str
    language: str  # SGML states none
    author: str


type Keyed = dict[Key, str]


def is_wmt(path: Path) -> bool:
    return File(path=path).suffix in (".xml", ".sgm", ".sgml")


class WmtFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys: list[Key] = []  # in the file's order, once for each side
        self._sides: dict[_Side, Keyed] = {}
        seen = Counter[tuple[_Side, str, str]]()
        for segment in wmt_segments(File(path=path)):
            side = _Side(segment.side, segment.language and _base(segment.language), segment.author)
            place = side, segment.document, segment.id
            self.keys.append(key := Key(segment.document, segment.id, seen[place]))
            seen[place] += 1
            if not segment.is_suite:  # sacreBLEU does not score test suites either
                self._sides.setdefault(side, {})[key] = normalize(segment.text)
        if not self._sides:
            raise UserError(f"{path} holds no segments. Give a WMT test set, or plain text.")

    def references(self, language: str) -> list[Keyed]:
        """One for each translator. A test set may also be used in reverse, with its source as the reference."""
        return [self._sides[side] for side in self._reference_sides(language)]

    def originals(self, language: str) -> list[Keyed]:
        """What those references translate, if the file has that too."""
        role = self._reference_sides(language)[0].role
        return [texts for side, texts in self._sides.items() if side.role not in ("hyp", role)]

    def output(self) -> Keyed:
        return self._only("hyp", "one system's translations")

    def source(self) -> Keyed:
        return self._only("src", "the source")

    def _reference_sides(self, language: str) -> list[_Side]:
        human = [side for side in self._sides if side.role != "hyp"] or list(self._sides)
        if not (found := [side for side in human if side.language in ("", _base(language))]):
            held = " and ".join(sorted({side.language for side in human}))
            raise UserError(f"{self.path} has no reference in {language}, only text in {held}. Check --lang.")
        return [side for side in found if side.role == "ref"] or found

    def _only(self, role: str, wanted: str) -> Keyed:
        sides = [side for side in self._sides if side.role == role] or list(self._sides)
        if len(sides) > 1:
            names = ", ".join(f"{side.role} {side.author}".strip() for side in sides)
            raise UserError(f"{self.path} should hold {wanted}, but has several texts: {names}.")
        return self._sides[sides[0]]


def _base(language: str) -> str:
    """WMT may write zh for zh-Hans, or es_UY for es."""
    return canonical(language).partition("-")[0]
