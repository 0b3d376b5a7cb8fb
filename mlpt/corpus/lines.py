"""Lines of a text file, plain or compressed."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import webencodings
from xopen import xopen

from mlpt.errors import UserError


def read_lines(path: Path) -> Iterator[str]:
    with xopen(path, "rb", threads=0) as stream:
        yield from stream_lines(stream, str(path))


def stream_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Only a line feed ends a line: CR, U+0085 and U+2028 occur inside real sentences."""
    count, rest = 0, ""
    try:
        texts, _ = webencodings.iter_decode(iter(lambda: stream.read(1 << 16), b""), "utf-8", errors="strict")
        for text in texts:
            *lines, rest = (rest + text).split("\n")
            count += len(lines)
            yield from lines
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8, after line {count}. Save it as UTF-8.") from None
    if rest:
        yield rest
