"""Makes the record of what a run's model is trained on: that of its parent and teacher, and the run's own text."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mlpt.data.store import Role, Store
from mlpt.model.stored import Model
from mlpt.model.trained_on import MOST_HASHES, Coverage, TrainedOn, distinct, sentence_hashes
from mlpt.training.curriculum import Curriculum
from mlpt.training.distributed.world import World

_SHARE_OF_ROOM = 2 / 3  # the rest is left for the runs that start from this one
_LONG_SENTENCE_TOKENS = 50
_BLOCK_ROWS = 4096


class _Column(NamedTuple):
    size: int  # in sentences. Long lines count as several, so that room bounds the time too.
    name: str
    language: str
    shard: int
    place: int


def record_of(curriculum: Curriculum, parent: Model | None, world: World, alive: Callable[[], None]) -> TrainedOn:
    """The smallest corpora come first, since a test set is most likely to have leaked into those."""
    record = parent.trained_on if parent else TrainedOn(Coverage())
    if curriculum.teacher:
        record = _with_teacher(record, curriculum.teacher.trained_on)
    store, room = curriculum.store, int(_SHARE_OF_ROOM * (MOST_HASHES - len(record)))
    known, found, complete, omitted = {*record.coverage.columns}, [np.empty(0, np.uint64)], [], []
    for column in sorted(_columns(curriculum)):
        if column.name in known:
            continue
        if column.size <= room:
            hashes = distinct(np.concatenate(world.gather(_share_of_hashes(store, column, world, alive))))
            room -= max(column.size, len(hashes))
            if room >= 0:
                found.append(hashes)
                if store.roles[column.shard] is not Role.REPLAY:  # there, the run's own test sentences are left out
                    complete.append(column.name)
                continue
        omitted.append(column.language)
    return record.extended(np.concatenate(found), Coverage(omitted_languages=tuple(omitted), columns=tuple(complete)))


def _with_teacher(record: TrainedOn, teacher: TrainedOn) -> TrainedOn:
    """What a teacher has learned by heart, it can pass on."""
    both = record.extended(teacher.hashes, teacher.coverage)
    return both if len(both) <= MOST_HASHES else record.extended(teacher.hashes[:0], TrainedOn().coverage)


def _columns(curriculum: Curriculum) -> Iterator[_Column]:
    """Those that an objective reads. A task's second column holds its labels."""
    store = curriculum.store
    for index in {*chain.from_iterable(curriculum.streams[kind].shards.tolist() for kind in curriculum.steps_by_kind)}:
        shard = store.shards[index]
        for place, column in enumerate(shard.columns[:1] if store.roles[index] is Role.TASK else shard.columns):
            size = max(column.sentences, column.tokens // _LONG_SENTENCE_TOKENS)
            yield _Column(size, f"{shard.checksum[:16]}:{place}", column.language, index, place)


def _share_of_hashes(store: Store, column: _Column, world: World, alive: Callable[[], None]) -> np.ndarray:
    shard, blocks = store.shards[column.shard], [np.empty(0, np.uint64)]
    first, end = (shard.rows * rank // world.size for rank in (world.rank, world.rank + 1))
    for start in range(first, end, _BLOCK_ROWS):
        cells = np.arange(start, min(start + _BLOCK_ROWS, end)) * len(shard.columns) + column.place
        filled = cells[store.lengths(np.full(len(cells), column.shard), cells) > 0].tolist()
        blocks.append(sentence_hashes(store.vocabulary.decode(store.cell(column.shard, at).tolist()) for at in filled))
        alive()
    return np.concatenate(blocks)
