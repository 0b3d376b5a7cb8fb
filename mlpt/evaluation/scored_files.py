"""A file of translations and the files of their references, as sentences."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mlpt.data.readers.aligned import read_sentences
from mlpt.data.readers.grids.cells import is_number
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize

MAX_SCORED_CHARACTERS = 500_000  # of a line: ROUGE-L's memory grows with the square of it
_STRAY_SHARE = 0.05


def read_scored(hypotheses: Path, references: Sequence[Path]) -> list[list[str]]:
    """The translations, then each set of references. Lines that are blank in all files are left out."""
    columns = _columns(hypotheses)
    if len(columns) > 1:
        raise UserError(
            f"{hypotheses} has {len(columns)} columns with tabs between. "
            "Give one translation on each line, and name this file before the references."
        )
    files = [(hypotheses, columns), *((path, _columns(path)) for path in references)]
    counts = [len(own[0]) for _, own in files]
    columns = [column for _, own in files for column in own]
    # Blank lines that an editor left at the end shift nothing.
    if any(any(column[min(counts) :]) for column in columns):
        sizes = " and ".join(f"{path} has {count:,} lines" for (path, _), count in zip(files, counts, strict=True))
        raise UserError(f"{sizes}. They need one line each for every sentence.")
    filled = [line for line in range(min(counts)) if any(column[line] for column in columns)]
    if not any(map(any, columns[1:])):
        raise UserError(f"{references[0]} holds no text. It needs a reference on each line.")
    return [[column[line] for line in filled] for column in columns]


def _columns(path: Path) -> list[list[str]]:
    """Tabs separate columns. Only in a few stray lines, as real corpora have, are they white space."""
    lines = []
    for number, line in enumerate(read_sentences(path), 1):
        if len(line) > MAX_SCORED_CHARACTERS:
            raise UserError(
                f"{path}, line {number}: over the limit of {MAX_SCORED_CHARACTERS:,} characters. "
                "Put each sentence on a line of its own."
            )
        lines.append(line)
    widths = Counter(line.count("\t") + 1 for line in lines if line.strip())
    divided = sum("\t" in line.strip() for line in lines)
    if not divided or (2 * widths[1] > widths.total() and divided <= max(1, _STRAY_SHARE * widths.total())):
        return [list(map(normalize, lines))]
    ((width, _),) = widths.most_common(1)
    for number, line in enumerate(lines, 1):
        if line.strip() and (own := line.count("\t") + 1) != width:
            raise UserError(
                f"{path}, line {number}: {own - 1} tabs, where most lines have {width - 1}. Tabs separate references, "
                "so give each line as many, or replace them with spaces."
            )
    columns = [[normalize(line.split("\t")[at]) if line.strip() else "" for line in lines] for at in range(width)]
    columns = [column for column in columns if any(column)]
    worded = [column for column in columns if not all(map(is_number, filter(None, column)))]
    return worded or columns  # line numbers and scores are no sentences
