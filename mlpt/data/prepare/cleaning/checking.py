"""The second stage: each part is mended and judged by itself, and its sentences are hashed."""

__lazy_modules__ = ["mlpt.text.sentences"]

from itertools import count, cycle
from pathlib import Path

import numpy as np

from mlpt.data.dropped import MENDS, Fate
from mlpt.data.prepare.cleaning.mending import mended
from mlpt.data.prepare.cleaning.review import Review
from mlpt.data.prepare.cleaning.rules import copies, drop, empty_fates, extreme_lengths, sizes_of
from mlpt.data.prepare.parts import Part, Staged, arranged, columns_of
from mlpt.data.reserved import in_languages, key_hashes
from mlpt.text.sentences import split_sentences


def check_part(staged: Staged, part: Part, draft: Path) -> None:
    """Write its review, and arrays of [rows, columns] that describe the cells as they stand after mending.

    `origins` has each one's index as it was read, and `mends` how it was moved. A hash is 0 for an empty cell.
    `aliases` are further hashes by which the rows in `alias_rows` may stand in held-out text.
    """
    languages, rules, cells = staged.languages, staged.corpus.rules, part.cells()
    width = len(languages)
    origins, findings = mended(staged, cells)
    cells = arranged(cells, origins)
    columns = columns_of(cells, width)
    sizes = np.stack([sizes_of(*column) for column in zip(columns, languages, strict=True)], axis=1)
    hashes = key_hashes(cells).reshape(-1, width)
    lack = Fate.UNPAIRED if staged.corpus.paired else Fate.EMPTY
    fates = empty_fates(sizes, lack, lack in rules)
    if width > 1 and Fate.COPY in rules:
        drop(fates, copies(columns[0], sizes, hashes), Fate.COPY)
    for reason in (Fate.WRONG_LANGUAGE, Fate.WRONG_PAIR):
        drop(fates, findings == reason, reason)
    if width > 1 and Fate.LENGTH_RATIO in rules:
        drop(fates, extreme_lengths(sizes), Fate.LENGTH_RATIO)
    review = Review.of(staged, columns, sizes * (fates != Fate.WRONG_PAIR), part.as_read("numbers"))
    aliases, alias_rows = _aliases(staged, cells, origins)
    with draft.open("wb") as file:
        np.savez(
            file,
            origins=origins,
            mends=findings * np.isin(findings, MENDS),
            fates=fates,
            sizes=sizes.astype(np.int32),
            hashes=np.where(sizes > 0, in_languages(hashes, languages), 0),
            aliases=aliases,
            alias_rows=alias_rows,
            review=review.model_dump_json(),
        )


def _aliases(staged: Staged, cells: list[str], origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A test set may be swapped as this text was, or may hold a sentence that pairing joined to another."""
    languages, width = staged.languages, len(staged.languages)
    old_columns = origins.ravel() % width
    swapped = np.flatnonzero(origins % width != np.arange(width)).tolist()
    found = [(cells[at], languages[old_columns[at]], at) for at in swapped]
    if staged.corpus.paired:
        found += zip(cells, cycle(languages), count())
        found = [(sentence, code, at) for text, code, at in found for sentence in split_sentences(text, code)]
    texts, codes, places = zip(*found, strict=True) if found else ((), (), ())
    return in_languages(key_hashes(texts), codes), np.array(places, np.int64) // width
