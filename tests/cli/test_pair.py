"""`mlpt pair` and `prepare --documents`."""

import csv
import json
import tarfile

import docx
import openpyxl
import pytest

from mlpt.cli.main import run
from mlpt.data.readers.formats import open_table
from mlpt.data.readers.lines import read_lines
from mlpt.data.sources import corpora_of_arguments
from mlpt.data.store import Store
from mlpt.documents.formats import FORMATS
from mlpt.workflows import pair, prepare
from tests.data.parallel.invented import sentences, translated

STORY = sentences(8)
PARAGRAPHS = [" ".join(STORY[:3]), STORY[3], " ".join(STORY[4:])]


def save(path, paragraphs):
    def each(form):
        return "".join(form.format(text=text, n=n) for n, text in enumerate(paragraphs, 1))

    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".docx":
        document = docx.Document()
        for text in paragraphs:
            document.add_paragraph(text)
        document.save(path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [(0, "text"), *enumerate(paragraphs, 1)]:
            book.active.append(row)
        book.save(path)
    else:
        units = each('<trans-unit id="{n}"><source>Old</source><target>{text}</target></trans-unit>')
        forms = {
            ".html": each("<p><b>{text}</b></p>"),
            ".srt": each("{n}\n00:00:{n}0,000 --> 00:00:{n}5,000\n{text}\n\n"),
            ".vtt": "WEBVTT\n\n" + each("00:{n}0.000 --> 00:{n}5.000\n{text}\n\n"),
            ".po": each('msgid "Message {n}"\nmsgstr "{text}"\n\n'),
            ".pot": each('msgid "{text}"\nmsgstr ""\n\n'),
            ".xlf": f'<xliff version="1.2"><file source-language="en"><body>{units}</body></file></xliff>',
            ".csv": "id,text\n" + each("{n},{text}\n"),
            ".tsv": "id\ttext\n" + each("{n}\t{text}\n"),
        }
        path.write_text(forms.get(path.suffix) or each("{text}\n\n"), "utf-8")
    return path


@pytest.mark.parametrize("suffix", sorted({*FORMATS, ".txt"} - {".markdown", ".htm", ".xliff"}))
def test_each_format_gives_the_same_pairs(tmp_path, suffix):
    source = save(tmp_path / "story.en.md", PARAGRAPHS)
    paired = pair(source, save(tmp_path / f"story.ru{suffix}", [*map(translated, PARAGRAPHS)]))
    assert [(own.source, own.target) for own in paired.pairs] == [(text, translated(text)) for text in STORY]


def test_json_counts_lines_from_zero_with_the_blank_ones(tmp_path, capsys):
    (tmp_path / "a").write_text("\n".join([STORY[0], "", *STORY[1:]]))
    (tmp_path / "b").write_text("\n".join(map(translated, [" ".join(STORY[:2]), *STORY[2:]])), "utf-8")
    assert run(["pair", str(tmp_path / "a"), str(tmp_path / "b"), "--lines", "--json"]) == 0
    rows = [*map(json.loads, capsys.readouterr().out.splitlines())]
    assert [(row["source_lines"], row["target_lines"]) for row in rows[:2]] == [([0, 2], [0]), ([3], [1])]
    assert all(0.5 < row["score"] <= 1 for row in rows)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_sheet_holds_no_formula_and_is_read_back_unchanged(tmp_path, suffix):
    texts = [*STORY, "=SUM(A1:A9) adds", "- Who is there?", '"Yes," said @ana; twice.', "+254 is a code"]
    files = save(tmp_path / "a.en", texts), save(tmp_path / "a.ru", [*map(translated, texts)])
    pair(*files, lines=True, out=(out := tmp_path / f"pairs.{suffix}"))
    if suffix == "xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(out).active["A"]} == {"s"}
    else:
        rows = csv.reader(out.read_text("utf-8").splitlines(), delimiter="," if suffix == "csv" else "\t")
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    table = open_table(*corpora_of_arguments("parallel", [str(out)]))
    assert table.languages == ["en", "ru"]
    assert [list(cells) for _, cells in table.rows] == [[text, translated(text)] for text in texts]


def test_prepare_pairs_folders_and_accounts_for_what_it_leaves_out(tmp_path):
    for seed in range(4):
        story = sentences(30, seed)
        save(tmp_path / f"en/{seed}_story.md", story)
        other = story[:-1] if seed < 3 else sentences(30, 99)
        save(tmp_path / f"ru/{seed}_skazka.md", [*map(translated, other)])
    save(tmp_path / "en/7_alone.md", STORY)
    data = prepare(tmp_path / "data", documents=[tmp_path / "en", tmp_path / "ru"])
    assert data.examples + data.valid_examples == 3 * 29
    assert data.by_language["en"]["dropped"] == {"unpaired": 33}
    lone = next(Store(data.folder).dropped())
    assert str(lone).startswith(f"{tmp_path}/en/0_story.md, paragraph 30\tunpaired\ten\t")
    notes = "\n".join(data.notes)
    assert "Paired 4 documents with their translations: 87 pairs" in notes
    assert "7_alone.md" in notes and "3_skazka.md" in notes and "2_skazka.md" not in notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pair one.md two.md --out one.md", "End the name"),
        ("pair one.md two.md --out old.csv", "exists already"),
        ("pair one.md empty.md", "empty.md holds no text"),
        ("pair one.md scan.pdf", "Save it as DOCX"),
        ("prepare --documents en=one.md two.md --out data", "Write LANG=two.md"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name in "one.md", "two.md", "old.csv", "scan.pdf":
        save(tmp_path / name, STORY)
    (tmp_path / "empty.md").touch()
    assert run(arguments.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_real_articles_and_storybooks(corpora, tmp_path):
    links = (corpora / "text-berg" / f"dev.{suffix}.gz" for suffix in ("de", "fr", "defr"))
    found = [f"{own.source_lines}:{own.target_lines}" for own in pair(next(links), next(links), lines=True).pairs]
    assert len({*found} & {*read_lines(next(links))}) > 0.89 * len(found)
    with tarfile.open(corpora / "storybooks/sbc-source-cc-by.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    pairs = pair(tmp_path / "en", tmp_path / "am").pairs
    assert len({own.target_file for own in pairs}) == 29
    assert sum(bool(own.source and own.target) and own.score > 0.9 for own in pairs) > 0.95 * len(pairs)
