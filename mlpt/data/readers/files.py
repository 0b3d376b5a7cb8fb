"""A user's file as a stream of bytes, whether plain, compressed or inside a zip archive."""

import codecs
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from pydantic import field_validator
from xopen import xopen

from mlpt.support.archives import check_expansion, refusing_damage
from mlpt.support.errors import UserError
from mlpt.support.storage import Record
from mlpt.text.languages import is_variety, regional
from mlpt.text.normalize import on_one_line

BLOCK_BYTES = 1 << 16
UNREAD_SUFFIXES = ".tgz", ".xls", ".ods", ".doc", ".odt", ".rtf", ".pdf"
_PROBED_BYTES = 2_000_000  # several times what a decompressor reads ahead
_COMPRESSIONS = {".gz", ".xz", ".bz2", ".zst", ".zip"}


class Stretch(NamedTuple):
    """Whole lines of a plain file."""

    start_byte: int
    end_byte: int
    lines_before: int


class Reading(Record):
    """What a user says about files."""

    encoding: str = ""  # of those that are not in UTF-8 and state none
    sheet: str = ""
    varieties: tuple[str, ...] = ()  # the tags that keep their region

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            "".encode(encoding or "utf-8")  # unlike a look-up, this refuses codecs such as base64
        except LookupError:
            raise UserError(f"There is no encoding '{encoding}'. Give one such as cp1252, cp1251 or gb18030.") from None
        return encoding and codecs.lookup(encoding).name

    @field_validator("varieties")
    @classmethod
    def _with_regions(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        if bare := [code for code in codes if not is_variety(regional(code))]:
            raise UserError(f"--varieties needs a language with its region, such as pt-BR, not '{bare[0]}'.")
        return tuple(sorted(set(map(regional, codes))))


AS_SAVED = Reading()


class File(Record):
    path: Path
    member: str = ""  # of a zip archive
    stretch: Stretch | None = None  # if only this is to be read
    reading: Reading = AS_SAVED

    def __str__(self) -> str:
        return on_one_line(f"{self.path}/{self.member}" if self.member else str(self.path))

    @property
    def name(self) -> str:
        """The name without the suffix of its compression."""
        path = PurePath(self.member or self.path)
        return path.stem if path.suffix.lower() in _COMPRESSIONS else path.name

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @property
    def is_packed(self) -> bool:
        return self.path.suffix.lower() in _COMPRESSIONS

    @property
    def first_line(self) -> int:
        return self.stretch.lines_before + 1 if self.stretch else 1

    @property
    def whole(self) -> "File":
        return self.model_copy(update={"stretch": None})

    def blocks(self, stored_bytes: float = math.inf) -> Iterator[bytes]:
        """The unpacked content, or what about the first `stored_bytes` of the file unpack to."""
        if self.stretch:
            with self.path.open("rb") as raw:
                raw.seek(self.stretch.start_byte)
                while block := raw.read(min(BLOCK_BYTES, self.stretch.end_byte - raw.tell())):
                    yield block
            return
        expanded = 0
        with (
            self.path.open("rb") as raw,
            refusing_damage(self),
            zipfile.ZipFile(raw).open(self.member) if self.member else xopen(raw, "rb", threads=0) as stream,
        ):
            start = raw.tell() if self.member else 0
            while block := stream.read(BLOCK_BYTES):
                expanded, stored = expanded + len(block), raw.tell() - start
                check_expansion(self, expanded, stored)
                yield block
                if stored > stored_bytes:
                    return

    def probe(self) -> None:
        """Refuse an archive bomb at the speed of decompression, before any of its lines is worked on."""
        for _ in self.blocks(_PROBED_BYTES) if self.is_packed else ():
            pass


def files_in(path: Path, reading: Reading = AS_SAVED) -> list[File]:
    """The file itself, or the members of a zip archive."""
    if path.is_fifo():
        raise UserError(f"{path} is a pipe, and this input is read more than once. Save it to a file first.")
    if path.suffix.lower() != ".zip":
        return [File(path=path, reading=reading)]
    with path.open("rb") as raw, refusing_damage(path), zipfile.ZipFile(raw) as archive:
        names = [info.filename for info in archive.infolist() if not info.is_dir()]
    shown = (name for name in names if not PurePath(name).name.startswith("."))
    return [File(path=path, member=name, reading=reading) for name in shown]


def only_file_in(path: Path) -> File:
    if len(files := files_in(path)) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unpack it and name one of them.")
    return files[0]
