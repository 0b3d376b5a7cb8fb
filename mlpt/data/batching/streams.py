"""The corpus as endless streams of examples: one for each column of a shard, and one for each direction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from mlpt.data.batching.copying import drawn_numbers
from mlpt.data.batching.sampling import SamplingConfig, language_shares, within_limits
from mlpt.data.store import Role, Split, Store
from mlpt.text.tokenizer import Tokenizer

# A stream's shard, columns and languages, and how many streams share its text, which counts only once.
Offer = tuple[int, tuple[int, ...], list[str], int]


@dataclass(frozen=True, order=True)
class Kind:
    """A way to take examples from the store. Each kind in an update has its own share of the tokens."""

    salt: int  # of its random draws, so no two kinds should have the same
    name: str  # of its cursors in a checkpoint
    title: str  # in the table of passes
    if_missing: str  # why an objective that needs it is off
    offers: Callable[[Store, Split], Iterator[Offer]] = field(compare=False, repr=False)
    odds: Callable[[SamplingConfig], float] = field(compare=False, repr=False)  # text and pairs together have 1
    # A text that is too long for the model is skipped, read one window at a time, or split by its view.
    if_long: Literal["skip", "window", "split"] = "skip"
    # For examples that are not single rows.
    streams: "Callable[..., Streams] | None" = field(default=None, compare=False, repr=False)

    def open(self, store: Store, split: Split, vocabulary: Tokenizer) -> "Streams":
        return (self.streams or Streams)(store, split, self, vocabulary)


def _sentences(store: Store, split: Split) -> Iterator[Offer]:
    """Every stored sentence, also each side of a pair."""
    for index, shard in store.split(split).items():
        if store.roles[index] is not Role.TASK:
            yield from ((index, (column,), [code], 1) for column, code in enumerate(shard.languages))


def _pairs(store: Store, split: Split) -> Iterator[Offer]:
    for index, shard in store.split(split).items():
        if store.roles[index] is not Role.TASK:
            codes = shard.languages
            yield from ((index, (a, b), [codes[a], codes[b]], len(codes) - 1) for a, b in shard.directions)


MONO = Kind(0, "mono", "as text", "there is no text but the task's", _sentences, lambda s: s.mono_share, "window")
PAIRS = Kind(1, "pairs", "as pairs", "the data has no parallel text", _pairs, lambda s: 1 - s.mono_share)


@dataclass(frozen=True)
class Examples:
    """References to stored examples. `S` is their sides: one, or a source and a target."""

    shards: np.ndarray  # [N]
    rows: np.ndarray  # [N]
    cells: np.ndarray  # [N, S]
    lengths: np.ndarray  # [N, S], in pieces
    languages: np.ndarray  # [N, S], indexes into the vocabulary's languages
    keys: np.ndarray  # [N], from which each example's noise is derived
    tokens: np.ndarray  # [N], what each costs: its pieces, and the marks that the encoder and the decoder read
    numbers: np.ndarray  # [N], which is put into each side, if not 0. The lengths include it

    def __len__(self) -> int:
        return len(self.shards)

    def __getitem__(self, selection: np.ndarray | slice) -> "Examples":
        return Examples(*(getattr(self, each.name)[selection] for each in fields(self)))


class Extent(NamedTuple):
    """How much a stream holds."""

    rows: int
    pieces: list[float]  # of a mean example, by side
    filled: int  # the rows that have every side


class Streams:
    """The streams of one kind, as parallel arrays, since a 128-way corpus has 16,256 directions."""

    def __init__(self, store: Store, split: Split, kind: Kind, vocabulary: Tokenizer) -> None:
        self._store, self._kind, self._vocabulary = store, kind, vocabulary
        self._marks = vocabulary.source_frame.count, vocabulary.target_frame.count - 1  # by side
        index_of = cache(vocabulary.language_index)
        described = []
        for index, columns, languages, readers in kind.offers(store, split):
            shard = store.shards[index]
            if all(shard.columns[column].sentences for column in columns):
                rows, pieces, filled = self._extent(index, columns)
                pieces = [side * filled / rows for side in pieces]
                cost = sum(pieces) + sum(self._marks[: len(columns)]) * filled / rows
                codes, epoch_rows = [index_of(code) for code in languages], rows * shard.weight / readers
                described.append((index, rows, len(shard.columns), cost, epoch_rows, columns, codes, pieces))
        arrays = [np.array(values) for values in zip(*described, strict=True)] or [np.empty((0, 1), int)] * 8
        self.shards, self.rows, self._widths, self.tokens_per_row, self._epoch_rows = map(np.ravel, arrays[:5])
        self._columns, self.languages, row_pieces = arrays[5:]
        self._epoch_pieces = row_pieces * self._epoch_rows[:, None]
        self.replayed = np.array([store.roles[shard] is Role.REPLAY for shard in self.shards], bool)
        self.language_sizes = np.bincount(self.languages.ravel(), self._epoch_pieces.ravel(), len(vocabulary.languages))
        # A pass has each sentence as a target once, so the directions into one column share it.
        targets = self.shards * self._widths.max(initial=0) + self._columns[:, -1]
        _, target, directions = np.unique(targets, return_inverse=True, return_counts=True)
        self.pass_tokens = self.tokens_per_row * self.rows / directions[target]
        self.weights = np.array([store.shards[shard].weight for shard in self.shards])

    def _extent(self, shard: int, columns: tuple[int, ...]) -> Extent:
        stored = self._store.shards[shard]
        sides = [stored.columns[column] for column in columns]
        pieces = [side.tokens / side.sentences for side in sides]
        return Extent(stored.rows, pieces, min(side.sentences for side in sides))

    def __len__(self) -> int:
        return len(self.shards)

    def token_shares(self, config: SamplingConfig, progress: float, budget_tokens: float) -> np.ndarray:
        """Each stream's share of the tokens. Replayed data has a share of its own, however large it is."""
        shares = np.zeros(len(self))
        for members, share in ((~self.replayed, 1 - config.replay_share), (self.replayed, config.replay_share)):
            if members.any():
                shares[members] = share * self._shares_among(members, config, progress, share * budget_tokens)
        return shares / shares.sum()

    def shares_within(self, shares: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """What a stream cannot take goes to the others of its side, own or replayed, before the other side."""
        if (shares <= limits).all():
            return shares
        sides = [members for members in (~self.replayed, self.replayed) if shares[members].any()]
        wanted, room = (np.array([values[members].sum() for members in sides]) for values in (shares, limits))
        limited = np.zeros(len(self))
        for members, total in zip(sides, within_limits(wanted, room, 1), strict=True):
            limited[members] = within_limits(shares[members], limits[members], total)
        return limited / limited.sum()

    def _shares_among(self, members: np.ndarray, config: SamplingConfig, progress: float, budget: float) -> np.ndarray:
        """A direction is boosted as its rarer language is."""
        languages, costs = self.languages[members], (self.tokens_per_row * self._epoch_rows)[members]
        all_sizes = np.bincount(languages.ravel(), self._epoch_pieces[members].ravel())
        present = all_sizes > 0
        sizes, boosts = all_sizes[present], np.zeros(len(present))
        rarer = languages[np.arange(len(languages)), all_sizes[languages].argmin(1)]
        epoch_costs = np.bincount(rarer, costs, len(present))[present]
        boosts[present] = language_shares(sizes, config, progress, budget, epoch_costs) / sizes
        amounts = costs * boosts[rarer]
        return amounts / amounts.sum()

    def examples(
        self, streams: np.ndarray, rows: np.ndarray, keys: np.ndarray, max_length: int, copy_share: float = 0.0
    ) -> tuple[Examples, np.ndarray]:
        """With whether each is readable: it has all its sides, and fits the model."""
        shards, longest = self.shards[streams], self._vocabulary.most_pieces(max_length)
        cells = (rows * self._widths[streams])[:, None] + self._columns[streams]
        lengths = self._store.lengths(shards, cells)
        if self._kind.if_long == "window":
            lengths = np.minimum(lengths, longest)
        readable = (lengths > 0) & ((lengths <= longest) | (self._kind.if_long == "split"))
        numbers = np.zeros(len(keys), np.int64)
        if copy_share and self._kind == PAIRS:
            numbers, added = drawn_numbers(keys, copy_share, self._vocabulary)
            fits = lengths.max(1) + added <= longest
            numbers, lengths = numbers * fits, lengths + (added * fits)[:, None]
        tokens = lengths.sum(1) + sum(self._marks[: lengths.shape[1]])
        return Examples(shards, rows, cells, lengths, self.languages[streams], keys, tokens, numbers), readable.all(1)
