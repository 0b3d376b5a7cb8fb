import io

import pytest

from mlpt.cli.main import run
from mlpt.workflows.applying.word_pairs import MAX_WORDS
from tests.data.helpers import write
from tests.training.jobs import DIGITS_RUN


@pytest.mark.parametrize("form", ["two files", "one file", "standard input"])
def test_a_side_past_the_limit_is_refused_before_any_output(tmp_path, monkeypatch, capfd, form):
    sides = ["one", "one"], ["eins", "eins " * (MAX_WORDS + 1)]
    lines = list(map(" ||| ".join, zip(*sides, strict=True)))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    files = {"two files": sides, "one file": [lines], "standard input": []}[form]
    paths = [write(tmp_path / str(number), own) for number, own in enumerate(files)]
    assert run(["align", str(DIGITS_RUN), *paths]) == 2
    printed = capfd.readouterr()
    assert "line 2: 4,001 words on one side, and the limit is 4,000" in printed.err and not printed.out


def test_a_pair_at_the_limit_is_aligned_and_a_last_line_of_spaces_is_none(tmp_path, capfd):
    english, german = write(tmp_path / "en", ["one " * MAX_WORDS, "  "]), write(tmp_path / "de", ["eins " * MAX_WORDS])
    assert run(["align", str(DIGITS_RUN), english, german]) == 0
    (links,) = capfd.readouterr().out.splitlines()
    assert links
