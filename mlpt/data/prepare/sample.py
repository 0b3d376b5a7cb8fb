"""The fourth stage: a vocabulary, made from a bounded sample of the training text that is balanced by language."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, compress
from pathlib import Path

import numpy as np

from mlpt.data.dropped import Fate
from mlpt.data.prepare.cleaning.selection import GOLDEN, Selection
from mlpt.data.prepare.job import Job
from mlpt.data.prepare.parts import Part, Staged
from mlpt.text.normalize import on_one_line
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.vocabulary.growth import grow_vocabulary
from mlpt.text.vocabulary.pieces import count_pieces
from mlpt.text.vocabulary.training import default_size, learn_vocabulary
from mlpt.text.vocabulary.trimming import trim_vocabulary

_CHARACTERS_PER_PIECE = 500
_FEWEST_CHARACTERS, _MOST_CHARACTERS = 2_000_000, 125_000_000
_BALANCE = 0.3  # a language's part of the sample grows with this power of its size
_PARTS_PER_LANGUAGE = 32
_LONGEST_SENTENCE = 2000


def make_vocabulary(
    job: Job,
    corpora: Sequence[Staged],
    selection: Selection,
    languages: Sequence[str],
    find_missing: Callable[[Tokenizer], set[str]],
) -> tuple[Tokenizer, list[str]]:
    """The vocabulary that the job asks for, with notes for the user. `find_missing` goes through all the text."""
    given = job.vocabulary
    training = [staged for staged in corpora if staged.corpus.is_training]
    if given and not job.extend and not job.trim:
        return _completed(given, job, find_missing)
    characters: Counter[str] = Counter()
    for staged in training:
        characters.update(staged.characters)
    usual = default_size(characters.total(), len(languages), job.most_pieces)
    size = usual if job.vocab_size is None else job.vocab_size
    if given and job.trim:
        size = len(given)
    budget = min(max(size * _CHARACTERS_PER_PIECE, _FEWEST_CHARACTERS), _MOST_CHARACTERS)
    texts = _sample(training, selection, quotas(+characters, budget))
    sentences = sorted(chain.from_iterable(texts.values()))
    if given:
        vocabulary = grow_vocabulary(given, texts) if job.extend else given
        if job.trim:
            vocabulary = trim_vocabulary(vocabulary, sentences)
        vocabulary, notes = _completed(vocabulary, job, find_missing)
        return vocabulary, _change_notes(given, vocabulary, texts) + notes
    vocabulary = learn_vocabulary(sentences, languages, size)
    is_short = job.vocab_size and len(vocabulary) < size
    return vocabulary, [f"The text fills a vocabulary of only {len(vocabulary):,}, not {size:,}."] if is_short else []


def write_missing(vocabulary: Tokenizer, selection: Selection, staged: Staged, part: Part, draft: Path) -> None:
    """The pieces that the part's text needs and the vocabulary lacks, one on each line."""
    kept = compress(staged.texts(part), (selection.verdicts(staged, part)[0] == Fate.KEPT).ravel().tolist())
    draft.write_bytes("\n".join(vocabulary.missing_pieces(list({*" ".join(kept).split(" ")}))).encode())


def _completed(
    vocabulary: Tokenizer, job: Job, find_missing: Callable[[Tokenizer], set[str]]
) -> tuple[Tokenizer, list[str]]:
    """With the rare characters that the sample missed, and that would be lost. If it may not grow, with a note."""
    missing = set() if vocabulary.is_lossless else find_missing(vocabulary)
    if job.extend or not missing:
        return vocabulary.with_pieces(sorted(missing)) if missing else vocabulary, []
    examples = on_one_line(" ".join(sorted(missing)[:10]))
    return vocabulary, [
        f"The vocabulary may not grow, and lacks {len(missing):,} of the text's pieces: {examples}. They are lost."
    ]


def _change_notes(old: Tokenizer, new: Tokenizer, texts: dict[str, list[str]]) -> list[str]:
    if new.piece_files() == old.piece_files():
        return []
    added = len(set(new.pieces) - set(old.pieces))
    notes = [f"The vocabulary keeps {new.piece_count - added:,} of its {old.piece_count:,} pieces and gains {added:,}."]
    for language, sentences in texts.items():
        words = max(1, sum(len(sentence.split()) for sentence in sentences))
        before, after = (count_pieces(vocabulary, sentences).sum() / words for vocabulary in (old, new))
        notes.append(f"{language}: {before:.2f} pieces per word before, {after:.2f} after.")
    return notes


def quotas(characters: dict[str, int], budget: float) -> dict[str, float]:
    """Share out the budget. What a small language cannot use goes to the larger ones."""
    shares = {}
    weight = sum(size**_BALANCE for size in characters.values())
    for language, size in sorted(characters.items(), key=lambda item: (item[1], item[0])):
        shares[language] = min(size, budget * size**_BALANCE / weight)
        budget, weight = budget - shares[language], weight - size**_BALANCE
    return shares


def _sample(corpora: Sequence[Staged], selection: Selection, wanted: dict[str, float]) -> dict[str, list[str]]:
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
    sample: dict[str, list[str]] = defaultdict(list)
    for staged in corpora:
        languages = staged.languages
        for part in filter(rates.__contains__, staged.parts):
            texts, (fates, held) = staged.texts(part), selection.verdicts(staged, part)
            draws = part.checked("hashes").sum(1) * GOLDEN / 2.0**64  # the same wherever the parts were cut
            for column, language in enumerate(languages):
                rows = np.flatnonzero((fates[:, column] == Fate.KEPT) & ~held & (draws < rates[part].get(language, 0)))
                for text in (texts[cell] for cell in rows * len(languages) + column):
                    sample[language] += (
                        text[at : at + _LONGEST_SENTENCE] for at in range(0, len(text), _LONGEST_SENTENCE)
                    )
    # The order of files and columns must not change the vocabulary.
    return {language: sorted(sample[language]) for language in sorted(sample)}


def _part_sizes(corpora: Sequence[Staged], language: str) -> dict[Part, float]:
    """About how many characters of the language each part has."""
    return {
        part: staged.characters[language] * part.rows / staged.rows
        for staged in corpora
        if language in staged.characters
        for part in staged.parts
    }
