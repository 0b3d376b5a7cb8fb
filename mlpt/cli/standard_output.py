"""A standard output on which every write is whole, or raises."""

import io
import os
import sys
from collections.abc import Buffer


class _Descriptor(io.FileIO):
    def write(self, data: Buffer) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            # Python would try the rest again as it exits, and end with a second message and another status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise OSError(error.errno, error.strerror, "standard output") from None


def guard_standard_output() -> None:
    """Under PYTHONUNBUFFERED, Python's own drops the rest of a short write. This one holds no line back either."""
    buffer = io.BufferedWriter(_Descriptor(sys.stdout.fileno(), "w", closefd=False))
    sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, sys.stdout.errors, line_buffering=True)
