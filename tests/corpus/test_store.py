import resource

import pytest

from mlpt.corpus.store import Manifest, ShardWriter, Store
from mlpt.errors import UserError
from tests.corpus.helpers import prepared, vocabulary, write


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
