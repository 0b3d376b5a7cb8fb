"""One corpus: where its text is, and how to treat it."""

from collections.abc import Iterable
from itertools import batched
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from mlpt.data.readers.files import UNREAD_SUFFIXES, File, files_in
from mlpt.data.readers.records import Dataset
from mlpt.data.readers.suffixes import READERS, is_table, language_of_file
from mlpt.data.readers.table import GROUP_STRIDE
from mlpt.support.errors import UserError
from mlpt.support.storage import Record
from mlpt.text.language_names import is_well_known
from mlpt.text.languages import canonical

Role = Literal["mono", "parallel", "valid", "test"]
# Read as lines, their times, keys and tags would pass for sentences.
_MARKED_UP_SUFFIXES = {".srt", ".vtt", ".ass", ".xlf", ".xliff", ".po", ".conll", ".conllu"}
Columns = tuple[tuple[str, str], ...]  # a language, and its column's title or number from 1; "" if not given


class Treatment(Record):
    """The options of a corpus."""

    weight: PositiveFloat = 1.0
    max_examples: PositiveInt | None = None
    directions: tuple[str, ...] = ()  # each SOURCE>TARGET, with * for any language
    strip_html: bool = False
    join_lines: bool = False
    clean: bool = True


class Corpus(Record):
    role: Role
    files: tuple[File, ...] = ()  # one group after another: files that translate one another, or a table
    first_group: int = 0  # of a share, in the whole corpus
    dataset: Dataset | None = None
    columns: Columns = ()  # one for each line-aligned file; for a table, empty to go by its header
    is_table: bool = False
    treatment: Treatment = Treatment()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = self.sources
        return " + ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"

    @property
    def sources(self) -> list[str]:
        return [str(self.dataset)] if self.dataset else [str(file) for file in self.files]

    @property
    def groups(self) -> list[tuple[File, ...]]:
        return list(batched(self.files, self._group_size))

    @property
    def _group_size(self) -> int:
        return 1 if self.is_table else len(self.columns)

    def place(self, number: int, column: int = 0) -> tuple[str, int]:
        """The file that a row's cell came from, and the row's line there, or what else its table counts."""
        group, line = divmod(number, GROUP_STRIDE)
        size = self._group_size
        return str(self.dataset or self.files[(group - self.first_group) * size + min(column, size - 1)]), line

    @property
    def is_training(self) -> bool:
        return self.role in ("mono", "parallel")


def split_argument(argument: str) -> tuple[Columns, str]:
    """Take apart `FILE`, `de=FILE`, `en,de=FILE` or `en:source,de:target=FILE`."""
    prefix, given, path = argument.partition("=")
    if not given or "/" in prefix or Path(argument).exists():
        return (), argument
    columns = (column.partition(":") for column in prefix.split(","))
    return tuple((canonical(code), title) for code, _, title in columns), path


def corpora_of_arguments(role: Role, arguments: Iterable[str]) -> list[Corpus]:
    named = [(columns, Path(path).expanduser()) for columns, path in map(split_argument, arguments)]
    return corpora_of_files(role, named, Treatment())


def corpora_of_files(role: Role, named: list[tuple[Columns, Path]], treatment: Treatment) -> list[Corpus]:
    """The corpora of files that the user named together. Only text files that are not `mono` make one corpus."""
    found = [(columns, file) for columns, path in named for file in _text_files(path)]
    corpora = []
    for group in [[entry] for entry in found] if role == "mono" else [found]:
        tables = [(columns, file) for columns, file in group if _is_table(columns, file)]
        if not tables:
            corpora.append(_aligned_corpus(role, group, treatment))
        elif len(tables) < len(group):
            raise UserError(f"{tables[0][1]} is a table, so it is a corpus by itself. Give it its own --{role}.")
        for columns, file in tables:
            corpora.append(Corpus(role=role, files=(file,), columns=columns, is_table=True, treatment=treatment))
    return corpora


def _text_files(path: Path) -> list[File]:
    if not path.is_file():
        reason = "is a folder or a pipe. Name regular files" if path.exists() else "does not exist. Check the path"
        raise UserError(f"{path} {reason}.")
    suffix = File(path=path).suffix
    if suffix not in READERS and (suffix in UNREAD_SUFFIXES or ".tar" in map(str.lower, path.suffixes)):
        raise UserError(f"{path} is in a format that mlpt does not read. Unpack it, or save it as text, CSV or xlsx.")
    files = files_in(path)
    if len(files) != 1:
        # Archives from OPUS hold a README, a licence and an XML index beside the text.
        texts = [file for file in files if not is_table(file) and language_of_file(file)]
        files = texts or [*filter(is_table, files)]
    if not files:
        raise UserError(f"{path} holds no table and no file named after a language. Unpack it and name its files.")
    if marked := [file for file in files if file.suffix in _MARKED_UP_SUFFIXES - READERS.keys()]:
        raise UserError(f"{marked[0]} is in a format that mlpt does not read. Save its sentences as text or a table.")
    return files


def _is_table(columns: Columns, file: File) -> bool:
    return is_table(file) or len(columns) > 1 or any(title for _, title in columns)


def _aligned_corpus(role: Role, files: list[tuple[Columns, File]], treatment: Treatment) -> Corpus:
    if role == "parallel" and len(files) == 1:
        raise UserError(
            f"{files[0][1]} alone is not a parallel corpus. Name its translation after it, "
            f"or, if it has columns, their languages: en,de={files[0][1].path}."
        )
    languages, notes = [], []
    for columns, file in files:
        language = columns[0][0] if columns else language_of_file(file)
        if language is None:
            raise UserError(f"The name of {file} shows no language. Write it as LANG={file.path}, with a code like de.")
        if not columns and not is_well_known(language):
            notes.append(f"{file} was read as the rare language '{language}'. If it is another, write LANG=FILE.")
        languages.append((language, ""))
    return Corpus(
        role=role, files=tuple(file for _, file in files), columns=languages, treatment=treatment, notes=tuple(notes)
    )
