"""Nothing in planning grows with the corpus: 10^10 examples, simulated by sparse files, start and resume at once."""

import os
import time
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from mlpt.data.batching.batch import SOURCE, BatchReader, Needs
from mlpt.data.batching.plan import share_out
from mlpt.data.batching.streams import MONO, PAIRS
from mlpt.data.store import Column, Manifest, Shard, Store
from tests.data.batching.planners import MASKED, toy_planner
from tests.toy import toy_vocabulary

LANGUAGES = ["".join(letters) for letters in product("q", "abcd", "abcdefghijklmnopqrstuvwxy")]
SHARDS, ROWS, LENGTH = 200, 50_000_000, 30
BATCH_TOKENS, RANKS = 1_048_576, 8


class StretchedStore(Store):
    """Reads the real index, whose holes say that each cell is empty, and lengthens each to LENGTH tokens."""

    def lengths(self, shards, cells):
        return super().lengths(shards, cells) + LENGTH

    def cell(self, shard, cell):
        return np.append(super().cell(shard, cell), self._map(shard)[0][cell * LENGTH : (cell + 1) * LENGTH])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, shards = tmp_path_factory.mktemp("huge"), []
    (folder / "shards").mkdir()
    for number in range(SHARDS):
        languages = [LANGUAGES[number % 100], *([LANGUAGES[(number + 1) % 100]] if number >= 100 else [])]
        columns = [Column(language=language, sentences=ROWS, tokens=ROWS * LENGTH) for language in languages]
        shards.append(Shard(name=str(number), split="train", rows=ROWS, columns=columns, longest=LENGTH, checksum=""))
        cells = ROWS * len(columns)
        for suffix, size in {"tokens": 2 * cells * LENGTH, "offsets": 8 * (cells + 1)}.items():
            path = folder / "shards" / f"{number}.{suffix}"
            path.touch()
            os.truncate(path, size)
    toy_vocabulary().save(folder)
    Manifest(languages=LANGUAGES, shards=shards).write(folder)
    yield folder
    for path in (folder / "shards").iterdir():
        path.unlink()


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize(("step", "rows_read"), [(1, 0), (199_999, 3 * ROWS - 40)])
def test_a_batch_comes_within_10_seconds_and_1_gb(folder, step, rows_read):
    resident, began = resident_bytes(), time.process_time()
    tracemalloc.start()
    store = StretchedStore(folder)
    planner = toy_planner(store, "train.steps=200000", f"train.batch_tokens={BATCH_TOKENS}")
    needs = Needs.of(MASKED) | Needs.of(SOURCE, decoded=True)
    plan, _ = planner.plan(
        step, needs.kinds, {kind: zeros + rows_read for kind, zeros in planner.first_cursors().items()}
    )
    reader = BatchReader(store, store.vocabulary, torch.device("cpu"))
    batches = [reader.read(plan, dealt, needs) for dealt in share_out(plan, 0, RANKS, 16384)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert time.process_time() - began < 10
    assert peak + resident_bytes() - resident < 10**9
    assert sum(shard.rows for shard in store.shards) == 10**10
    assert len(np.unique(plan[MONO].languages)) == 100 and plan[PAIRS].rows.max() > 0.9 * ROWS
    assert sum(len(batch.forced[SOURCE].targets) for batch in batches) > 0.2 * BATCH_TOKENS / RANKS
