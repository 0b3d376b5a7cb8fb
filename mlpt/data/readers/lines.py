"""Lines of text. Beside line feeds nothing else ends one: CR, U+0085 and U+2028 occur inside real sentences."""

import codecs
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
    if path.suffix.lower() in (".xlsx", ".docx", ".parquet", *UNREAD_SUFFIXES):
        raise UserError(f"{path} is not plain text. Save it as text, with a sentence or paragraph on each line.")
    if path.is_fifo() or path.is_char_device():
        with path.open("rb") as pipe:
            yield from stream_lines(pipe, str(path), before_waiting)
    else:
        file = only_file_in(path)
        yield from _lines(_decoded(file.blocks(), str(file)), str(file))


def file_lines(file: File) -> Iterator[str]:
    return _lines(file_text(file), str(file), file.first_line - 1)


def file_text(file: File, declared: str = "") -> Iterator[str]:
    """In blocks. The user's encoding is not for a file that is in UTF-8, since one corpus may well hold both."""
    named = file.reading.encoding
    encoding = declared or (named if named and not _is_utf8(file) else "")
    advice = "" if declared else " Or, for a corpus, name its encoding, as in --encoding cp1252."
    return _decoded(file.blocks(), str(file), encoding, advice, file.first_line - 1)


def stream_lines(stream: BinaryIO, name: str, before_waiting: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Each line as soon as the stream delivers it."""

    def read() -> bytes:
        if not stream.seekable() and not select.select([stream], [], [], 0)[0]:
            before_waiting()
        return cast(BufferedIOBase, stream).read1(BLOCK_BYTES)  # `read` would wait for a whole block

    return _lines(_decoded(iter(read, b""), name), name)


def _decoded(blocks: Iterable[bytes], name: str, encoding: str = "", advice: str = "", lines: int = 0) -> Iterator[str]:
    """A byte order mark outranks the encoding."""
    codec = codecs.lookup(encoding or "utf-8")
    decoder = webencodings.IncrementalDecoder(webencodings.Encoding(codec.name, codec), errors="strict")
    for block in chain(blocks, [b""]):
        # The decoder would hold back a pipe's first bytes until there are three. ASCII starts no byte order mark.
        is_final = not block or (not decoder.encoding and not encoding and block.isascii())
        try:
            text = decoder.decode(block, is_final)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                lines += error.object[: error.start].count(b"\n")
            raise UserError(
                f"{name}, line {lines + 1}: the encoding is not {codec.name.upper()}. Save the file as UTF-8.{advice}"
            ) from None
        if not lines and text.count("\0") > 1 + len(text) // 200:
            raise UserError(f"{name} is binary, or UTF-16 with no byte order mark. Save it as UTF-8 text.{advice}")
        lines += text.count("\n")
        yield text


def _is_utf8(file: File) -> bool:
    """Whether its first block beyond ASCII is. Text in any other encoding all but never passes for that."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in file.blocks():
            if b"\0" in block or (b"\x1b" in block and block.isascii()):  # UTF-16 and ISO 2022 can do with ASCII
                return False
            if not decoder.decode(block).isascii():
                return True
        return not decoder.getstate()[0]
    except UnicodeDecodeError:
        return False


def _lines(texts: Iterable[str], name: str, count: int = 0) -> Iterator[str]:
    rest = ""
    for text in texts:
        lines = text.split("\n")
        lines[0] = rest + lines[0]
        rest = lines.pop()
        if len(lines[0] if lines else rest) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{name}, line {count + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put each sentence or paragraph on a line of its own, which ends with LF or CRLF."
            )
        count += len(lines)
        has_returns = "\r" in text or (lines and lines[0].endswith("\r"))
        yield from [line.removesuffix("\r") for line in lines] if has_returns else lines
    if count == 0 and rest.count("\r") > 1:
        yield from rest.removesuffix("\r").split("\r")  # as Excel for Mac saves text
    elif rest:
        yield rest.removesuffix("\r")
