"""The corpus as endless streams of examples: one for each column of a shard, and one for each direction."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cache

import numpy as np

from mlpt.config import SamplingConfig
from mlpt.data.batching.sampling import language_shares, within_limits
from mlpt.data.store import Role, Shard, Split, Store
from mlpt.text.vocabulary import Vocabulary


class Kind(StrEnum):
    MONO = "mono"  # every stored sentence, also each side of a pair
    PAIRS = "pairs"
    UNPAIRED = "unpaired"  # text as the target of a source that is still to be written
    LABELLED = "labelled"  # text, and its labels as a second side


@dataclass(frozen=True)
class Examples:
    """References to stored examples. `S` is their sides: one, or a source and a target."""

    shards: np.ndarray  # [N]
    rows: np.ndarray  # [N]
    cells: np.ndarray  # [N, S]
    lengths: np.ndarray  # [N, S], in pieces
    languages: np.ndarray  # [N, S], indexes into the vocabulary's languages
    keys: np.ndarray  # [N], from which each example's noise is derived

    def __len__(self) -> int:
        return len(self.shards)

    def __getitem__(self, selection: np.ndarray | slice) -> "Examples":
        return Examples(*(getattr(self, field.name)[selection] for field in fields(self)))

    @property
    def tokens(self) -> np.ndarray:
        """What each example costs: its pieces, with <s> and </s> on the first side and a tag on a target."""
        return self.lengths.sum(1) + 1 + self.lengths.shape[1]

    def fitted(self, kind: Kind, max_length: int) -> "Examples":
        """Text with no translation or label to match is read one window at a time, where it is too long."""
        if kind not in (Kind.MONO, Kind.UNPAIRED):
            return self
        return replace(self, lengths=np.minimum(self.lengths, max_length - 2))

    def readable(self, kind: Kind, max_length: int) -> np.ndarray:
        """Whether each example has all its sides, and fits the model. Labelled text always fits, in parts."""
        return ((self.lengths > 0) & ((self.lengths + 2 <= max_length) | (kind is Kind.LABELLED))).all(1)


class Streams:
    """The streams of one kind, as parallel arrays, since a 128-way corpus has 16,256 directions."""

    def __init__(self, store: Store, split: Split, kind: Kind, vocabulary: Vocabulary, zero_shot: bool = False) -> None:
        self._store = store
        index_of = cache(vocabulary.language_index)
        described = []
        for index, shard, columns, languages, readers in _offers(store, split, kind, zero_shot):
            sides = [shard.columns[column] for column in columns]
            if filled := min(side.sentences for side in sides):
                pieces = [side.tokens / side.sentences * filled / shard.rows for side in sides]
                cost = sum(pieces) + (1 + len(sides)) * filled / shard.rows
                codes, epoch_rows = [index_of(code) for code in languages], shard.rows * shard.weight / readers
                described.append((index, shard.rows, len(shard.columns), cost, epoch_rows, columns, codes, pieces))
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

    def examples(self, streams: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> Examples:
        shards = self.shards[streams]
        cells = (rows * self._widths[streams])[:, None] + self._columns[streams]
        return Examples(shards, rows, cells, self._store.lengths(shards, cells), self.languages[streams], keys)


def _offers(
    store: Store, split: Split, kind: Kind, zero_shot: bool
) -> Iterator[tuple[int, Shard, tuple[int, ...], list[str], int]]:
    """Each stream's shard, columns and languages, and how many streams share its text, which counts only once."""
    partners, strangers = _back_translators(store) if kind is Kind.UNPAIRED else ({}, {})
    for index, shard in store.split(split).items():
        role, codes = store.roles[index], shard.languages
        if kind is Kind.LABELLED and role is Role.TASK:
            yield index, shard, (0, 1), codes, 1
        elif kind is Kind.MONO and role is not Role.TASK:
            yield from ((index, shard, (column,), [code], 1) for column, code in enumerate(codes))
        elif kind is Kind.PAIRS and role is not Role.TASK:
            yield from ((index, shard, (a, b), [codes[a], codes[b]], len(codes) - 1) for a, b in shard.directions)
        elif kind is Kind.UNPAIRED and role is Role.OWN:
            for column, code in enumerate(codes):
                sources = partners.get(code, []) if len(codes) == 1 else []
                sources = sources + strangers.get(code, []) if zero_shot else sources
                yield from ((index, shard, (column, column), [source, code], len(sources)) for source in sources)


def _back_translators(store: Store) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """For each language, those that the run's own pairs translate it from and into, and those that they never do.

    Both hold only languages that the model learns to read and to write.
    """
    own = (shard for index, shard in store.split("train").items() if store.roles[index] is Role.OWN)
    directions = {(shard.columns[a].language, shard.columns[b].language) for shard in own for a, b in shard.directions}
    partners: dict[str, list[str]] = {}
    for source, target in sorted(directions):
        if (target, source) in directions:
            partners.setdefault(target, []).append(source)
    known = directions | {(code, code) for code in partners}
    return partners, {code: [other for other in sorted(partners) if (other, code) not in known] for code in partners}
