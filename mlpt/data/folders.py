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
    """The one language that its path shows, if there is just one."""
    found = languages_in(named, file)
    return found[0] if len(found) == 1 else None


def languages_in(named: Path, file: File) -> list[str]:
    """Those that it may be in, by its name and by the folders up to the one that the user named.

    A document's name is a title, so `sw/cat.md` is not Catalan. But `sw/cat.txt` may be.
    """
    own = language_of_file(file)
    depth = len(file.path.parts) - len(named.parts) if named.is_dir() else int(named != file.path or is_document(file))
    titled = (language_of_title(folder.name, file.reading.varieties) for folder in file.path.parents[:depth])
    known = [language for language in titled if language and is_well_known(language)]
    folders = [*{language.partition("-")[0]: language for language in reversed(known)}.values()]  # pt/pt-BR is one
    if not own or (folders and not is_well_known(own)):
        return folders
    if not folders or own in folders or not _may_be_title(file, folders):
        return [own]
    return folders if is_document(file) else [own, *folders]


def _may_be_title(file: File, folders: list[str]) -> bool:
    """Not `a.en.txt`, and not `en.txt` where the folder's own language has such a file too."""
    words = [word for word in file.stem.split(".") if not word.isdecimal()]
    if len(words) > 1 or not (is_document(file) or file.suffix == ".txt"):
        return False
    stems = (File(path=path).stem for path in file.path.parent.iterdir())
    return not any(language_of_title(stem, file.reading.varieties) in folders for stem in stems)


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
