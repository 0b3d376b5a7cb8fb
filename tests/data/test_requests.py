"""Reuse, refusal, interruption and several processes at once."""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from mlpt.data.inputs import Inputs
from mlpt.data.prepare import job, pipeline, reading
from mlpt.data.prepare.folder import prepare
from mlpt.data.store import Store
from mlpt.support.errors import UserError
from tests.data.helpers import pairs, prepared, sentences, vocabulary, write, write_pairs

SPAWN = multiprocessing.get_context("spawn")
_PART_CHARACTERS = 5000


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PART_CHARACTERS", _PART_CHARACTERS)
    return Inputs(parallel=[write_pairs(tmp_path / "raw", pairs(400))])


def test_the_same_request_is_reused_even_if_files_were_touched_or_moved(tmp_path, inputs):
    prepare(inputs, tmp_path / "data")
    written = (tmp_path / "data" / "manifest.json").stat().st_mtime_ns
    os.utime(inputs.parallel[0][0], (0, 0))
    prepare(inputs, tmp_path / "data")
    prepare(Inputs(parallel=[write_pairs(tmp_path / "moved", pairs(400))]), tmp_path / "data")
    assert (tmp_path / "data" / "manifest.json").stat().st_mtime_ns == written


def test_another_request_is_refused_with_the_difference(tmp_path, inputs):
    out = tmp_path / "data"
    prepare(inputs, out, vocab_size=300)
    with pytest.raises(UserError, match="--vocab-size was 300 and is now 310"):
        prepare(inputs, out, vocab_size=310)
    with pytest.raises(UserError, match="--one-way was False and is now True"):
        prepare(inputs.model_copy(update={"one_way": True}), out, vocab_size=300)
    german = Path(inputs.parallel[0][1])
    german.write_bytes(german.read_bytes().replace(b"Hund", b"Wolf"))
    with pytest.raises(UserError, match=r"train\.de has changed"):
        prepare(inputs, out, vocab_size=300)


def test_a_folder_with_other_files_is_left_alone(tmp_path, inputs):
    with pytest.raises(UserError, match="is not prepared data"):
        prepare(inputs, tmp_path / "raw")
    assert sorted(os.listdir(tmp_path / "raw")) == ["train.de", "train.en"]  # noqa: PTH208


def test_a_mistake_leaves_nothing_behind(tmp_path, inputs):
    write(tmp_path / "raw" / "train.de", ["Zu kurz"])
    with pytest.raises(UserError, match="same number of lines"):
        prepare(inputs, tmp_path / "data")
    assert list(tmp_path.iterdir()) == [tmp_path / "raw"]


def on_one_node(host, inputs, out, log, pieces=None, start=None, die_at_part=None):
    """Prepares, with a line in `log` for each part that it encodes."""
    encode_part = pipeline.encode_part

    def logged(staged, part, *others):
        if part.index == die_at_part:
            os.kill(os.getpid(), signal.SIGKILL)
        encode_part(staged, part, *others)
        with log.open("a") as file:
            file.write(f"{part.index}\n")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "PART_CHARACTERS", _PART_CHARACTERS)
        patch.setattr(pipeline, "encode_part", logged)
        patch.setattr("socket.gethostname", lambda: host)
        if start:
            start.wait()
        store = prepare(inputs, out, vocabulary=pieces)
    assert store.shards[0].rows > 350
    return store


def numbers_in(log):
    return sorted(map(int, log.read_text().split()))


def test_a_killed_run_continues_where_it_stopped(tmp_path, inputs):
    log = tmp_path / "encoded.log"
    arguments = "a", inputs, tmp_path / "data", log, vocabulary()
    process = SPAWN.Process(target=on_one_node, args=arguments, kwargs={"die_at_part": 5})
    process.start()
    process.join()
    assert numbers_in(log) == list(range(5)) and not (tmp_path / "data").exists()
    store = on_one_node(*arguments)
    others = [number for number in numbers_in(log) if number != 4]  # which may have been on its way to the disk
    assert others == [*range(4), *range(5, len(others) + 1)] and len(others) > 5
    assert store.fingerprint == prepared(tmp_path, parallel=inputs.parallel).fingerprint


@pytest.mark.parametrize("hosts", ["aaaa", "abcd"])
def test_processes_that_start_together_do_each_task_once(tmp_path, inputs, hosts):
    log, start = tmp_path / "raw" / "encoded.log", SPAWN.Barrier(len(hosts))
    arguments = inputs, tmp_path / "data", log, None, start
    processes = [SPAWN.Process(target=on_one_node, args=(host, *arguments)) for host in hosts]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(hosts)
    assert numbers_in(log) == list(range(len(numbers_in(log))))
    assert sorted(tmp_path.iterdir()) == [tmp_path / "data", tmp_path / "raw"]


def test_workers_store_what_one_process_does(tmp_path, inputs, monkeypatch):
    both = {"parallel": inputs.parallel, "mono": [write(tmp_path / "raw" / "text.en", sentences("en", 300, seed=1))]}
    alone = prepared(tmp_path, **both)
    monkeypatch.setattr(job, "LARGE_BYTES", 0)
    monkeypatch.setattr(pipeline, "encode_part", None)  # so this process cannot do the work
    shared = pipeline.Pipeline(
        job.Job(Inputs(**both).corpora(), False, False, None, vocabulary()), tmp_path / "work", 2
    )
    shared.run()
    assert Store(shared.result).fingerprint == alone.fingerprint
