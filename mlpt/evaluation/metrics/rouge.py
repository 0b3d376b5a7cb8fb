"""ROUGE (Lin, 2004) in any script. Google's `rouge-score` keeps only a-z and 0-9, and so gives most scripts 0."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from mlpt.text.words import words

NAMES = "rouge_1", "rouge_2", "rouge_l"


def rouge(hypothesis: str, reference: str) -> tuple[float, ...]:
    """The F-measures of NAMES for one sentence, from 0 to 100, without case, punctuation or stemming."""
    if hypothesis == reference:  # also where there is no word, or no pair of words
        return (100.0,) * len(NAMES)
    ours, theirs = words(hypothesis.casefold()), words(reference.casefold())
    measures = []
    for order in (1, 2):
        first, second = _ngrams(ours, order), _ngrams(theirs, order)
        measures.append(200 * (first & second).total() / max(1, first.total() + second.total()))
    return *measures, 200 * common_subsequence_length(ours, theirs) / max(1, len(ours) + len(theirs))


def common_subsequence_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Keeps a row of the usual table as the bits of one integer, so whole documents are quick too."""
    places: dict[str, int] = defaultdict(int)
    for place, word in enumerate(first):
        places[word] |= 1 << place
    row = full = (1 << len(first)) - 1  # a cleared bit is a step up in the row
    for word in second:
        matches = row & places[word]
        row = ((row + matches) | (row - matches)) & full
    return len(first) - row.bit_count()


def _ngrams(tokens: list[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[start:] for start in range(order)), strict=False))
