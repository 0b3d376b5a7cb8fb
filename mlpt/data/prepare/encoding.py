"""The stage in which each part becomes tokens."""

from dataclasses import dataclass
from itertools import compress, groupby, permutations
from operator import itemgetter
from pathlib import Path

import numpy as np

from mlpt.data.dropped import Fate
from mlpt.data.prepare.cleaning.accounts import account_of
from mlpt.data.prepare.cleaning.rules import drop
from mlpt.data.prepare.parts import Part, Staged
from mlpt.data.prepare.tokens import encode_by_words, encode_texts
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.tokenizer import Tokenizer

MAX_TOKENS = 510  # of a row. Training fits each text to its model's length and marks.


@dataclass(frozen=True)
class Cutting:
    """One stored copy of a corpus. A tokeniser with sides needs one for each column that is translated from."""

    staged: Staged
    source: int | None = None  # if given, the other columns are cut as targets
    pairs: tuple[tuple[int, int], ...] = ()
    is_first: bool = True

    @property
    def suffix(self) -> str:
        return "" if self.source is None else f"-from-{self.source}"


def cuttings_of(staged: Staged, vocabulary: Tokenizer, one_way: bool) -> list[Cutting]:
    pairs, width = direction_columns(staged), len(staged.languages)
    if not vocabulary.has_sides:
        return [Cutting(staged, None, pairs)]
    if width == 1:  # the decoder learns to write monolingual text
        return [Cutting(staged, width)]
    pairs = pairs or tuple(pair for pair in permutations(range(width), 2) if not (one_way and pair[0]))
    return [
        Cutting(staged, source, tuple(own), source == pairs[0][0]) for source, own in groupby(pairs, key=itemgetter(0))
    ]


def direction_columns(staged: Staged) -> tuple[tuple[int, int], ...]:
    """The source and target columns that the corpus's `directions` name."""
    languages = staged.languages
    pairs = []
    for direction in staged.corpus.treatment.directions:
        sides = [
            [
                column
                for column, language in enumerate(languages)
                if code == "*" or canonical(code, languages) == language
            ]
            for code in (direction.replace(" ", "").split(">") if direction.count(">") == 1 else ("*",))
        ]
        found = [(source, target) for source in sides[0] for target in sides[-1] if source != target]
        if len(sides) != 2 or not found:
            raise UserError(
                f"{staged.corpus} has no direction '{direction}'. Write SOURCE>TARGET with {', '.join(languages)} or *."
            )
        pairs += found
    return tuple(sorted(set(pairs)))


def encode_part(
    cutting: Cutting, part: Part, fates: np.ndarray, held: np.ndarray, vocabulary: Tokenizer, draft: Path
) -> None:
    """Write the account of its cleaning, and for both splits the tokens and the cells' lengths.

    Monolingual text also gets `breaks`: whether a document ends before each row, and after the last.
    """
    staged, is_mono = cutting.staged, fates.shape[1] == 1
    tokens, lengths = _encode(cutting, part, fates == Fate.KEPT, vocabulary)
    if not is_mono and Fate.TOO_LONG in staged.corpus.rules:
        drop(fates, lengths > MAX_TOKENS, Fate.TOO_LONG)
    arrays = account_of(staged, part, fates)
    for split, rows in (("train", ~held), ("valid", held)):
        cells = (fates == Fate.KEPT) & rows[:, None]
        own_tokens, own_lengths = tokens[np.repeat(cells.ravel(), lengths.ravel())], (lengths * cells)[cells.any(1)]
        if is_mono:
            # A document goes on past a dropped line, but not past text of the other split.
            breaks = ((staged.positions(part)[1] == 0) | ((fates[:, 0] == Fate.KEPT) & ~rows)).cumsum()
            gaps = np.diff(breaks[cells.ravel()], prepend=0, append=breaks[-1]) > 0
            joins = staged.corpus.treatment.join_lines
            own_lengths, starts = _fitted(own_tokens, own_lengths.ravel(), gaps[:-1], joins, vocabulary)
            arrays[f"{split}_breaks"] = np.append(starts, gaps[-1])
        arrays |= {f"{split}_tokens": own_tokens, f"{split}_lengths": own_lengths.ravel()}
    with draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _encode(cutting: Cutting, part: Part, kept: np.ndarray, vocabulary: Tokenizer) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of the kept cells end to end, and the length of every cell."""
    staged, lengths = cutting.staged, np.zeros(kept.shape, np.int64)
    if vocabulary.cuts_each_word_alone:
        lines = part.path("txt").read_bytes()
        tokens, lengths[kept] = encode_by_words(vocabulary, lines, part.checked("origins")[kept])
        return tokens, lengths
    texts = staged.texts(part)
    if staged.as_written and staged.has_documents:  # ModernBERT adds no space by itself
        texts = [" " * bool(at) + text for text, at in zip(texts, staged.positions(part)[1].tolist(), strict=True)]
    are_targets = [] if cutting.source is None else (kept.nonzero()[1] != cutting.source).tolist()
    tokens, lengths[kept] = encode_texts(vocabulary, list(compress(texts, kept.ravel().tolist())), are_targets)
    return tokens, lengths


def _fitted(
    tokens: np.ndarray, lengths: np.ndarray, starts: np.ndarray, join_lines: bool, vocabulary: Tokenizer
) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the rows that hold these lines, and which start a document. A long line takes several."""
    line_ends = lengths.cumsum()
    ends = [line_ends[_last_of_joined(lengths, starts)] if join_lines else line_ends]
    for line in np.flatnonzero(lengths > MAX_TOKENS):
        start = line_ends[line] - lengths[line]
        parts = vocabulary.split(tokens[start : line_ends[line]].tolist(), MAX_TOKENS)
        ends.append(start + np.cumsum([len(ids) for ids in parts]))
    bounds = np.sort(np.concatenate([[0], *ends]), kind="stable")
    bounds = bounds[np.diff(bounds, prepend=-1) > 0]
    are_starts = np.zeros(len(bounds), bool)
    are_starts[bounds.searchsorted((line_ends - lengths)[starts])] = True
    return np.diff(bounds), are_starts[:-1]


def _last_of_joined(lengths: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which lines end a row, if those of a document are joined while they fit."""
    are_last, size = np.append(starts, True)[1:], 0
    for line, length in enumerate(lengths.tolist()):
        if line and size + length > MAX_TOKENS:
            are_last[line - 1] = True
        size = length + (0 if are_last[line - 1] else size)
    return are_last
