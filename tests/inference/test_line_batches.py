import io
import os
import sys
import threading
from queue import Queue

from mlpt.inference.line_batches import feed_lines


def batches_of(path):
    batches = []
    feed_lines(path, lambda lines, first: batches.append((first, lines)))
    return batches


def test_a_file_comes_in_large_batches_of_bounded_size(tmp_path):
    lines = [str(number) for number in range(5000)] + ["long " * 60_000] * 4
    (tmp_path / "text").write_text("\n".join(lines))
    batches = batches_of(tmp_path / "text")
    assert [(first, len(batch)) for first, batch in batches] == [(1, 4096), (4097, 906), (5003, 2)]
    assert [line for _, batch in batches for line in batch] == lines


def test_redirected_input_is_read_like_a_file(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("a\r\n\r\nb".encode("utf-16"))))
    assert batches_of(None) == [(1, ["a", "", "b"])]


def test_a_pipe_is_answered_whenever_it_pauses(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    answers = Queue()
    reader = threading.Thread(target=feed_lines, args=(pipe, lambda *batch: answers.put(batch)), daemon=True)
    reader.start()
    with pipe.open("wb", buffering=0) as writer:
        for block, answer in [(b"\n", ([""], 1)), (b"one\ntwo\nthr", (["one", "two"], 2)), (b"ee\n", (["three"], 4))]:
            writer.write(block)
            assert answers.get(timeout=60) == answer
    reader.join()
    assert answers.empty()
