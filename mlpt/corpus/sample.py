"""The third stage: a vocabulary, learned from a bounded sample of the training text that is balanced by language."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from mlpt.corpus.cleaning import Fate
from mlpt.corpus.parts import Part, Staged
from mlpt.corpus.selection import Selection
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary_training import default_size, learn_vocabulary

_CHARACTERS_PER_PIECE = 500
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 2_000_000, 125_000_000
_BALANCE = 0.3  # a language's part of the sample grows with this power of its size
_PARTS_PER_LANGUAGE = 32
_LONGEST_SENTENCE = 2000


def learn(corpora: Sequence[Staged], selection: Selection, languages: Sequence[str], size: int | None) -> Vocabulary:
    training = [staged for staged in corpora if staged.corpus.is_training]
    characters: Counter[str] = Counter()
    for staged in training:
        characters.update(dict(zip(staged.contents.languages, staged.contents.characters, strict=True)))
    if size is None:
        size = default_size(characters.total(), len(languages))
    budget = min(max(size * _CHARACTERS_PER_PIECE, _FEWEST_CHARACTERS), _MOST_CHARACTERS)
    return learn_vocabulary(_sample(training, selection, quotas(+characters, budget)), languages, size)


def quotas(characters: dict[str, int], budget: float) -> dict[str, float]:
    """Share out the budget. What a small language cannot use goes to the larger ones."""
    shares = {}
    weight = sum(size**_BALANCE for size in characters.values())
    for language, size in sorted(characters.items(), key=lambda item: (item[1], item[0])):
        shares[language] = min(size, budget * size**_BALANCE / weight)
        budget, weight = budget - shares[language], weight - size**_BALANCE
    return shares


def _sample(corpora: Sequence[Staged], selection: Selection, wanted: dict[str, float]) -> list[str]:
    rates: dict[Part, dict[str, float]] = defaultdict(dict)
    for language, quota in wanted.items():
        sizes = _part_sizes(corpora, language)
        total = sum(sizes.values())
        if total > _PARTS_PER_LANGUAGE * max(sizes.values()):  # read a few parts, spread evenly over the text
            marks = (np.arange(_PARTS_PER_LANGUAGE) + 0.5) * total / _PARTS_PER_LANGUAGE
            parts = list(sizes)
            sizes = {parts[i]: sizes[parts[i]] for i in np.searchsorted(np.cumsum(list(sizes.values())), marks)}
        for part in sizes:
            rates[part][language] = quota / sum(sizes.values())
    sample = []
    for staged in corpora:
        languages = staged.contents.languages
        for part in filter(rates.__contains__, staged.parts):
            texts, (fates, held) = part.texts(), selection.verdicts(staged, part)
            draws = np.random.default_rng(part.index).random(len(held))
            for column, language in enumerate(languages):
                rows = np.flatnonzero((fates[:, column] == Fate.KEPT) & ~held & (draws < rates[part].get(language, 0)))
                sample += [texts[cell] for cell in rows * len(languages) + column]
    pieces = (text[at : at + _LONGEST_SENTENCE] for text in sample for at in range(0, len(text), _LONGEST_SENTENCE))
    return sorted(pieces)  # the order of files and columns must not change the vocabulary


def _part_sizes(corpora: Sequence[Staged], language: str) -> dict[Part, float]:
    """About how many characters of the language each part has."""
    return {
        part: size * rows / total_rows
        for staged in corpora
        for total_rows in [sum(staged.contents.part_rows)]
        for own, size in zip(staged.contents.languages, staged.contents.characters, strict=True)
        if own == language
        for part, rows in zip(staged.parts, staged.contents.part_rows, strict=True)
    }
