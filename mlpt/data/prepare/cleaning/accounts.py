"""The account of a part's cleaning: counts for the summary, and each line that was dropped or mended."""

from collections.abc import Iterator

import numpy as np

from mlpt.data.dropped import Fate, Line, packed
from mlpt.data.prepare.parts import Part, Staged

_LISTED_CHARACTERS = 300


def account_of(staged: Staged, part: Part, fates: np.ndarray) -> dict[str, np.ndarray]:
    """How many `cells` of each column and how many `rows` met each fate, and the bytes of the `listed` lines."""
    kept = fates == Fate.KEPT
    outcomes = np.where(kept, part.checked("mends"), fates)
    of_rows = np.where(kept.any(1), (outcomes * kept).max(1), fates.max(1))
    return {
        "cells": np.stack([np.bincount(column, minlength=len(Fate)) for column in outcomes.T]),
        "rows": np.bincount(of_rows, minlength=len(Fate)),
        "listed": np.frombuffer(packed(_lines(staged, part, outcomes) if outcomes.any() else ()), np.uint8),
    }


def _lines(staged: Staged, part: Part, outcomes: np.ndarray) -> Iterator[Line]:
    width, texts, origins = outcomes.shape[1], part.cells(), part.checked("origins")
    numbers = part.as_read("numbers").tolist()

    def place(origin: int) -> tuple[str, int]:
        return staged.corpus.place(numbers[origin // width], origin % width)

    for row, column in np.argwhere(outcomes).tolist():
        origin, fate = int(origins[row, column]), Fate(outcomes[row, column])
        text = texts[origin][:_LISTED_CHARACTERS] + "…" * (len(texts[origin]) > _LISTED_CHARACTERS)
        partner = place(int(origins[row, 0 if column else 1]))[1] if fate is Fate.REALIGNED else None
        yield Line(*place(origin), staged.languages[column], str(fate), text, partner)
