"""Decides which columns of a table hold which language."""

from collections.abc import Callable, Sequence

from mlpt.corpus.sources import Corpus
from mlpt.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_loose_title, language_of_name, language_of_title

Choice = list[tuple[str, int]]  # a language and the index of its column
_TEXT_TITLES = ("text", "sentence", "content")
_SIDE_TITLES = (("source", "target"), ("src", "tgt"), ("src", "trg"))


def choose_columns(
    corpus: Corpus, titles: Sequence[str], sample: Sequence[Sequence[str]], loosely: bool = True
) -> Choice:
    """The columns to read if `titles` is the header above the rows of `sample`. Empty if it cannot be.

    Loose titles count only where exact ones fall short, and only in a table of several languages.
    """
    exact = titled_columns(titles, sample)
    choice, wanted = _choose(corpus, titles, exact), len(corpus.columns) or (1 if corpus.role == "mono" else 2)
    if len(choice) >= wanted or not loosely:
        return choice
    loose = titled_columns(titles, sample, language_of_loose_title)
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
    named = language_of_name(corpus.files[0].name) if corpus.files and fewest == 1 else None
    return [(named, folded.index(title)) for title in _TEXT_TITLES if named and title in folded][:1]


def titled_columns(
    titles: Sequence[str], sample: Sequence[Sequence[str]], language_of: Callable[[str], str | None] = language_of_title
) -> Choice:
    """The columns whose title names a language."""
    folded = [title.strip().casefold() for title in titles]
    return [
        (language, index)
        for index, title in enumerate(titles)
        if (language := language_of(title))
        and _holds_sentences(folded[index], index, sample)
        and not (folded[index] == "to" and "from" in folded)  # then it is not Tongan
    ]


def columns_by_position(corpus: Corpus) -> Choice:
    """The columns of a table with no header: those that the user numbered, else the first ones."""
    if any(title and not (title.isdecimal() and int(title)) for _, title in corpus.columns):
        return []
    return [(language, int(title or place) - 1) for place, (language, title) in enumerate(corpus.columns, 1)]


def no_columns_error(corpus: Corpus, titles: Sequence[str]) -> UserError:
    shown = ", ".join(repr(title[:30]) for title in titles[:12]) or "missing"
    if corpus.columns:
        wanted = ", ".join(title or language for language, title in corpus.columns)
        problem = f"{corpus} lacks the columns for {wanted}"
    else:
        problem = (
            f"The header of {corpus} does not show {'two languages' if corpus.role == 'parallel' else 'a language'}"
        )
    return UserError(
        f"{problem}: its first full row is {shown}. Name the columns, as in en:TITLE,de:TITLE=FILE, "
        "or en:1,de:2=FILE if there is no header, or with `columns` in a manifest."
    )


def ignored_columns_note(corpus: Corpus, titles: Sequence[str], choice: Choice) -> list[str]:
    read = {index for _, index in choice}
    ignored = [title for index, title in enumerate(titles) if index not in read and title.strip()]
    return [f"{corpus}: these columns were not read: {', '.join(ignored)}."] if ignored and not corpus.columns else []


def _requested(corpus: Corpus, folded: list[str], titled: Choice) -> Choice:
    by_language = dict(reversed(titled))
    plain = [(title,) for title in _TEXT_TITLES] if len(corpus.columns) == 1 else _SIDE_TITLES
    defaults = next((names for names in plain if len(names) == len(corpus.columns) and {*names} <= {*folded}), None)
    choice = []
    for place, (language, title) in enumerate(corpus.columns):
        if title.casefold() in folded and title:
            choice.append((language, folded.index(title.casefold())))
        elif not title and language in by_language:
            choice.append((language, by_language[language]))
        elif not title and defaults:
            choice.append((language, folded.index(defaults[place])))
        else:
            return []
    return choice


def _holds_sentences(title: str, index: int, sample: Sequence[Sequence[str]]) -> bool:
    cells = [row[index].strip() for row in sample if index < len(row) and row[index].strip()]
    if 2 * sum(cell.casefold() == title for cell in cells) > len(cells):
        return False  # each row states its language here, so this is no title
    # `id` and `no` stand above row numbers more often than above Indonesian and Norwegian.
    is_number = [" " not in cell and any(map(str.isdigit, cell)) for cell in cells]
    return title not in ("id", "no") or 2 * sum(is_number) < len(cells)
