"""The files that a folder or a pattern stands for, their languages, and which of them translate one another."""

import glob
import mimetypes
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from mlpt.data.readers.files import UNREAD_SUFFIXES, File
from mlpt.data.readers.splits import SPLIT, split_of_name
from mlpt.data.readers.suffixes import is_document, language_of_file
from mlpt.support.errors import UserError
from mlpt.text.language_names import is_well_known, language_of_title

_HIDDEN = ".", "~$", "__MACOSX"
_ABOUT_THE_FOLDER = re.compile(r"(readme|licen[cs]e|copying|citation)(\.\w+)?|thumbs\.db|desktop\.ini", re.IGNORECASE)
_MADE_BY_PROGRAMS = ".mo", ".pot", ".css", ".js"


def paths_under(path: Path, keep: Collection[str] = ()) -> list[Path]:
    """The file itself, or the files in a folder at any depth or that match a pattern.

    Hidden ones are left out. So are those that only stand beside the text, unless their suffix is one to `keep`.
    """
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [Path(name) for name in glob.glob("**", root_dir=path, recursive=True)]  # noqa: PTH207
        paths = [path / each for each in found if not any(part.startswith(_HIDDEN) for part in each.parts)]
    elif path.exists():
        raise UserError(f"{path} is a pipe, and this input is read more than once. Save it to a file first.")
    elif not (paths := [*map(Path, glob.glob(str(path), recursive=True))]):  # noqa: PTH207
        raise UserError(f"{path} does not exist. Check the path.")
    if not (texts := sorted(each for each in paths if each.is_file() and not _is_beside_the_text(each, keep))):
        raise UserError(f"{path} holds no files of text. Check the path.")
    return texts


def is_unread(path: Path) -> bool:
    return File(path=path).suffix in UNREAD_SUFFIXES or ".tar" in map(str.lower, path.suffixes)


def check_one_split(named: Path, paths: Sequence[Path]) -> None:
    """Read as one, a folder's train and test files would put the test set into training."""
    root = os.path.commonpath([path.parent for path in paths])
    parts = [path.relative_to(root).parts for path in paths]
    has_train = any(split_of_name(own[-1]) == "train" for own in parts)

    def split(own: Sequence[str]) -> str:
        file = File(path=Path(own[-1]))
        # A story may be called "The test".
        is_loose = not is_document(file) and (has_train or file.suffix != ".txt")
        words = [
            word for part in own for word in ([part] if is_loose else filter(SPLIT.fullmatch, part.lower().split(".")))
        ]
        return next(filter(None, map(split_of_name, reversed(words))), "train")

    if len(splits := {split(own): path for own, path in zip(parts, paths, strict=True)}) > 1:
        first, second, *_ = splits.values()
        raise UserError(f"{named} holds different splits, such as {first} and {second}. Name the files of one.")


def language_in(named: Path, file: File) -> str | None:
    """From the file's name, or from a folder below the one that the user named, or that one itself.

    A document's name is a title, so `sw/cat.md` is not Catalan.
    """
    own = language_of_file(file)
    if named == file.path and not is_document(file):
        return own
    depth = len(file.path.parts) - len(named.parts) if named.is_dir() else 1
    titled = (language_of_title(folder.name, file.reading.varieties) for folder in file.path.parents[:depth])
    folder = next((language for language in titled if language and is_well_known(language)), None)
    is_title = is_document(file) and "." not in file.stem
    return folder if folder and (not own or is_title or not is_well_known(own)) else own


def name_without_language(named: Path, file: File, language: str) -> tuple[str, ...]:
    """What a file has in common with its translations."""
    path = file.path.relative_to(named) if named.is_dir() else file.path
    words = re.split(r"[./]", f"{path}/{file.member}" if file.member else str(path.with_name(file.name)))
    if is_document(file):
        words.pop()  # a film's subtitles may be SRT and WebVTT
    spelled = [at for at, word in enumerate(words) if language_of_title(word, file.reading.varieties) == language]
    return tuple(word for at, word in enumerate(words) if at not in spelled)


def _is_beside_the_text(path: Path, keep: Collection[str]) -> bool:
    if (is_hidden := path.name.startswith(_HIDDEN)) or path.suffix.lower() in keep:
        return is_hidden
    # Many media have a suffix that is also a language's code, such as .snd for Sindhi.
    kind, language = mimetypes.guess_type(path.name)[0] or "", language_of_title(File(path=path).suffix[1:])
    is_media = kind.startswith(("image/", "audio/", "video/", "font/")) and not (language and is_well_known(language))
    is_made = path.suffix.lower() in _MADE_BY_PROGRAMS
    return is_media or is_made or bool(_ABOUT_THE_FOLDER.fullmatch(path.name))
