"""The unlabelled text that an evaluation reads."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, permutations, takewhile
from pathlib import Path

from mlpt.data.readers.files import File
from mlpt.data.readers.formats import open_table
from mlpt.data.sources import Corpus, Treatment, corpora_of_arguments
from mlpt.evaluation.findings import Findings
from mlpt.evaluation.results import Settings
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize

ALL_DIRECTIONS_UP_TO = 6  # languages
_SAMPLE_SENTENCES = 1000
_TATOEBA_FILE = re.compile(r"tatoeba\.(?P<code>\w+)-eng\.(?P=code)(?P<compression>\.\w+)?")


@dataclass(frozen=True, eq=False)
class TextSet:
    name: str
    texts: dict[str, list[str]]  # by language; if parallel, line by line, with a blank for a missing translation
    is_parallel: bool

    def directions(self, settings: Settings) -> list[tuple[str, str]]:
        """Those that were asked for; else all of them, or among many languages those with the pivot."""
        pairs = list(permutations(self.texts, 2))
        if settings.directions:
            pairs = [pair for pair in settings.directions if pair in pairs]
        elif len(self.texts) > ALL_DIRECTIONS_UP_TO:
            hub = settings.pivot if settings.pivot in self.texts else next(iter(self.texts))
            pairs = [pair for pair in pairs if hub in pair]
        return [pair for pair in pairs if self.shared_lines(*pair)]

    def shared_lines(self, *languages: str) -> list[int]:
        rows = zip(*(self.texts[language] for language in languages), strict=True)
        return [line for line, row in enumerate(rows) if all(row)]

    def sample(self) -> "TextSet":
        """The first sentences of each language. It stays parallel if none of them lacks a translation."""
        is_parallel = self.is_parallel and all(all(texts[:_SAMPLE_SENTENCES]) for texts in self.texts.values())
        filled = {language: list(filter(None, texts))[:_SAMPLE_SENTENCES] for language, texts in self.texts.items()}
        return TextSet(self.name, filled, is_parallel)


def parallel_sets(arguments: Sequence[str], languages: Collection[str], findings: Findings) -> list[TextSet]:
    """Line-aligned files as one set, or tables as one each. If `languages` names any, only those are kept."""
    sets = []
    for corpus in corpora_of_arguments("parallel", arguments, Treatment(varieties=findings.settings.varieties)):
        texts = _only(_read(corpus, findings), languages)
        if len(texts) < 2:
            raise UserError(f"{corpus} has no two of the --languages. Name more of them, or leave it out.")
        sets.append(TextSet(_name(corpus.files), texts, is_parallel=True))
    return sets


def mono_set(arguments: Sequence[str], languages: Collection[str], findings: Findings) -> TextSet:
    texts: dict[str, list[str]] = {}
    for corpus in corpora_of_arguments("mono", arguments, Treatment(varieties=findings.settings.varieties)):
        for language, lines in _only(_read(corpus, findings), languages).items():
            texts.setdefault(language, []).extend(lines)
    return TextSet("monolingual", texts, is_parallel=False)


def tatoeba_sets(folder: Path, languages: Collection[str], findings: Findings) -> list[TextSet]:
    """A set for each language of LASER's Tatoeba test, since each has English sentences of its own."""
    sets, seen = [], set[str]()
    for match in filter(None, (_TATOEBA_FILE.fullmatch(path.name) for path in sorted(folder.iterdir()))):
        code = match["code"]
        language = code if canonical(code) in seen else canonical(code)  # kzj has since been merged into dtp
        seen.add(language)
        if not languages or language in languages:
            names = match[0], f"tatoeba.{code}-eng.eng{match['compression'] or ''}"
            files = tuple(File(path=folder / name) for name in names)
            corpus = Corpus(role="parallel", files=files, columns=((language, ""), ("en", "")))
            sets.append(TextSet("tatoeba", _read(corpus, findings), is_parallel=True))
    if not sets:
        wanted = "for the --languages" if seen else "named like tatoeba.deu-eng.deu and tatoeba.deu-eng.eng"
        raise UserError(f"{folder} has no files {wanted}. Give other parallel text to --parallel.")
    return sets


def _read(corpus: Corpus, findings: Findings) -> dict[str, list[str]]:
    table = open_table(corpus)
    # To the end even with a limit, since only there do files turn out to differ in length.
    filled = (cells for _, row in table.rows if any(cells := list(map(normalize, row))))
    rows = list(islice(filled, findings.settings.limit))
    for _ in table.rows:
        pass
    for note in (*corpus.notes, *table.notes):
        findings.note(note)
    texts = {language: [row[column] for row in rows] for column, language in enumerate(table.languages)}
    if empty := [language for language, lines in texts.items() if not any(lines)]:
        raise UserError(f"{corpus} has no text in '{empty[0]}'. Check the file.")
    return texts


def _only(texts: dict[str, list[str]], languages: Collection[str]) -> dict[str, list[str]]:
    return {language: lines for language, lines in texts.items() if not languages or language in languages}


def _name(files: Sequence[File]) -> str:
    """`multi30k/val` for multi30k/val.en and multi30k/val.de."""
    columns = zip(*(re.split(r"\b", file.name) for file in files), strict=False)
    shared = "".join(words[0] for words in takewhile(lambda words: len({*words}) == 1, columns)).strip("._-")
    return "/".join(filter(None, [files[0].path.parent.name, shared])) or "parallel"
