"""Files of translations, of their references and of their source, as sentences that belong together."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mlpt.data.readers.aligned import read_sentences
from mlpt.data.readers.grids.cells import is_number
from mlpt.evaluation.wmt_files import Key, Keyed, WmtFile, is_wmt
from mlpt.support.errors import UserError
from mlpt.text.normalize import normalize

MAX_SCORED_CHARACTERS = 500_000  # of a line: ROUGE-L's memory grows with the square of it
_STRAY_SHARE = 0.05
type _Column = list[str] | Keyed


class ScoredTexts(NamedTuple):
    systems: list[list[str]]
    references: list[list[str]]  # a blank stands for none
    source: list[str] | None


def read_scored(
    systems: Sequence[Path], references: Sequence[Path], language: str, source: Path | None = None
) -> ScoredTexts:
    """Lines that are blank in all translations and references are left out. A WMT test set may bring its source."""
    marked = {path: WmtFile(path) for path in (*systems, *references, *filter(None, [source])) if is_wmt(path)}
    outputs = [(path, marked[path].output() if path in marked else _only_column(path)) for path in systems]
    wanted: list[tuple[Path, _Column]] = []
    for path in references:
        wanted += [(path, own) for own in (marked[path].references(language) if path in marked else _columns(path))]
    test_sets = [marked[path] for path in references if path in marked]
    sources: Sequence[tuple[Path, _Column]]
    if source:
        sources = [(source, marked[source].source() if source in marked else _only_column(source))]
    else:
        sources = [(each.path, own) for each in test_sets for own in each.originals(language)][:1]

    scored = {key for _, own in wanted if isinstance(own, dict) for key, text in own.items() if text}
    files = [*outputs, *wanted, *sources]
    keys = _keys_of_lines(test_sets, scored, files)
    for path, own in (*outputs, *sources):
        if isinstance(own, dict) and (lacking := [key for key in keys if key in scored and key not in own]):
            raise UserError(f"{path} lacks {lacking[0]}, which the references have. Check that they belong together.")
    columns = _side_by_side([(path, _lines(own, keys)) for path, own in files])
    first, end = len(outputs), len(outputs) + len(wanted)
    if not any(map(any, columns[first:end])):
        raise UserError(f"{references[0]} holds no text. It needs a reference on each line.")
    deciding = columns[first:end] if keys else columns[:end]  # WMT leaves some documents without a reference
    filled = [line for line, texts in enumerate(zip(*deciding, strict=True)) if any(texts)]
    columns = [[column[line] for line in filled] for column in columns]
    return ScoredTexts(columns[:first], columns[first:end], columns[end] if sources else None)


def _keys_of_lines(test_sets: list[WmtFile], scored: set[Key], files: list[tuple[Path, _Column]]) -> list[Key]:
    """A plain file may have a line for each segment of a test set, or only for those that have a reference."""
    keys = list(dict.fromkeys(key for each in test_sets for key in each.keys))
    has_all = any(isinstance(own, list) and any(own[len(scored) :]) for _, own in files)
    return keys if has_all else [key for key in keys if key in scored]


def _lines(column: _Column, keys: list[Key]) -> list[str]:
    return column if isinstance(column, list) else [column.get(key, "") for key in keys or column]


def _side_by_side(files: list[tuple[Path, list[str]]]) -> list[list[str]]:
    counts = {path: len(lines) for path, lines in files}
    shortest = min(counts.values())
    # Blank lines that an editor left at the end shift nothing.
    if any(any(lines[shortest:]) for _, lines in files):
        sizes = " and ".join(f"{path} has {count:,} lines" for path, count in counts.items())
        raise UserError(f"{sizes}. They need one line each for every sentence.")
    for path, lines in files:
        _check_lengths(path, lines)
    return [lines[:shortest] for _, lines in files]


def _check_lengths(path: Path, lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_SCORED_CHARACTERS:
            raise UserError(
                f"{path}, line {number}: over the limit of {MAX_SCORED_CHARACTERS:,} characters. "
                "Put each sentence on a line of its own."
            )


def _only_column(path: Path) -> list[str]:
    if len(columns := _columns(path)) > 1:
        raise UserError(
            f"{path} has {len(columns)} columns with tabs between, which only references may have. "
            "Give one sentence on each line, and name the translations before the references."
        )
    return columns[0]


def _columns(path: Path) -> list[list[str]]:
    """Tabs separate columns. Only in a few stray lines, as real corpora have, are they white space."""
    lines = list(read_sentences(path))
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
