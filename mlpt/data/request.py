"""What prepared data was made from, by which the same request is recognised and another is refused."""

import hashlib
import re
from itertools import zip_longest
from pathlib import Path
from typing import Self

from langcodes import tag_is_valid
from pydantic import Field
from xxhash import xxh3_128

from mlpt.support.storage import Record
from mlpt.text.languages import tag_among
from mlpt.text.normalize import on_one_line

_TAG = re.compile(r"(?<![^,])[a-z]{2,3}(?:-\w+)?(?![^:,])")


class SourceFile(Record):
    path: str
    size: int
    modified_ns: int
    digest: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, xxh3_128).hexdigest()
        return cls(path=_place(path), size=status.st_size, modified_ns=status.st_mtime_ns, digest=digest)

    def matches(self, path: Path) -> bool:
        """Reads the file only if it has moved or was touched."""
        status = path.stat()
        if status.st_size != self.size:
            return False
        is_untouched = (_place(path), status.st_mtime_ns) == (self.path, self.modified_ns)
        return is_untouched or self.of(path).digest == self.digest


class Request(Record):
    options: dict[str, str] = Field(default_factory=dict)
    files: tuple[SourceFile, ...] = ()

    def difference(self, options: dict[str, str], paths: list[Path]) -> str | None:
        """The first way in which these options and files differ from this request."""
        for key in self.options | options:
            before, now = self.options.get(key, "not given"), options.get(key, "not given")
            if before != (_as_stored(now, before) if key.startswith("'languages'") and key in options else now):
                return f"{key} was {before} and is now {now}"
        for file, path in zip_longest(self.files, paths):
            if not file or not path:
                return f"there were {len(self.files)} files and are now {len(paths)}"
            if not file.matches(path):
                return f"{path} has changed" if _place(path) == file.path else f"{path} differs from {file.path}"
        return None


def _place(path: Path) -> str:
    return on_one_line(str(path.resolve()))


def _as_stored(columns: str, stored: str) -> str:
    """`LANG:TITLE,...` with each tag spelled as the stored request spells it."""
    tags = [tag for tag in _TAG.findall(stored) if tag_is_valid(tag)]
    return _TAG.sub(lambda tag: tag_among(tag[0], tags) if tag_is_valid(tag[0]) else tag[0], columns)
