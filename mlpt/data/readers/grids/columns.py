"""Decides which columns of a table hold which language."""

import re
from collections.abc import Callable, Sequence

from mlpt.data.readers.grids.cells import column_of, is_identifier, is_number
from mlpt.data.readers.suffixes import language_of_file
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_loose_title, language_of_title
from mlpt.text.languages import canonical

Choice = list[tuple[str, int]]  # a language and the index of its column
Sample = Sequence[Sequence[str]]  # the first rows
_TEXT_TITLES = ("text", "sentence", "content")
_SIDE_TITLES = (("source", "target"), ("src", "tgt"), ("src", "trg"))
# Codes that more often stand for a serial number, a category, a machine translation and the like.
_ABBREVIATIONS = {"id", "no", "nr", "sn", "sr", "sl", "nb", "ln", "st", "mt", "ht", "cat", "sum", "min", "day", "age"}
_FEWEST_TO_REPEAT = 4


def choose_columns(corpus: Corpus, titles: Sequence[str], sample: Sample, loosely: bool = True) -> Choice:
    """The columns to read if `titles` is the header above the rows of `sample`. Empty if it cannot be.

    Loose titles count only where exact ones fall short, and only in a table of several languages.
    """
    exact = _without_abbreviations(corpus, titles, sample, titled_columns(corpus, titles, sample, language_of_title))
    choice, wanted = _choose(corpus, titles, exact), len(corpus.columns) or (1 if corpus.role == "mono" else 2)
    if len(choice) >= wanted or not loosely:
        return choice
    loose = titled_columns(corpus, titles, sample, language_of_loose_title)
    taken = {value for column in exact for value in column}
    titled = sorted([*exact, *(column for column in loose if taken.isdisjoint(column))], key=lambda column: column[1])
    return _choose(corpus, titles, titled) if len(titled) > 1 else choice


def _choose(corpus: Corpus, titles: Sequence[str], titled: Choice) -> Choice:
    folded = [title.strip().casefold() for title in titles]
    if corpus.columns:
        return _requested(corpus, folded, titled)
    fewest = 2 if corpus.role == "parallel" else 1
    well_known = [(language, index) for language, index in titled if is_well_known(language)]
    for choice in (well_known if len(well_known) > 1 else [], titled):
        if len(choice) >= fewest and (len(choice) > 1 or well_known):
            return choice
    named = language_of_file(corpus.files[0]) if corpus.files and fewest == 1 else None
    return [(named, folded.index(title)) for title in _TEXT_TITLES if named and title in folded][:1]


def titled_columns(
    corpus: Corpus, titles: Sequence[str], sample: Sample, *ways: Callable[[str, tuple[str, ...]], str | None]
) -> Choice:
    """The columns whose title names a language. One of numbers is none, unless all are so."""
    folded = [title.strip().casefold() for title in titles]
    titled = [
        (language, index)
        for index, title in enumerate(titles)
        if (language := next(filter(None, (way(title, corpus.treatment.varieties) for way in ways)), None))
        and _holds_sentences(folded[index], column_of(sample, index))
        and not (folded[index] == "to" and "from" in folded)  # then it is not Tongan
    ]
    worded = [column for column in titled if not is_mostly(is_number, column_of(sample, column[1]))]
    return worded or (titled if len(titled) > 1 else [])


def is_mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


class NoColumnsError(UserError):
    """Its advice is for a corpus, so a reader of other tables gives its own."""


def no_columns_error(corpus: Corpus, titles: Sequence[str], sample: Sample) -> UserError:
    if not titles:
        return UserError(f"{corpus} holds no text. Check it, or leave it out.")
    shown = ", ".join(repr(title[:30]) for title in titles[:12])
    if sample and len(sample[0]) < len(titles):
        shown += ", below rows with fewer cells"
    if corpus.columns:
        wanted = ", ".join(title or language for language, title in corpus.columns)
        problem = f"{corpus} lacks the columns for {wanted}"
    else:
        wanted = "two languages" if corpus.role == "parallel" else "a language"
        problem = f"The header of {corpus} does not show {wanted}"
    if numbers := [str(index + 1) for index in range(len(titles)) if is_mostly(is_number, column_of(sample, index))]:
        shown += f", and there are numbers in column {', '.join(numbers[:12])}"
    return NoColumnsError(
        f"{problem}: its first full row is {shown}. Name the columns, as in en:TITLE,de:TITLE=FILE, "
        "or en:1,de:2=FILE if there is no header, or with `columns` in a manifest."
    )


def ignored_columns_note(corpus: Corpus, titles: Sequence[str], choice: Choice) -> list[str]:
    read = {index for _, index in choice}
    ignored = [title for index, title in enumerate(titles) if index not in read and title.strip()]
    return [f"{corpus}: these columns were not read: {', '.join(ignored)}."] if ignored and not corpus.columns else []


def _requested(corpus: Corpus, folded: list[str], titled: Choice) -> Choice:
    by_language = dict(reversed(titled))
    usual = [(title,) for title in _TEXT_TITLES] if len(corpus.columns) == 1 else _SIDE_TITLES
    defaults = next((names for names in usual if len(names) == len(corpus.columns) and {*names} <= {*folded}), None)
    choice = []
    for place, (language, title) in enumerate(corpus.columns):
        if title.casefold() in folded and title:
            choice.append((language, folded.index(title.casefold())))
        elif not title and (titles := [tag for tag in (language, canonical(language)) if tag in by_language]):
            choice.append((language, by_language[titles[0]]))
        elif not title and defaults:
            choice.append((language, folded.index(defaults[place])))
        else:
            return []
    return choice


def _holds_sentences(title: str, cells: list[str]) -> bool:
    if is_mostly(lambda cell: cell.casefold() == title, cells):
        return False  # each row states its language here, so this is no title
    if title in ("id", "no") and not cells:
        return False
    return title not in _ABBREVIATIONS or not is_mostly(lambda cell: is_number(cell) or is_identifier(cell), cells)


def _without_abbreviations(corpus: Corpus, titles: Sequence[str], sample: Sample, titled: Choice) -> Choice:
    """Beside two plain languages, `MT` or `Cat` is one only if it is written as they are, and is not a few classes."""
    plain = [column for column in titled if titles[column[1]].strip().casefold() not in _ABBREVIATIONS]
    if len(plain) < 2 or corpus.columns:
        return titled
    styles = {_style(titles[index]) for _, index in plain}

    def is_language(index: int) -> bool:
        cells = column_of(sample, index)
        are_classes = len(cells) >= _FEWEST_TO_REPEAT and 2 * len(set(cells)) <= len(cells)
        return _style(titles[index]) in styles and not are_classes

    return [column for column in titled if column in plain or is_language(column[1])]


def _style(title: str) -> tuple[bool, bool, bool]:
    """Whether it is a code, and its letter case."""
    title = re.split("[-_]", title.strip())[0]
    return len(title) <= 3, title.islower(), title.isupper()
