"""One corpus: where its text is, and how to treat it."""

from collections.abc import Iterable
from itertools import batched, filterfalse
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from mlpt.data.dropped import BASIC_RULES, RULES, Fate, rules_named
from mlpt.data.folders import check_one_split, is_unread, language_in, languages_in, name_without_language, paths_under
from mlpt.data.readers.data_sets import Dataset
from mlpt.data.readers.files import File, Reading, files_in
from mlpt.data.readers.suffixes import READERS, is_document, is_table, language_of_file, reader_of
from mlpt.data.readers.table import GROUP_STRIDE
from mlpt.support.errors import UserError
from mlpt.support.storage import Record
from mlpt.text.language_names import is_well_known
from mlpt.text.languages import canonical

Role = Literal["mono", "parallel", "valid", "test"]
# Read as lines, their times, keys and tags would pass for sentences.
_MARKED_UP_SUFFIXES = {".ass", ".ssa", ".conll", ".pot", ".sdlxliff", ".mqxliff"}
_DOCUMENT_BYTES = 2_000_000
Columns = tuple[tuple[str, str], ...]  # a language, and its column's title or number from 1; "" if not given


class Treatment(Reading):
    """The options of a corpus."""

    weight: PositiveFloat = 1.0
    max_examples: PositiveInt | None = None
    directions: tuple[str, ...] = ()  # each SOURCE>TARGET, with * for any language
    strip_html: bool = False
    join_lines: bool = False
    clean: bool = True
    keep: tuple[str, ...] = ()  # the rules of cleaning that are off

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))


USUAL = Treatment()


class Corpus(Record):
    role: Role
    files: tuple[File, ...] = ()  # one group after another: files that translate one another, or a table
    first_group: int = 0  # of a share, in the whole corpus
    dataset: Dataset | None = None
    columns: Columns = ()  # one for each line-aligned file; for a table, empty to go by its header
    is_table: bool = False
    files_are_documents: bool = False
    paired: bool = False  # each group is a document and its translation, whose sentences are yet to be paired
    treatment: Treatment = USUAL
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = self.sources
        return " + ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"

    @property
    def sources(self) -> list[str]:
        return [str(self.dataset)] if self.dataset else [str(file) for file in self.files]

    @property
    def paths(self) -> list[Path]:
        """Of the files on this machine that decide its text. `datasets` leaves its caches beside a saved data set."""
        if self.dataset and (folder := Path(self.dataset.name)).is_dir():
            return [path for path in paths_under(folder) if not path.match("cache-*.arrow")]
        return [file.path for file in self.files]

    @property
    def groups(self) -> list[tuple[File, ...]]:
        return list(batched(self.files, 1 if self.is_table else len(self.columns)))

    def file_of(self, group: int, column: int = 0) -> File:
        return self.files[0 if self.is_table else (group - self.first_group) * len(self.columns) + column]

    def place(self, number: int, column: int = 0) -> tuple[str, int]:
        """The file that a row's cell came from, and the row's line there, or what else its table counts."""
        group, line = divmod(number, GROUP_STRIDE)
        if self.dataset:
            return f"{self.dataset}, file {group + 1}" if group else str(self.dataset), line
        return str(self.file_of(group, column)), line

    @property
    def rules(self) -> frozenset[Fate]:
        """Those by which it is cleaned."""
        rules = RULES if self.is_training and self.treatment.clean else BASIC_RULES
        return rules.difference(rules_named(self.treatment.keep), [Fate.REALIGNED] if self.paired else ())

    @property
    def is_training(self) -> bool:
        return self.role in ("mono", "parallel")


class _Found(NamedTuple):
    file: File
    columns: Columns
    named: Path  # the file, or the folder or pattern in which it was found


def split_argument(argument: str, varieties: tuple[str, ...] = ()) -> tuple[Columns, str]:
    """Take apart `FILE`, `de=FILE`, `en,de=FILE` or `en:source,de:target=FILE`."""
    prefix, given, path = argument.partition("=")
    if not given or "/" in prefix or Path(argument).exists():
        return (), argument
    columns = (column.partition(":") for column in prefix.split(","))
    return tuple((canonical(code, varieties), title) for code, _, title in columns), path


def corpora_of_arguments(role: Role, arguments: Iterable[str], treatment: Treatment = USUAL) -> list[Corpus]:
    named = (split_argument(argument, treatment.varieties) for argument in arguments)
    return corpora_of_files(role, [(columns, Path(path).expanduser()) for columns, path in named], treatment)


def corpora_of_files(role: Role, named: list[tuple[Columns, Path]], treatment: Treatment) -> list[Corpus]:
    """The corpora of the files, folders and patterns that the user named together. Each table is one by itself."""
    found, reading = list[_Found](), treatment.reading
    for columns, argument in named:
        paths = paths_under(argument)
        if role in ("mono", "parallel"):
            check_one_split(argument, paths)
        found += (_Found(file, columns, argument) for path in paths for file in _text_files(path, reading))
    if role == "mono":
        return _monolingual(found, treatment)
    tables, texts = [*filter(_is_table, found)], [*filterfalse(_is_table, found)]
    are_files = all(path.is_file() for _, path in named)
    if tables and texts and are_files:
        raise UserError(f"{tables[0].file} is a table, so it is a corpus by itself. Give it its own --{role}.")
    corpora = [
        Corpus(role=role, files=(own.file,), columns=own.columns, is_table=True, treatment=treatment) for own in tables
    ]
    groups = [texts] if are_files and texts else _translations(texts, role)
    return corpora + _merged([_aligned_corpus(role, group, treatment) for group in groups])


def _text_files(path: Path, reading: Reading) -> list[File]:
    if File(path=path).suffix not in READERS and is_unread(path):
        raise UserError(f"{path} is in a format that mlpt does not read. Unpack it, or save it as text, CSV or xlsx.")
    files = files_in(path, reading)
    if len(files) != 1:
        # Archives from OPUS hold a README, a licence and an XML index beside the text.
        texts = [file for file in files if not is_table(file) and language_of_file(file)]
        files = texts or [*filter(is_table, files)]
    if not files:
        raise UserError(f"{path} holds no table and no file named after a language. Unpack it and name its files.")
    if marked := [file for file in files if file.suffix in _MARKED_UP_SUFFIXES]:
        raise UserError(f"{marked[0]} is in a format that mlpt does not read. Save its sentences as text or a table.")
    return files


def _is_table(found: _Found) -> bool:
    return is_table(found.file) or len(found.columns) > 1 or any(title for _, title in found.columns)


def _monolingual(found: list[_Found], treatment: Treatment) -> list[Corpus]:
    """A language's documents make one corpus. A short text file in a folder is a document too."""
    corpora, documents = [], []
    for own in found:
        file, columns, named = own
        if _is_table(own):
            if not columns and (language := language_in(named, file)) and language != language_of_file(file):
                columns = ((language, ""),)
            corpora.append(Corpus(role="mono", files=(file,), columns=columns, is_table=True, treatment=treatment))
            continue
        corpus = _aligned_corpus("mono", [own], treatment)
        is_short = not (reader_of(file) or file.is_packed) and file.path.stat().st_size <= _DOCUMENT_BYTES
        if is_document(file) or (is_short and named != file.path):
            documents.append(corpus.model_copy(update={"files_are_documents": True}))
        else:
            corpora.append(corpus)
    return corpora + _merged(documents)


def _translations(texts: list[_Found], role: Role) -> list[list[_Found]]:
    """The files whose names differ only in their language, or all of them if each has another."""
    if len(texts) == len({*map(_language, texts)}) > 1:
        return [texts]
    groups: dict[tuple[str, ...], list[_Found]] = {}
    for own in texts:
        groups.setdefault(name_without_language(own.named, own.file, _language(own)), []).append(own)
    if role == "parallel" and (alone := [group[0].file for group in groups.values() if len(group) == 1]):
        raise UserError(
            f"{alone[0]} has no translation whose name differs only in the language. "
            "Name one so, or give folders of documents to --documents."
        )
    return list(groups.values())


def _merged(corpora: list[Corpus]) -> list[Corpus]:
    """One for all those with the same languages."""
    alike: dict[Columns, list[Corpus]] = {}
    for corpus in corpora:
        alike.setdefault(corpus.columns, []).append(corpus)
    return [
        own[0].model_copy(update={"files": tuple(file for corpus in own for file in corpus.files)})
        for own in alike.values()
    ]


def _language(found: _Found) -> str:
    file, columns, named = found
    languages = [columns[0][0]] if columns else languages_in(named, file)
    if not languages:
        raise UserError(f"The name of {file} shows no language. Write it as LANG={named}, with a code like de.")
    if len(languages) > 1:
        raise UserError(
            f"By its path, {file} may be in {' or '.join(languages)}. "
            f"Write LANG={named} if all of that is one language, or else name each language's own files or folder."
        )
    return languages[0]


def _aligned_corpus(role: Role, group: list[_Found], treatment: Treatment) -> Corpus:
    files = tuple(own.file for own in group)
    if role == "parallel" and len(files) == 1:
        raise UserError(
            f"{files[0]} alone is not a parallel corpus. Name its translation after it, "
            f"or, if it has columns, their languages: en,de={files[0].path}."
        )
    languages = [*map(_language, group)]
    notes = tuple(
        f"{own.file} was read as the rare language '{language}'. If it is another, write LANG=FILE."
        for own, language in zip(group, languages, strict=True)
        if not own.columns and not is_well_known(language)
    )
    columns = tuple((language, "") for language in languages)
    return Corpus(role=role, files=files, columns=columns, treatment=treatment, notes=notes)
