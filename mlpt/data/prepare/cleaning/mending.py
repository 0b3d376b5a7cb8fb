"""Has a parallel corpus judged: the judge learns once from a sample, and then sees each part."""

__lazy_modules__ = ["mlpt.data.parallel.judge"]

from pathlib import Path

import numpy as np

from mlpt.data.dropped import MENDS, Fate
from mlpt.data.parallel.judge import Finding, Judge
from mlpt.data.prepare.parts import Staged, columns_of

_RULES = frozenset([*MENDS, Fate.WRONG_PAIR, Fate.WRONG_LANGUAGE])
_CHARACTERS_PER_COLUMN, _MOST_CHARACTERS, _SAMPLED_PARTS = 4_000_000, 40_000_000, 8


def is_judged(staged: Staged) -> bool:
    return len(staged.languages) > 1 and not _RULES.isdisjoint(staged.corpus.rules)


def learn_judge(staged: Staged, draft: Path) -> None:
    """From the start of a few parts that are spread over the corpus."""
    width, parts = len(staged.languages), staged.parts
    parts = parts[:: -(-len(parts) // _SAMPLED_PARTS)]
    budget = min(_CHARACTERS_PER_COLUMN * width, _MOST_CHARACTERS)
    wanted_rows = budget * staged.rows // max(1, sum(staged.characters.values()))
    rows = 1 + wanted_rows // len(parts)
    cells = [cell for part in parts for cell in part.cells()[: rows * width]]
    Judge.learn(columns_of(cells, width), staged.languages).save(draft)


def mended(staged: Staged, cells: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each place in [rows, columns], the index of the cell that belongs there, and that cell's fate."""
    width = len(staged.languages)
    if not is_judged(staged):
        origins = np.arange(len(cells), dtype=np.int32).reshape(-1, width)
        return origins, np.zeros(origins.shape, np.uint8)
    rules = [Finding[rule.name] for rule in _RULES & staged.corpus.rules]
    origins, findings = Judge.load(staged.judge_path).verdicts(columns_of(cells, width), rules)
    fates = np.array([Fate[finding.name] if finding else Fate.KEPT for finding in Finding], np.uint8)
    return origins, fates[findings.ravel()[origins]]


def judge_notes(staged: Staged) -> list[str]:
    return [f"{staged.corpus}: {note}" for note in Judge.load(staged.judge_path).notes] if is_judged(staged) else []
