"""Word alignments as an SVG picture. Its words are text, so the viewer's fonts shape every script."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpt.evaluation.report.templating import render
from mlpt.inference.word_alignment import Alignment

_CELL, _GAP, _LETTER = 22, 24, 9  # in pixels
_MOST_WORDS, _MOST_LETTERS = 80, 30


@dataclass(frozen=True)
class _Grid:
    left: int
    top: int
    rows: list[str]
    columns: list[str]
    shades: list[list[float]]
    links: list[tuple[int, int]]


def draw(alignments: Sequence[Alignment]) -> str:
    """A grid for each pair: darker where two words are more alike, with a dot on each link."""
    grids, width, height = [], _GAP, 0
    for alignment in alignments:
        rows, columns = _labels(alignment.source), _labels(alignment.target)
        cosines = alignment.cosines[:_MOST_WORDS, :_MOST_WORDS]
        shades = ((cosines - cosines.min()) / (np.ptp(cosines) or 1)).astype(float) ** 2
        links = [link for link in alignment.links if max(link) < _MOST_WORDS]
        grid = _Grid(_GAP + _room(rows), height + _GAP + _room(columns), rows, columns, shades.round(2).tolist(), links)
        grids.append(grid)
        width = max(width, grid.left + _CELL * len(columns) + _room(columns) // 2 + _GAP)
        height = grid.top + _CELL * len(rows)
    return render("alignment.svg", grids=grids, cell=_CELL, width=width, height=height + _GAP)


def _labels(words: Sequence[str]) -> list[str]:
    shortened = [word if len(word) <= _MOST_LETTERS else f"{word[:_MOST_LETTERS]}…" for word in words[:_MOST_WORDS]]
    return shortened + ["…"] * (len(words) > _MOST_WORDS)


def _room(labels: list[str]) -> int:
    return _LETTER * max(sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in word) for word in labels)
