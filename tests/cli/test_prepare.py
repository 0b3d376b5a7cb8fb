import pytest

from mlpt.cli.main import run
from mlpt.data.store import Store
from mlpt.workflows.data_summary import summarize
from tests.data.helpers import pairs, prepared, vocabulary, write, write_pairs


def test_prepare_prints_a_row_for_each_language(tmp_path, capsys):
    files = write_pairs(tmp_path, pairs(10) * 2)
    assert run(["prepare", "--parallel", *files, "--vocab-size", "50000", "--out", str(tmp_path / "data")]) == 0
    output = capsys.readouterr()
    rows = [line.split() for line in output.out.splitlines()[2:]]
    assert [(row[0], row[1], row[-2:]) for row in rows] == [(code, "10", ["10", "duplicate"]) for code in ("de", "en")]
    assert "Of the 20 examples read, cleaning dropped 10 (10 duplicate)." in output.err
    assert run(["inspect", str(tmp_path / "data"), "--dropped"]) == 0
    assert capsys.readouterr().out.splitlines()[0] == f"{files[0]}:11\tduplicate\ten\t{pairs(1)[0][0]}"


def test_the_summary_counts_words_bytes_shares_and_repeats(tmp_path):
    files = [write(tmp_path / "a.en", ["the red dog " * 40]), write(tmp_path / "a.el", ["αβ"])]
    summary = summarize(prepared(tmp_path, mono=files)).by_language
    english, greek = summary["en"], summary["el"]
    assert english["pieces_per_word"] == len(vocabulary().encode(["the red dog"])[0]) / 3
    assert (english["byte_fallback_share"], greek["byte_fallback_share"]) == (0, 4 / 5)
    assert english["sampling_share"] + greek["sampling_share"] == pytest.approx(1)
    assert english["repeats"] < 1 < greek["repeats"]


def test_the_vocabulary_of_a_bare_folder_is_reused_for_other_languages(tmp_path):
    (tmp_path / "pieces").mkdir()
    vocabulary().save(tmp_path / "pieces")
    text = write(tmp_path / "a.swa", ["Habari"])
    assert run(["prepare", "--mono", text, "--vocab", str(tmp_path / "pieces"), "--out", str(tmp_path / "data")]) == 0
    reused = Store(tmp_path / "data").vocabulary
    assert (reused.proto, reused.languages) == (vocabulary().proto, ("sw",))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no training text"),
        ("--mono missing.en", "missing.en does not exist"),
        ("--mono *.sw", "*.sw does not exist"),
        ("--mono train.src", "Write it as LANG=train.src"),
        ("--mono english=train.src", "'english' is not a language code"),
        ("--mono empty.en", "empty.en holds no text"),
        ("--mono en=train.src --vocab-size 0", "Use at least 278"),
        ("--mono en=train.src --vocab .", "is not an mlpt model folder"),
        ("--mono film.en.srt", "film.en.srt: it has no cue with a timing"),
        ("--manifest missing.yaml", "missing.yaml"),
        ("--parallel bad.xlsx", "bad.xlsx is damaged"),
        ("--parallel bad.parquet", "bad.parquet is damaged"),
        ("--parallel bad.zip", "bad.zip is damaged"),
        ("--parallel bad.tmx", "not well-formed"),
        ("--parallel empty.csv", "empty.csv holds no text"),
    ],
)
def test_a_mistake_gives_one_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in ("train.src", "film.en.srt", "bad.xlsx", "bad.parquet", "bad.zip", "bad.tmx", "empty.en", "empty.csv"):
        write(tmp_path / name, [] if "empty" in name else ["Some text"])
    assert run(["prepare", "--out", "data", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_pieces_of_a_split_file_are_one_language(tmp_path, capsys):
    pieces = [write(tmp_path / f"news.sw.{suffix}", [f"Habari {suffix}"]) for suffix in ("aa", "ab", "ac")]
    assert prepared(tmp_path, mono=pieces).manifest.languages == ("sw",)
    assert run(["prepare", "--mono", write(tmp_path / "news.aa", ["Habari"]), "--out", str(tmp_path / "data")]) == 2
    assert "shows no language" in capsys.readouterr().err
