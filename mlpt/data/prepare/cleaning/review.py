"""What the user should know about a corpus that cleaning does not mend."""

__lazy_modules__ = ["mlpt.data.parallel.strays"]

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

import numpy as np

from mlpt.data.parallel.strays import column_order
from mlpt.data.prepare.cleaning.length_drift import merge, suspect_stretches
from mlpt.data.prepare.cleaning.markup import count_marked_up
from mlpt.data.prepare.cleaning.mending import judge_notes
from mlpt.data.prepare.parts import Staged
from mlpt.data.readers.table import GROUP_STRIDE
from mlpt.support.storage import Record
from mlpt.text.languages import script_of
from mlpt.text.scripts import share_in_other_scripts

_SCRIPT_SAMPLE = 200  # sentences of each part
_NOTABLE_OTHER_SCRIPT = 0.1
_LISTED_STRETCHES = 12


class Review(Record):
    """Of one part."""

    is_swapped: bool
    marked_up: int
    other_script: dict[str, int]
    stretches: dict[str, list[tuple[int, int]]]  # the first and last numbers of rows that seem misaligned

    @classmethod
    def of(cls, staged: Staged, columns: Sequence[list[str]], sizes: np.ndarray, numbers: np.ndarray) -> Self:
        corpus, named = staged.corpus, dict(zip(staged.languages, columns, strict=True))
        may_be_swapped = not corpus.is_training and len(columns) > 1  # the judge sees only training text
        order = list(column_order(columns, staged.languages)) if may_be_swapped else []
        return cls(
            is_swapped=order != sorted(order),
            marked_up=0 if corpus.treatment.strip_html else sum(map(count_marked_up, columns)),
            other_script={
                code: round(len(texts) * share_in_other_scripts(texts[:: 1 + len(texts) // _SCRIPT_SAMPLE], code))
                for code, texts in named.items()
            },
            stretches={
                code: suspect_stretches(sizes[:, [0, at]], numbers) for at, code in enumerate(staged.languages[1:], 1)
            },
        )


def review_notes(staged: Staged) -> list[str]:
    reviews = [Review.model_validate_json(str(part.checked("review"))) for part in staged.parts]
    notes = judge_notes(staged)
    if reviews[0].is_swapped:
        notes.append(f"{staged.corpus}: its languages seem to be swapped. It was used as it is, so check it.")
    for language in () if staged.corpus.paired else staged.languages[1:]:
        notes += _drift_notes(
            staged, language, merge([own for review in reviews for own in review.stretches[language]])
        )
    for language in staged.languages:
        if (share := sum(review.other_script[language] for review in reviews) / staged.rows) > _NOTABLE_OTHER_SCRIPT:
            notes.append(
                f"{staged.corpus}: {share:.0%} of the '{language}' text is not in its script, {script_of(language)}. "
                "Check the language, or keep scripts apart with a tag such as sr-Latn=FILE."
            )
    if marked_up := sum(review.marked_up for review in reviews):
        notes.append(f"{staged.corpus}: HTML markup in {marked_up:,} of its sentences. --strip-html removes it.")
    return notes


def _drift_notes(staged: Staged, language: str, stretches: list[tuple[int, int]]) -> Iterator[str]:
    for group, own in groupby(stretches, lambda stretch: stretch[0] // GROUP_STRIDE):
        (file, counted), before = staged.place(group, 0), group * GROUP_STRIDE
        spans = [f"{first - before}-{last - before if last < before + GROUP_STRIDE else 'end'}" for first, last in own]
        more = f" and {len(spans) - _LISTED_STRETCHES} more" if len(spans) > _LISTED_STRETCHES else ""
        yield (
            f"{file}: {staged.languages[0]} and {language} may be misaligned at {counted}s "
            f"{', '.join(spans[:_LISTED_STRETCHES])}{more}, where their lengths stop correlating."
        )
