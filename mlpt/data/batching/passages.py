"""Long stretches of one document, as examples.

A stream's row is a block of as many tokens as a passage may have. It gives the passage around one token of that block,
so a long document is met more often than a short one, and an epoch reads no text more than about once.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mlpt.data.batching.sampling import odds_of
from mlpt.data.batching.shuffle import mix
from mlpt.data.batching.streams import Examples, Extent, Kind, Offer, Streams
from mlpt.data.store import Role, Split, Store
from mlpt.text.tokenizer import Tokenizer

_SAMPLED_PASSAGES = 64  # of each shard, for their mean length


def passages(length: int) -> Kind:
    """With at most `length` tokens, marks included."""
    missing = "the data has no documents, only single lines. Give a file for each, or blank lines between them"
    streams = partial(Passages, length=length)
    return Kind(7, "passages", "as passages", missing, _documents, lambda s: odds_of(s.long_share), "window", streams)


def _documents(store: Store, split: Split) -> Iterator[Offer]:
    """Not replayed text, of which single rows may have to stay out of training."""
    for index, shard in store.split(split).items():
        if store.roles[index] is Role.OWN and shard.documents:
            yield index, (0,), shard.languages, 1


class Passages(Streams):
    """An example's cell is the place of its first token in the shard."""

    def __init__(self, store: Store, split: Split, kind: Kind, vocabulary: Tokenizer, length: int) -> None:
        self._most_pieces = length - vocabulary.source_frame.count
        self.longest = 0  # of the sample, so a length that training really meets
        super().__init__(store, split, kind, vocabulary)

    def _extent(self, shard: int, columns: tuple[int, ...]) -> Extent:
        tokens = self._store.shards[shard].columns[0].tokens
        _, lengths = self._around(shard, (2 * np.arange(_SAMPLED_PASSAGES) + 1) * tokens // (2 * _SAMPLED_PASSAGES))
        self.longest = max(self.longest, int(lengths.max()) + self._marks[0])
        blocks = -(-tokens // self._most_pieces)
        return Extent(blocks, [lengths.mean()], blocks)

    def examples(
        self, streams: np.ndarray, rows: np.ndarray, keys: np.ndarray, max_length: int, copy_share: float = 0.0
    ) -> tuple[Examples, np.ndarray]:
        shards, (starts, lengths) = self.shards[streams], np.empty((2, len(rows), 1), np.int64)
        places = rows * self._most_pieces + (mix(keys, self._kind.salt) % self._most_pieces).astype(np.int64)
        for shard in np.unique(shards).tolist():
            own, tokens = shards == shard, self._store.shards[shard].columns[0].tokens
            starts[own, 0], lengths[own, 0] = self._around(shard, places[own] % tokens)
        costs, no_numbers = lengths[:, 0] + self._marks[0], np.zeros(len(rows), np.int64)
        examples = Examples(shards, rows, starts, lengths, self.languages[streams], keys, costs, no_numbers)
        return examples, np.ones(len(rows), bool)

    def _around(self, shard: int, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and the length of each place's passage. A document's last passage overlaps the one before."""
        offsets = self._store.offsets(shard)
        starts, ends = offsets[np.stack(self._store.document_bounds(shard, offsets.searchsorted(places, "right") - 1))]
        lengths = np.minimum(ends - starts, self._most_pieces)
        return np.minimum(places - (places - starts) % self._most_pieces, ends - lengths), lengths
