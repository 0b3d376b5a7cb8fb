"""Which pieces translate each other in a run's own pairs."""

from typing import NamedTuple

import numpy as np

from mlpt.data.lexicons.sample import sampled_columns
from mlpt.data.parallel.lexicon import Lexicon
from mlpt.data.parallel.stems import STEM_COUNT, Stems, batches
from mlpt.data.store import Role, Store

_MOST_TOKENS, _TOKENS_AT_ONCE = 500_000, 250_000  # of the sources: a few seconds, and half a gigabyte


class Links(NamedTuple):
    """How often two pieces translate each other. Each two are here in both orders, sorted by the first."""

    pieces: np.ndarray
    translations: np.ndarray
    counts: np.ndarray


def piece_links(store: Store, is_thorough: bool = False) -> Links:
    """A quick count shares one sample among all corpora, and links a table's languages only with its first."""
    own = {index: shard for index, shard in store.split("train").items() if store.roles[index] is Role.OWN}
    ways = (
        (index, way)
        for index, shard in own.items()
        for way in shard.directions
        if is_thorough or shard.pairs or 0 in way
    )
    tokens = {(index, *sorted(way)): own[index].columns[min(way)].tokens for index, way in ways}
    total = sum(tokens.values())
    size, keys, counts = store.vocabulary.piece_count, [np.empty(0, np.intp)], [np.empty(0)]
    for (index, *columns), own_tokens in tokens.items():
        share = _MOST_TOKENS / max(1, own_tokens if is_thorough else total)
        sources, targets = (Stems(*side, np.diff(side[1])) for side in sampled_columns(store, index, columns, share))
        for start, stop in batches(sources.lengths, _TOKENS_AT_ONCE) if len(sources) else ():
            left, right, found = _links_between(sources.cut(start, stop), targets.cut(start, stop))
            keys += left * size + right, right * size + left
            counts += found, found
    distinct, entries = np.unique(np.concatenate(keys), return_inverse=True)
    return Links(distinct // size, distinct % size, np.bincount(entries, np.concatenate(counts)))


def _links_between(*sides: Stems) -> Links:
    """A vocabulary may have more ids than a lexicon has room for, so the pieces are numbered anew."""
    used = np.union1d(*(side.ids for side in sides))
    lexicon = Lexicon.learn(*(Stems(np.searchsorted(used, side.ids), side.starts, side.sizes) for side in sides))
    return Links(used[lexicon.keys // STEM_COUNT], used[lexicon.keys % STEM_COUNT], lexicon.counts)
