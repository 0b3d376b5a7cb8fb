"""A glossary from a table, which is read as a parallel corpus is."""

import re
from pathlib import Path

from mlpt.data.readers.formats import open_table
from mlpt.data.readers.grids.columns import NoColumnsError
from mlpt.data.sources import Treatment, corpora_of_files
from mlpt.inference.translation.spans.glossary import Glossary
from mlpt.support.console import say
from mlpt.support.errors import UserError
from mlpt.text.languages import is_variety, regional

_TITLE = re.compile(r"(?:(?:source|target|terms?|words?|phrase|translation|equivalent)[ _-]?)+", re.IGNORECASE)


def read_glossary(path: Path, source: str, target: str) -> Glossary:
    """The columns titled with the two languages, or else the first two."""
    columns = (regional(source), ""), (regional(target), "")
    treatment = Treatment(varieties=[language for language, _ in columns if is_variety(language)])
    (corpus,) = corpora_of_files("parallel", [(columns, path.expanduser())], treatment)
    try:
        table = open_table(corpus)
    except NoColumnsError:
        raise UserError(
            f"{path} needs a column of terms and one of translations. Title them {source} and {target}."
        ) from None
    places = [table.languages.index(language) for language, _ in columns]
    rows = [(number, [cells[place].strip() for place in places]) for number, cells in table.rows]
    if rows and all(map(_TITLE.fullmatch, rows[0][1])):
        del rows[0]
    if halves := [number for number, cells in rows if any(cells) and not all(cells)]:
        say(f"{path}: {len(halves):,} rows lack a term or its translation, and are not used. The first is {halves[0]}.")
    if not (entries := [(term, translation) for _, (term, translation) in rows if term and translation]):
        raise UserError(f"{path} holds no terms. Give it two columns: a term, and its translation.")
    return Glossary(entries)
