import bz2
import gzip
import io
import lzma
import os
import time
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from mlpt.data.readers.lines import read_lines, stream_lines
from mlpt.support.errors import UserError

LINES = ["Grüße\u0085aus\u2028Köln", "", "mit\rRücklauf", "Ende"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("end", "last"), [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")])
def test_only_a_line_feed_ends_a_line(encoding, end, last):
    assert list(stream_lines(io.BytesIO((end.join(LINES) + last).encode(encoding)), "input")) == LINES


@pytest.mark.parametrize("last", [b"", b"\r"])
def test_carriage_returns_end_lines_where_there_is_no_line_feed(last):
    assert list(stream_lines(io.BytesIO(b"eins\r\rdrei" + last), "input")) == ["eins", "", "drei"]


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff"))), st.integers(1, 9))
def test_lines_do_not_depend_on_how_bytes_arrive(lines, block):
    class Trickle(io.BytesIO):
        def read1(self, size=-1):
            return super().read1(block)

    assert list(stream_lines(Trickle("".join(f"{line}\r\n" for line in lines).encode()), "input")) == lines


def test_a_line_is_given_while_the_pipe_is_still_open():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)  # so that waiting for more would fail, not hang
    with os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb", buffering=0) as sink:
        sink.write(b"first\nsec")
        lines = stream_lines(source, "input")
        assert next(lines) == "first"
        sink.write(b"ond\n")
        assert next(lines) == "second"


@pytest.mark.parametrize("suffix", ["gz", "xz", "bz2", "zst"])
def test_compressed_files_are_read_and_cut_ones_refused(tmp_path, suffix):
    path, lines = tmp_path / f"train.de.{suffix}", [f"Zeile {number}" for number in range(5000)]
    with xopen(path, "wb", threads=0) as file:
        file.write("\n".join(lines).encode())
    assert list(read_lines(path)) == lines
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match=f"train.de.{suffix} is damaged"):
        list(read_lines(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("eins\nzwei\nKöln\n".encode("cp1252"), "line 3: the encoding is not UTF-8"),
        ("eins\nzwei\n".encode("utf-16-le"), "UTF-16 with no byte order mark"),
    ],
)
def test_other_encodings_are_named(content, message):
    with pytest.raises(UserError, match=message):
        list(stream_lines(io.BytesIO(content), "input"))


def test_an_endless_line_is_refused_quickly():
    class Endless(io.BytesIO):
        def read1(self, size):
            return b"a" * size

    start = time.process_time()
    with pytest.raises(UserError, match="line 1: longer than the limit of 10,000,000"):
        next(stream_lines(Endless(), "input"))
    assert time.process_time() - start < 3


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zip", None)])
def test_an_archive_bomb_is_refused(tmp_path, suffix, module):
    path, block = tmp_path / f"train.de.{suffix}", (b"a" * 999 + b"\n") * 1000
    if module:
        path.write_bytes(module.compress(block) * 100)
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("train.de", block * 40)
    with pytest.raises(UserError, match="more than 200 times"):
        sum(1 for _ in read_lines(path))


def test_a_pipe_reads_as_a_file_does():
    reading, writing = os.pipe()
    os.write(writing, "one\r\ntwo".encode("utf-16"))
    os.close(writing)
    assert list(read_lines(Path(f"/dev/fd/{reading}"))) == ["one", "two"]
    os.close(reading)
