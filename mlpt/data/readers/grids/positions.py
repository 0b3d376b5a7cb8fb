"""The columns of a table whose header does not show its languages, or that has none."""

import re
from collections.abc import Sequence

from mlpt.data.readers.grids.cells import column_of, is_identifier, is_number
from mlpt.data.readers.grids.columns import Choice, Sample, is_mostly, titled_columns
from mlpt.data.sources import Corpus
from mlpt.text.language_names import is_well_known, language_of_loose_title, language_of_title

_SIDE = r"source|target|src|tgt|trg|original|translation|translated|reference|input|output|text|sentence|language|lang"
_SIDE_TITLE = re.compile(rf"(?:(?:{_SIDE}|column|col)[ _-]?)+[\dab]?", re.IGNORECASE)


def is_positional(corpus: Corpus) -> bool:
    """Whether the user named languages, and gave their columns by number or not at all."""
    return bool(corpus.columns) and all(not title or (title.isdecimal() and int(title)) for _, title in corpus.columns)


def columns_by_position(corpus: Corpus, sample: Sample, width: int, is_titled: bool) -> Choice:
    """Those that the user numbered, else the first that hold text. Empty if that would be a guess."""
    if not is_positional(corpus):
        return []
    places = _text_columns(sample, width, len(corpus.columns))
    # Beside pairs there is often a credit. But any column may be a lone language's, or follow an unknown title.
    has_spare = len(places) > len(corpus.columns) and (is_titled or len(corpus.columns) == 1)
    choice = []
    for place, (language, number) in enumerate(corpus.columns):
        if int(number) > width if number else has_spare or place >= len(places):
            return []
        choice.append((language, int(number) - 1 if number else places[place]))
    return choice


def is_header(corpus: Corpus, row: Sequence[str], below: Sample) -> bool:
    """Whether the row holds titles: one of the user's languages, words such as "Original", or words above numbers."""
    filled = [(index, cell.strip()) for index, cell in enumerate(row) if cell.strip()]
    named = {language for language, _ in corpus.columns}
    numbered = [cell for index, cell in filled if len(below) > 1 and is_mostly(is_number, column_of(below, index))]
    return (
        any(language in named for language, _ in _languages(corpus, row, below))
        or (len(filled) > 1 and all(_SIDE_TITLE.fullmatch(cell) for _, cell in filled))
        or (bool(numbered) and all(cell[0].isalpha() or cell == "#" for cell in numbered) and _are_short(row))
    )


def contradicts(corpus: Corpus, row: Sequence[str], below: Sample, choice: Choice, is_titled: bool) -> bool:
    """Whether the row names other languages above the chosen columns, or one of theirs in another place."""
    places, titled = dict(choice), _languages(corpus, row, below)
    others = [
        language
        for language, index in titled
        if index in places.values() and language not in places and is_well_known(language)
    ]
    return len(others) > (not is_titled) or any(places.get(language, index) != index for language, index in titled)


def _languages(corpus: Corpus, row: Sequence[str], below: Sample) -> Choice:
    titles = ["" if len(cell) <= 3 and cell.istitle() else cell for cell in row]  # "Hi" is no title
    return titled_columns(corpus, titles, below, language_of_title, language_of_loose_title)


def _are_short(row: Sequence[str]) -> bool:
    return all(len(cell.split()) <= 2 and not cell.rstrip().endswith(tuple(".!?")) for cell in row if len(cell) > 3)


def _text_columns(sample: Sample, width: int, wanted: int) -> list[int]:
    """Numbers are never text. Identifiers and an empty margin are passed over if enough columns remain."""
    columns = [column_of(sample, index) for index in range(width)]
    worded = [index for index, cells in enumerate(columns) if not is_mostly(is_number, cells)]
    plain = [index for index in worded if any(columns[: index + 1]) and not is_mostly(is_identifier, columns[index])]
    return plain if len(plain) >= wanted else worded
