"""Reuse, refusal, interruption and several processes at once."""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from mlpt.corpus import parts, pipeline
from mlpt.corpus.inputs import Inputs
from mlpt.corpus.prepare import prepare
from mlpt.corpus.tasks import Task, complete
from mlpt.errors import UserError
from tests.corpus.helpers import pairs, prepared, vocabulary, write, write_pairs

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_CHARACTERS", 5000)
    return Inputs(parallel=[write_pairs(tmp_path / "raw", pairs(400))])


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """A file that gets a line for each part that any process encodes."""
    log, encode_part = tmp_path / "raw" / "encoded.log", pipeline.encode_part

    def logged(staged, part, *others):
        if os.environ.get("DIE_AT_PART") == str(part.index):
            os.kill(os.getpid(), signal.SIGKILL)
        encode_part(staged, part, *others)
        with log.open("a") as file:
            file.write(f"{part.index}\n")

    monkeypatch.setattr(pipeline, "encode_part", logged)
    return lambda: sorted(map(int, log.read_text().split()))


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


def test_a_killed_run_continues_where_it_stopped(tmp_path, inputs, encoded):
    pieces = vocabulary()  # before the fork: a SentencePiece model records how many cores learned it

    def die_midway():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.environ["DIE_AT_PART"] = "5"
        prepare(inputs, tmp_path / "data", vocabulary=pieces)

    process = FORK.Process(target=die_midway)
    process.start()
    process.join()
    assert encoded() == list(range(5)) and not (tmp_path / "data").exists()
    store = prepare(inputs, tmp_path / "data", vocabulary=pieces)
    assert encoded() == list(range(len(encoded()))) and len(encoded()) > 6
    assert store.fingerprint == prepared(tmp_path, parallel=inputs.parallel).fingerprint


@pytest.mark.parametrize("hosts", ["aaaa", "abcd"])
def test_processes_that_start_together_do_each_task_once(tmp_path, inputs, encoded, hosts, monkeypatch):
    start = FORK.Barrier(len(hosts))

    def rank(host):
        monkeypatch.setattr("socket.gethostname", lambda: host)
        start.wait()
        assert prepare(inputs, tmp_path / "data").shards[0].rows > 350

    processes = [FORK.Process(target=rank, args=(host,)) for host in hosts]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(hosts)
    assert encoded() == list(range(len(encoded())))
    assert sorted(tmp_path.iterdir()) == [tmp_path / "data", tmp_path / "raw"]


def test_tasks_run_side_by_side_and_a_mistake_reaches_the_caller(tmp_path):
    together = FORK.Barrier(3)

    def meet(draft):
        together.wait(timeout=20)
        draft.write_text(str(os.getpid()))

    complete([Task(tmp_path / name, meet) for name in "abc"], processes=3)
    assert len({(tmp_path / name).read_text() for name in "abc"}) == 3

    def refuse(draft):
        raise UserError(f"in {os.getpid()}")

    with pytest.raises(UserError, match=f"in (?!{os.getpid()}$)"):
        complete([Task(tmp_path / name, refuse) for name in "de"], processes=2)
