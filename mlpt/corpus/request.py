"""What prepared data was made from, by which the same request is recognised and another is refused."""

import hashlib
from itertools import zip_longest
from pathlib import Path
from typing import Self

from pydantic import Field
from xxhash import xxh3_128

from mlpt.storage import Record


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
        return cls(path=str(path.resolve()), size=status.st_size, modified_ns=status.st_mtime_ns, digest=digest)

    def matches(self, path: Path) -> bool:
        """Reads the file only if it has moved or was touched."""
        status = path.stat()
        if status.st_size != self.size:
            return False
        is_untouched = (str(path.resolve()), status.st_mtime_ns) == (self.path, self.modified_ns)
        return is_untouched or self.of(path).digest == self.digest


class Request(Record):
    options: dict[str, str] = Field(default_factory=dict)
    files: tuple[SourceFile, ...] = ()

    def difference(self, options: dict[str, str], paths: list[Path]) -> str | None:
        """The first way in which these options and files differ from this request."""
        for key in self.options | options:
            before, now = self.options.get(key, "not given"), options.get(key, "not given")
            if before != now:
                return f"{key} was {before} and is now {now}"
        for file, path in zip_longest(self.files, paths):
            if not file or not path:
                return f"there were {len(self.files)} files and are now {len(paths)}"
            if not file.matches(path):
                return f"{path} has changed" if str(path.resolve()) == file.path else f"{path} differs from {file.path}"
        return None
