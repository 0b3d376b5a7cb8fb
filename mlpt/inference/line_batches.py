"""Lines in batches: large ones while input is at hand, and whatever has come as soon as a pipe pauses."""

import codecs
import select
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, cast

from mlpt.data.readers.lines import read_lines, stream_lines

_MOST_LINES = 4096
_MOST_CHARACTERS = 500_000


def feed_lines(path: Path | None, consume: Callable[[list[str], int], object]) -> None:
    """Give `consume` each batch, and the number of its first line. No path, or `-`, is standard input."""
    batch: list[str] = []
    first, characters = 1, 0

    def flush() -> None:
        nonlocal batch, first, characters
        if batch:
            consume(batch, first)
        batch, first, characters = [], first + len(batch), 0

    with ExitStack() as stack:
        if path is None or path == Path("-"):
            lines = stream_lines(_watched(sys.stdin.buffer, flush), "standard input")
        elif path.is_fifo() or path.is_char_device():
            lines = stream_lines(_watched(stack.enter_context(path.open("rb")), flush), str(path))
        else:
            lines = read_lines(path)
        for line in lines:
            batch.append(line)
            characters += len(line)
            if len(batch) >= _MOST_LINES or characters >= _MOST_CHARACTERS:
                flush()
        flush()


def write_lines(lines: Iterable[str]) -> None:
    """To standard output at once, and in UTF-8 whatever the locale."""
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def _watched(stream: BinaryIO, before_waiting: Callable[[], None]) -> BinaryIO:
    return stream if stream.seekable() else cast(BinaryIO, _Pipe(cast(BufferedIOBase, stream), before_waiting))


class _Pipe(BufferedIOBase):
    def __init__(self, stream: BufferedIOBase, before_waiting: Callable[[], None]) -> None:
        self._stream, self._before_waiting, self._is_new = stream, before_waiting, True

    def read1(self, size: int = -1) -> bytes:
        if not select.select([self._stream], [], [], 0)[0]:
            self._before_waiting()
        block, is_first, self._is_new = self._stream.read1(size), self._is_new, False
        # The decoder waits for three bytes, in case they are a byte order mark. A shorter first line cannot be one.
        return codecs.BOM_UTF8 + block if is_first and len(block) < 3 and block.endswith(b"\n") else block
