"""Lines of text. Beside line feeds nothing else ends one: CR, U+0085 and U+2028 occur inside real sentences."""

import select
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import webencodings

from mlpt.data.readers.files import BLOCK_BYTES, UNREAD_SUFFIXES, File, only_file_in
from mlpt.support.errors import UserError

MAX_LINE_CHARACTERS = 10_000_000


def read_lines(path: Path, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """The lines of a pipe or a file, plain or compressed, in UTF-8 or in UTF-16 with a byte order mark."""
    if path.suffix.lower() in (".xlsx", ".parquet", *UNREAD_SUFFIXES):
        raise UserError(f"{path} is not plain text. Save it as text, with a sentence or paragraph on each line.")
    if path.is_fifo() or path.is_char_device():
        with path.open("rb") as pipe:
            yield from stream_lines(pipe, str(path), before_waiting)
    else:
        yield from file_lines(only_file_in(path))


def file_lines(file: File) -> Iterator[str]:
    return _lines(file.blocks(), str(file), file.first_line - 1)


def stream_lines(stream: BinaryIO, name: str, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Each line as soon as the stream delivers it."""

    def read() -> bytes:
        if not stream.seekable() and not select.select([stream], [], [], 0)[0]:
            before_waiting()
        return cast(BufferedIOBase, stream).read1(BLOCK_BYTES)  # `read` would wait for a whole block

    return _lines(iter(read, b""), name)


def _lines(blocks: Iterable[bytes], name: str, count: int = 0) -> Iterator[str]:
    rest, decoder = "", webencodings.IncrementalDecoder("utf-8", errors="strict")
    try:
        for block in chain(blocks, [b""]):
            # The decoder would hold back a pipe's first bytes until there are three. ASCII starts no byte order mark.
            text = decoder.decode(block, final=not block or (not decoder.encoding and block.isascii()))
            if count == 0 and text.count("\0") > 1 + len(text) // 200:
                raise UserError(f"{name} is binary, or UTF-16 with no byte order mark. Save it as UTF-8 text.")
            lines = text.split("\n")
            lines[0] = rest + lines[0]
            rest = lines.pop()
            if len(lines[0] if lines else rest) > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{name}, line {count + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                    "Put each sentence or paragraph on a line of its own, which ends with LF or CRLF."
                )
            count += len(lines)
            yield from [line.removesuffix("\r") for line in lines]
    except UnicodeDecodeError as error:
        line = count + 1 + error.object[: error.start].count(b"\n")
        raise UserError(f"{name}, line {line}: the encoding is not UTF-8. Save the file as UTF-8.") from None
    if count == 0 and rest.count("\r") > 1:
        yield from rest.removesuffix("\r").split("\r")  # as Excel for Mac saves text
    elif rest:
        yield rest.removesuffix("\r")
