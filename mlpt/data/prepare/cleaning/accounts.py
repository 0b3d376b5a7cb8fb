"""The account of a part's cleaning: counts for the summary, and each line that was dropped or mended."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from mlpt.data.dropped import Fate, Line, packed
from mlpt.data.prepare.parts import Part, Staged
from mlpt.data.readers.table import GROUP_STRIDE

_LISTED_CHARACTERS = 300


def account_of(staged: Staged, part: Part, fates: np.ndarray) -> dict[str, np.ndarray]:
    """How many `cells` of each column and how many `rows` met each fate, and the bytes of the `listed` lines."""
    kept = fates == Fate.KEPT
    outcomes = np.where(kept, part.checked("mends"), fates)
    of_rows = np.where(kept.any(1), (outcomes * kept).max(1), fates.max(1))
    if staged.corpus.paired:
        outcomes *= part.checked("sizes") > 0  # a partner that is missing is no line of any document
    return {
        "cells": np.stack([np.bincount(column, minlength=len(Fate)) for column in outcomes.T]),
        "rows": np.bincount(of_rows, minlength=len(Fate)),
        "listed": np.frombuffer(packed(_lines(staged, part, outcomes) if outcomes.any() else ()), np.uint8),
    }


def _lines(staged: Staged, part: Part, outcomes: np.ndarray) -> Iterator[Line]:
    width, texts, origins = outcomes.shape[1], part.encoded_cells(), part.checked("origins")
    groups, lines = divmod(part.as_read("numbers").repeat(width), GROUP_STRIDE)
    if len(own_lines := part.as_read("lines")):
        lines = own_lines
    rows, columns = outcomes.nonzero()
    cells, partners = origins[rows, columns], origins[rows, (columns == 0) * min(1, width - 1)]
    found = np.stack([cells, groups[cells], lines[cells], columns, outcomes[rows, columns], lines[partners]], axis=1)
    names, languages, place = [*map(str, Fate)], staged.languages, cache(staged.place)
    for cell, group, line, column, fate, partner in found.tolist():
        text = texts[cell].decode()
        shown = text if len(text) <= _LISTED_CHARACTERS else f"{text[:_LISTED_CHARACTERS]}…"
        file, counted = place(group, cell % width)
        yield Line(
            file, line, counted, languages[column], names[fate], shown, partner if fate == Fate.REALIGNED else None
        )
