import random
from pathlib import Path

import pytest

from mlpt.data.readers.files import File
from mlpt.data.readers.formats import open_table
from mlpt.data.readers.shares import shares_of
from mlpt.data.sources import Corpus, corpora_of_arguments
from mlpt.support.errors import UserError
from tests.data.helpers import sentences, write


def _rows(*corpora: Corpus) -> list[tuple[int, list[str]]]:
    return [(number, list(cells)) for corpus in corpora for number, cells in open_table(corpus).rows]


@pytest.mark.parametrize("seed", range(8))
def test_the_shares_hold_the_rows_of_the_whole_with_their_places(tmp_path: Path, seed: int) -> None:
    draw, files = random.Random(seed), list[File]()
    for group in range(4):
        count = draw.choice([1, 3, 200]) if group != seed % 4 else 100
        for language in ("en", "de"):
            lines = [draw.choice([line] * 8 + ["", "<range>"]) for line in sentences(language, count, group)]
            lines += [""] * draw.randrange(3) * (language == "de")
            files.append(File(path=write(tmp_path / f"{group}.{language}", lines)))
    corpus = Corpus(role="parallel", files=files, columns=(("en", ""), ("de", "")))
    shares = shares_of(corpus, draw.choice([100, 1000]), tmp_path)
    assert len(shares) > 1
    assert _rows(*shares) == _rows(corpus)
    for number, (_, german) in _rows(*shares):
        name, line = corpus.place(number, 1)
        assert german.startswith(Path(name).read_text().split("\n")[line - 1]) or not german


def test_a_share_reports_the_lines_of_the_whole_file(tmp_path: Path) -> None:
    english, german = write(tmp_path / "a.en", sentences("en", 300)), write(tmp_path / "a.de", sentences("de", 200))
    with pytest.raises(UserError, match=r"a.en has 300, .*a.de has 200"):
        _rows(*shares_of(*corpora_of_arguments("parallel", [english, german]), 1000, tmp_path))
    with Path(english).open("ab") as file:
        file.write(b"caf\xe9\n")
    with pytest.raises(UserError, match="line 301"):
        _rows(*shares_of(*corpora_of_arguments("mono", [english]), 1000, tmp_path))


@pytest.mark.parametrize(("lines", "expected"), [(["One.", "Two.", "", "Three."], 2), (["One.", "Two.", ""], 1)])
def test_blank_lines_part_documents(tmp_path: Path, lines: list[str], expected: int) -> None:
    assert open_table(*corpora_of_arguments("mono", [write(tmp_path / "a.en", lines)])).document_gap == expected
