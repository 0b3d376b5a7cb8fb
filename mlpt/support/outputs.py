"""What a command writes to --out: it has one writer, replaces nothing, and appears whole or leaves no trace."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from mlpt.support.errors import UserError
from mlpt.support.storage import flush, flush_all, locked, remove

_INSIDE = ".mlpt."


@contextmanager
def new_output(path: Path) -> Iterator[Path]:
    """Hold `path` from the start of the work, and yield the draft of the file or folder that takes its place."""
    with no_empty_folders_on_failure(path), _claimed(path):
        finish_publishing(path)
        check_is_new(path)
        drafts = hidden(path, "draft")
        remove(drafts)
        drafts.mkdir()
        try:
            yield drafts / "result"
            publish(drafts / "result", path)
        finally:
            remove(drafts)


def hidden(path: Path, purpose: str) -> Path:
    """A name for work toward `path`. It lies inside a folder that exists, which may be a file system of its own."""
    path = path.resolve()
    return path / f"{_INSIDE}{purpose}" if path.is_dir() else path.with_name(f".{path.name}.{purpose}")


def contents(folder: Path) -> list[Path]:
    """All that a folder holds but for hidden work, and what a new file system comes with."""
    return [entry for entry in folder.iterdir() if entry.name != "lost+found" and not entry.name.startswith(_INSIDE)]


def is_taken(path: Path) -> bool:
    """Whether anything is there but an empty folder, or one that is still being filled."""
    return (bool(contents(path)) and not hidden(path, "moving").exists()) if path.is_dir() else path.exists()


def check_is_new(path: Path) -> None:
    if is_taken(path):
        raise UserError(f"{path} exists already. Remove it, or choose another name.")


def publish(draft: Path, path: Path) -> None:
    """Give a complete draft the name `path`. A folder that exists is filled, and so keeps its mount and its mode."""
    flush_all(draft)
    path = path.resolve()
    fills = path.is_dir() and draft.is_dir()
    if any((path / entry.name).exists() for entry in draft.iterdir()) if fills else path.exists():
        kept = draft.rename(hidden(path, "draft").with_name(f"{path.name}.{secrets.token_hex(4)}"))
        raise UserError(f"Something else wrote {path} in the meantime, so the result is in {kept}.")
    draft.rename(hidden(path, "moving") if fills else path)
    finish_publishing(path)
    flush(path if fills else path.parent)


def finish_publishing(path: Path) -> None:
    """Move a complete result into its folder, also after a kill. Its JSON files come last: none opens without them."""
    if (moving := hidden(path, "moving")).is_dir():
        for entry in sorted(moving.iterdir(), key=lambda entry: entry.suffix == ".json"):
            entry.rename(path / entry.name)
        moving.rmdir()


@contextmanager
def no_empty_folders_on_failure(path: Path) -> Iterator[None]:
    """Remove the folders that the failed work made on the way to `path`, unless they hold something."""
    path = path.resolve()
    missing = list(takewhile(lambda folder: not folder.exists(), (path, *path.parents)))
    try:
        yield
    except BaseException:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def _claimed(path: Path) -> Iterator[None]:
    lock = hidden(path, "lock")
    with ExitStack() as held:
        try:
            held.enter_context(locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise UserError(f"Another command is writing {path}. Wait for it, or choose another name.") from None
        except OSError as error:
            raise UserError(f"Cannot write {path}: {error.strerror} in {lock.parent}. Choose another place.") from None
        held.callback(remove, lock)
        yield
