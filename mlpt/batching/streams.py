"""The corpus as endless streams of examples: one for each column of a shard, and one for each direction."""

from dataclasses import dataclass, fields
from enum import StrEnum

import numpy as np

from mlpt.batching.sampling import language_shares
from mlpt.config import SamplingConfig
from mlpt.corpus.store import Split, Store
from mlpt.text.vocabulary import Vocabulary


class Kind(StrEnum):
    MONO = "mono"
    PAIRS = "pairs"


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

    def readable(self, max_length: int) -> np.ndarray:
        """Whether each example has all its sides, and fits the model."""
        return ((self.lengths > 0) & (self.lengths + 2 <= max_length)).all(1)


class Streams:
    """The streams of one kind, as parallel arrays, since a 128-way corpus has 16,256 directions."""

    def __init__(self, store: Store, split: Split, kind: Kind, vocabulary: Vocabulary) -> None:
        self._store = store
        described = []
        for index, shard in store.split(split).items():
            languages = [vocabulary.language_index(language) for language in shard.languages]
            singles = [(column,) for column in range(len(languages))]
            for columns in shard.directions if kind is Kind.PAIRS else singles:
                sides = [shard.columns[column] for column in columns]
                if filled := min(side.sentences for side in sides):
                    # A multi-way corpus holds each sentence once, however many directions read it.
                    readers = len(languages) - 1 if kind is Kind.PAIRS else 1
                    epoch_rows = shard.rows * shard.weight / readers
                    pieces = [side.tokens / side.sentences * filled / shard.rows for side in sides]
                    cost = sum(pieces) + (1 + len(sides)) * filled / shard.rows
                    codes = [languages[column] for column in columns]
                    described.append((index, shard.rows, len(languages), columns, codes, epoch_rows, cost, pieces))
        *arrays, row_pieces = [np.array(values) for values in zip(*described, strict=True)] or [
            np.empty((0, 1), int)
        ] * 8
        self.shards, self.rows, self._widths, self._columns, self.languages, self._epoch_rows, self.tokens_per_row = (
            arrays
        )
        epoch_pieces = row_pieces * self._epoch_rows.reshape(-1, 1)
        self.language_sizes = np.bincount(self.languages.ravel(), epoch_pieces.ravel(), len(vocabulary.languages))

    def __len__(self) -> int:
        return len(self.shards)

    def token_shares(self, config: SamplingConfig, progress: float, budget_tokens: float) -> np.ndarray:
        """Each stream's share of the tokens. A direction is boosted as its rarer language is."""
        present = self.language_sizes > 0
        sizes = self.language_sizes[present]
        rarer = self.languages[np.arange(len(self)), self.language_sizes[self.languages].argmin(1)]
        costs = self.tokens_per_row * self._epoch_rows
        epoch_costs = np.bincount(rarer, costs, len(present))[present]
        boosts = np.zeros(len(present))
        boosts[present] = language_shares(sizes, config, progress, budget_tokens, epoch_costs) / sizes
        amounts = costs * boosts[rarer]
        return amounts / amounts.sum()

    def examples(self, streams: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> Examples:
        shards = self.shards[streams]
        cells = (rows * self._widths[streams])[:, None] + self._columns[streams]
        return Examples(shards, rows, cells, self._store.lengths(shards, cells), self.languages[streams], keys)
