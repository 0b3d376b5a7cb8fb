import ctypes
import mmap
import os
import resource
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data import store as store_module
from mlpt.data.store import Manifest, Role, ShardWriter, Store
from mlpt.support.errors import UserError
from tests.data.helpers import prepared, vocabulary, write

FIRST_FORMAT = Path(__file__).parents[1] / "formats/v1/data"


def write_store(folder, tokens, lengths):
    writer = ShardWriter(folder, "only", ["en"], vocabulary())
    writer.append_flat(np.asarray(tokens), np.asarray(lengths))
    vocabulary().save(folder)
    Manifest(languages=["en"], shards=[writer.finish("train")]).write(folder)
    return Store(folder)


def cached_pages(path):
    with path.open("rb") as file:
        mapped = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    flags = np.zeros(-(-len(mapped) // mmap.PAGESIZE), np.uint8)
    assert not ctypes.CDLL(None).mincore(mapped.ctypes, ctypes.c_size_t(len(mapped)), flags.ctypes)
    return int((flags & 1).sum())


def test_more_shards_than_file_descriptors_can_be_read(tmp_path):
    shards = []
    for index in range(300):
        writer = ShardWriter(tmp_path, str(index), ["en"], vocabulary())
        writer.append([[[index]]])
        shards.append(writer.finish("train"))
    vocabulary().save(tmp_path)
    Manifest(languages=["en"], shards=shards).write(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        store = Store(tmp_path)
        cells = [store.cell(index, 0) for index in range(300)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [cell.tolist() for cell in cells] == [[index] for index in range(300)]


def test_a_cut_shard_is_refused(tmp_path):
    store = prepared(tmp_path, mono=[write(tmp_path / "a.en", ["the red dog"])])
    (tokens,) = store.folder.glob("shards/*.tokens")
    tokens.write_bytes(tokens.read_bytes()[:-2])
    with pytest.raises(UserError, match="prepare the data again"):
        Store(store.folder)


@pytest.mark.parametrize("name", ["shards/00001-train.tokens", "shards/00000-valid.offsets", "reserved.u64"])
def test_a_second_half_of_zeros_is_found_on_opening_small_data_and_by_verify_in_large(tmp_path, name, monkeypatch):
    path = shutil.copytree(FIRST_FORMAT, tmp_path / "data") / name
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(UserError, match=f"{path.name}.* is damaged"):
        Store(tmp_path / "data")
    monkeypatch.setattr(store_module, "_VERIFIED_AT_OPENING_BYTES", 0)
    large = Store(FIRST_FORMAT) + Store(tmp_path / "data") if "shards" in name else Store(tmp_path / "data")
    with pytest.raises(UserError, match=f"{path.name}.* is damaged"):
        large.verify()


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.sampled_from(["tokens", "offsets"]), st.data())
def test_any_flipped_bit_of_a_shard_is_found(lengths, suffix, data):
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(store_module, "_BLOCK_BYTES", 24)
        store = write_store(Path(folder), range(sum(lengths)), lengths)
        path = store.folder / f"shards/only.{suffix}"
        content = bytearray(path.read_bytes())
        content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
        path.write_bytes(content)
        with pytest.raises(UserError, match="is damaged"):
            store.verify()


def test_random_reads_of_a_cold_shard_load_only_their_own_pages(tmp_path):
    rows, reads = 500_000, 20
    store = write_store(tmp_path, np.full(4 * rows, 300), np.full(rows, 4))
    paths = sorted(tmp_path.glob("shards/*"))
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if any(map(cached_pages, paths)):
        pytest.skip("this file system keeps its files in memory")
    cells = np.random.default_rng(0).choice(rows, reads)
    assert store.lengths(np.zeros(reads, int), cells).tolist() == [4] * reads
    assert [store.cell(0, cell).tolist() for cell in cells] == [[300] * 4] * reads
    assert [0 < cached_pages(path) <= 2 * reads for path in paths] == [True, True]  # a read may span two pages


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6), st.integers(0, 24))
def test_each_row_knows_its_document(sizes, cut):
    ends = np.cumsum(sizes)
    starts = np.isin(np.arange(ends[-1]), ends - sizes)
    with TemporaryDirectory() as name:
        folder = Path(name)
        writer = ShardWriter(folder, "only", ["en"], vocabulary())
        for own in np.split(starts, [cut]):
            writer.append([[[300, 301]]] * len(own), own)
        vocabulary().save(folder)
        Manifest(languages=["en"], shards=[writer.finish("train")]).write(folder)
        firsts, afters = Store(folder).document_bounds(0, np.arange(ends[-1]))
        assert (firsts == np.repeat(ends - sizes, sizes)).all() and (afters == np.repeat(ends, sizes)).all()
        if max(sizes) > 1:
            (folder / "shards/only.documents").write_bytes(bytes(8 * len(sizes) + 8))
            with pytest.raises(UserError, match=r"only\.documents is damaged"):
                Store(folder)


def test_a_stored_sample_of_the_second_format_keeps_its_documents_and_its_dropped_lines():
    store = Store(FIRST_FORMAT.parents[1] / "data-v2")
    assert [bounds.tolist() for bounds in store.document_bounds(0, np.arange(4))] == [[0, 0, 2, 2], [2, 2, 4, 4]]
    assert [*map(str, store.dropped())] == [
        "text.en:4\tduplicate\ten\tTHE DOG RUNS",
        "text.en:8\toverlap\ten\tA cat sleeps.",
    ]


@pytest.mark.parametrize("folder", [FIRST_FORMAT, FIRST_FORMAT.parents[1] / "data-v2"])
def test_each_format_keeps_its_validation_text_out_of_replayed_data(folder):
    own, replayed = Store(folder), Store(folder, Role.REPLAY)
    replayed.shards = tuple(shard.model_copy(update={"split": "train"}) for shard in own.shards)
    for split, is_read in (("train", True), ("valid", False)):
        shard = len(own.shards) + next(iter(own.split(split)))
        assert (own + replayed).lengths(np.array([shard]), np.array([0])).all() == is_read
