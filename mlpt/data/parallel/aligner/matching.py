"""Which document of one folder translates which of another, by their names."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path, PurePath
from typing import NamedTuple

from mlpt.data.folders import is_unread, language_in, paths_under
from mlpt.data.readers.files import File, files_in
from mlpt.data.sources import Corpus, Treatment, split_argument
from mlpt.support.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_title

_WORD = re.compile(r"[^\s._\-–()\[\],]+")
_LISTED_FILES = 20

type _Name = tuple[tuple[str, ...], ...]  # the words of each folder below the named one, and of the file's stem


class _Shelf(NamedTuple):
    """The documents of one language."""

    named: Path
    names: dict[File, _Name]
    language: str  # empty if unknown
    column: str
    unread: list[Path]


def documents_corpus(source: str, target: str, treatment: Treatment, column: str = "") -> Corpus:
    """Each is a file, a folder or a pattern, perhaps after `LANG=`. A language that nothing shows is left empty."""
    shelves = [_shelf(argument, treatment, column) for argument in (source, target)]
    last_words = [_language_in_last_word(shelf, treatment.varieties) for shelf in shelves]
    if all(last_words) and last_words[0] != last_words[1]:
        shelves = [own._replace(language=own.language or last) for own, last in zip(shelves, last_words, strict=True)]
    if not (partners := _partners(*shelves)):
        raise UserError(
            f"No file in {shelves[0].named} has a partner in {shelves[1].named}. "
            "Give a document and its translation the same name, or start both names with the same number."
        )
    files = tuple(file for own in shelves[0].names if own in partners for file in (own, partners[own]))
    matched = set(files)
    left_out: dict[str, list[object]] = {
        "No file in the other language has a matching name, so these were left out": [
            file for shelf in shelves for file in shelf.names if file not in matched
        ],
        "These are in formats that mlpt does not read": [path for shelf in shelves for path in shelf.unread],
    }
    notes = tuple(f"{reason}: {listing([*map(str, own)])}." for reason, own in left_out.items() if own)
    columns = tuple((shelf.language, shelf.column) for shelf in shelves)
    return Corpus(role="parallel", paired=True, files=files, columns=columns, treatment=treatment, notes=notes)


def listing(names: list[str]) -> str:
    more = len(names) - _LISTED_FILES
    return ", ".join(names[:_LISTED_FILES]) + f" and {more:,} more" * (more > 0)


def _shelf(argument: str, treatment: Treatment, column: str) -> _Shelf:
    columns, location = split_argument(argument, treatment.varieties)
    if len(columns) > 1:
        raise UserError(f"A document has one language, but {argument} names several. Give a table to --parallel.")
    paths = paths_under(named := Path(location).expanduser())
    unread = [*filter(is_unread, paths)]
    if not (files := [file for path in paths if not is_unread(path) for file in files_in(path, treatment.reading)]):
        raise UserError(f"{paths[0]} is in a format that mlpt does not read. Save it as DOCX, HTML or text.")
    places = [(file.path / file.member).absolute().with_name(file.name) for file in files]
    root = named.absolute() if named.is_dir() else os.path.commonpath([place.parent for place in places])
    names = {file: _name(place.relative_to(root)) for file, place in zip(files, places, strict=True)}
    shown = _usual([language_in(named if named.is_dir() else file.path, file) for file in files])
    language, title = columns[0] if columns else (shown, "")
    return _Shelf(named, names, language, title or column, unread)


def _name(path: PurePath) -> _Name:
    parts = (unicodedata.normalize("NFC", part).casefold() for part in (*path.parent.parts, path.stem))
    return tuple(tuple(_WORD.findall(part)) for part in parts)


def _usual(languages: list[str | None]) -> str:
    """The well-known language of most files, if there is one."""
    ((language, count),) = Counter(languages).most_common(1)
    return language if language and is_well_known(language) and 2 * count > len(languages) else ""


def _language_in_last_word(shelf: _Shelf, varieties: tuple[str, ...]) -> str:
    """As in `report_en.docx`. It counts only if the other side's names have one too, unlike `let-it-be.md`."""
    return _usual([language_of_title("".join(name[-1][-1:]), varieties) for name in shelf.names.values()])


def _partners(source: _Shelf, target: _Shelf) -> dict[File, File]:
    """A looser key is tried on what a stricter one left, and counts only if no other file has it."""
    if len(source.names) == len(target.names) == 1:
        return dict(zip(source.names, target.names, strict=True))
    partners: dict[File, File] = {}
    for key in _without_language, _numbers, _leading_id:
        left, right = (_by_unique_key(shelf, key) for shelf in (source, target))
        taken = set(partners.values())
        partners = {left[own]: right[own] for own in left.keys() & right.keys() if right[own] not in taken} | partners
    return partners


def _by_unique_key(shelf: _Shelf, key: Callable[[_Name, str], Hashable]) -> dict[Hashable, File]:
    files = defaultdict(list)
    for file, name in shelf.names.items():
        files[key(name, shelf.language)].append(file)
    return {own: found[0] for own, found in files.items() if own and len(found) == 1}


def _without_language(name: _Name, language: str) -> Hashable:
    code, *subtags = language.lower().split("-")
    words = (word for part in name for word in part if word not in subtags)
    return tuple(word for word in words if (language_of_title(word) or word).partition("-")[0] != code)


def _numbers(name: _Name, language: str) -> Hashable:
    return tuple(int(number) for part in name for word in part for number in re.findall(r"\d+", word))


def _leading_id(name: _Name, language: str) -> Hashable:
    """For titles that hold numbers too, which a translation may spell out."""
    first = "".join(name[-1][:1])
    return (_numbers(name[:-1], language), first.lstrip("0")) if re.search(r"\d", first) else None
