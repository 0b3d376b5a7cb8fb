"""Lines of text. Beside line feeds nothing else ends one: CR, U+0085 and U+2028 occur inside real sentences."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings

from mlpt.data.readers.files import BLOCK_BYTES, UNREAD_SUFFIXES, File, only_file_in
from mlpt.support.errors import UserError

MAX_LINE_CHARACTERS = 10_000_000


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a pipe or a file, plain or compressed, in UTF-8 or in UTF-16 with a byte order mark."""
    if path.suffix.lower() in (".xlsx", ".parquet", *UNREAD_SUFFIXES):
        raise UserError(f"{path} is not plain text. Save it as text, with a sentence or paragraph on each line.")
    return _piped_lines(path) if path.is_fifo() else file_lines(only_file_in(path))


def file_lines(file: File) -> Iterator[str]:
    return _lines(file.blocks(), str(file))


def stream_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Each line as soon as the stream delivers it."""
    read = getattr(stream, "read1", stream.read)  # a buffered `read` would wait for a whole block
    return _lines(iter(lambda: read(BLOCK_BYTES), b""), name)


def _piped_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as pipe:
        yield from stream_lines(pipe, str(path))


def _lines(blocks: Iterable[bytes], name: str) -> Iterator[str]:
    count, rest = 0, ""
    try:
        texts, _ = webencodings.iter_decode(blocks, "utf-8", errors="strict")
        for text in texts:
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
