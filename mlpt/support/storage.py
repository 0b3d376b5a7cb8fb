"""Stored folders: each says its format version, and appears whole or not at all."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from xxhash import xxh3_64

from mlpt.support.errors import UserError


class Record(BaseModel):
    """Immutable, validated fields. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Header(BaseModel):
    format: str = ""
    version: int = 0


class Description(Record):
    """The JSON file that says what a stored folder holds. Subclasses give `format` and `version` their defaults."""

    FILE: ClassVar[str]
    format: str
    version: int

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / cls.FILE
        kind, version = cls.model_fields["format"].default, cls.model_fields["version"].default
        if not path.is_file():
            reason = f"it has no {cls.FILE}" if folder.exists() else "it does not exist"
            raise UserError(f"{folder} is not an {kind} folder: {reason}.")
        text = path.read_bytes()
        try:
            header = _Header.model_validate_json(text)
            if header.format != kind:
                raise UserError(f"{folder} is not an {kind} folder: its {cls.FILE} describes something else.")
            if header.version > version:
                raise NewerFormatError(
                    f"{folder} has {kind} format version {header.version}, and this mlpt reads up to "
                    f"version {version}. Upgrade mlpt."
                )
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise UserError(f"{path} is damaged: {where} {problem['msg']}. Restore it from a copy.") from None

    def write(self, folder: Path) -> None:
        with whole(folder / self.FILE) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


class NewerFormatError(UserError):
    """A later release wrote the folder. It is not damaged, so nothing may replace it."""


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which takes the name `path` once it is complete and on disk.

    The caller is the only writer of `path`: it holds a lock, or works inside the draft of `outputs.new_output`.
    """
    draft = draft_of(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        yield draft
        flush_all(draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        remove(draft)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def flush_all(path: Path) -> None:
    for written in [*path.rglob("*"), path]:
        flush(written)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


def verify_files(folder: Path, checksums: Mapping[str, str]) -> None:
    for name, checksum in checksums.items():
        if file_checksum(folder / name) != checksum:
            raise UserError(f"{folder / name} is damaged: its checksum does not match. Restore it from a copy.")


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the lock on a file that its holder may delete. With LOCK_NB, raises BlockingIOError if it is taken."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+") as file:
            fcntl.flock(file, mode)
            if _is_at(file.fileno(), path):
                yield
                return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
