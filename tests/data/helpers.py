"""Small corpora for the tests, and a quick way to see what is stored of them."""

import random
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import openpyxl

from mlpt.data.inputs import Inputs
from mlpt.data.prepare.folder import prepare
from mlpt.data.readers.formats import open_table
from mlpt.data.store import Store
from mlpt.text.normalize import normalize
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary.training import learn_vocabulary

_WORDS = {
    "en": "the a red dog cat runs sleeps here today slowly",
    "de": "der ein roter Hund Kater läuft schläft hier heute träge",
}


def sentences(language: str, count: int, seed: int = 0) -> list[str]:
    """Distinct sentences. With one seed, the two languages translate each other."""
    draw, words = random.Random(seed), _WORDS[language].split()
    return [f"{' '.join(draw.choices(words, k=draw.randint(2, 25)))} {seed}-{index}." for index in range(count)]


@cache
def vocabulary() -> Vocabulary:
    return learn_vocabulary(sentences("en", 100) + sentences("de", 100), ["de", "en"], 400)


def write(path: Path, lines: Iterable[str]) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return str(path)


def workbook(path: Path, **sheets: Iterable[Sequence[object]]) -> Path:
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_pairs(
    folder: Path, pairs: Sequence[tuple[str, str]], name: str = "train", other: str = "de"
) -> tuple[str, str]:
    english, translations = zip(*pairs, strict=True)
    return write(folder / f"{name}.en", english), write(folder / f"{name}.{other}", translations)


def pairs(count: int, seed: int = 0) -> list[tuple[str, str]]:
    return list(zip(sentences("en", count, seed), sentences("de", count, seed), strict=True))


def prepared(folder: Path, **inputs: object) -> Store:
    return prepare(Inputs(**inputs), Path(mkdtemp(dir=folder)), vocabulary=vocabulary())


def stored(store: Store, language: str, split: str = "train") -> list[str]:
    return [example[language] for example in store.examples(split) if language in example]


def read(*arguments: object, role: str = "parallel") -> list[dict[str, str]]:
    """The rows of one corpus before cleaning, without blank ones."""
    files = tuple(map(str, arguments))
    (corpus,) = Inputs(**{role: files if role == "mono" else (files,)}).corpora()
    table = open_table(corpus)
    rows = (dict(zip(table.languages, map(normalize, cells), strict=True)) for _, cells in table.rows)
    return [row for row in rows if any(row.values())]
