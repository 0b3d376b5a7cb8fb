"""embed, search, align and fill-mask, on a small model that has learned the digits of three languages."""

import json

import numpy as np
import pytest
from lxml import etree

import mlpt
from mlpt.cli.main import run
from tests.training.jobs import DIGITS_RUN, NUMBERS, write_numbers


@pytest.fixture
def command(capfd):
    def output(name, *words):
        assert run([name, str(DIGITS_RUN), *map(str, words)]) == 0
        return capfd.readouterr().out.splitlines()

    return output


def test_embed_writes_a_vector_for_each_line_as_text_or_as_an_array(command, tmp_path):
    texts = ["one two three", "", "eins zwei drei"]
    (tmp_path / "lines").write_text("\r\n".join(texts), encoding="utf-16")
    expected = mlpt.load(DIGITS_RUN).embed(texts)
    np.testing.assert_allclose(np.loadtxt(command("embed", tmp_path / "lines")), expected, atol=1e-4)
    command("embed", tmp_path / "lines", "--out", tmp_path / "vectors.npy", "--normalize")
    vectors = np.load(tmp_path / "vectors.npy")
    assert vectors.shape == expected.shape and 0.8 < vectors[0] @ vectors[2] < 1
    assert run(["embed", str(DIGITS_RUN), str(tmp_path / "lines"), "--out", str(tmp_path / "vectors.npy")]) == 2


def test_search_finds_the_translation_in_a_language_never_paired_with_the_query(command, tmp_path):
    german, swahili = write_numbers(tmp_path, "documents", ["de", "sw"], 30, seed=5)
    (record,) = map(json.loads, command("search", german.read_text().splitlines()[6], swahili, "--top", 3, "--json"))
    assert len(record["hits"]) == 3 and record["hits"][0]["line"] == 7


def test_align_links_words_that_changed_places_and_draws_markup_as_text(command, tmp_path):
    (tmp_path / "pairs").write_text("one five nine ||| neun eins fünf\n\n<b>& one ||| <b>& eins\n")
    links = command("align", tmp_path / "pairs", "--picture", tmp_path / "links.svg")
    assert {"0-1", "1-2"} <= {*links[0].split()} <= {"0-1", "1-2", "2-0"} and links[1] == "" and len(links) == 3
    assert "<b>&" in [text.strip() for text in etree.parse(tmp_path / "links.svg").getroot().itertext()]


def test_fill_mask_suggests_words_of_the_sentences_language(command):
    (line,) = command("fill-mask", "eins zwei <mask> vier fünf", "--top", 3, "--json")
    assert sum(word in line for word in NUMBERS["de"]) > 4 and not any(word in line for word in NUMBERS["sw"])
    assert run(["fill-mask", str(DIGITS_RUN), "no gap here"]) == 2


def test_a_text_typed_in_another_encoding_is_refused(capsys):
    for name in ("search", "fill-mask"):
        with pytest.raises(SystemExit):
            run([name, str(DIGITS_RUN), "f\udcfcnf <mask>", "documents"])
        assert "not UTF-8" in capsys.readouterr().err


def test_a_line_break_in_a_file_name_breaks_no_line_of_output(command, tmp_path, capfd):
    (tmp_path / "two\nlines").write_text("eins\n")
    (hit,) = command("search", "one", tmp_path / "two\nlines")
    assert hit.endswith("two\\nlines:1\teins")
    assert run(["embed", str(DIGITS_RUN), "no\nfile"]) == 2
    assert capfd.readouterr().err == "mlpt: error: no\\nfile: No such file or directory.\n"


def test_a_folder_is_searched_and_embedded_by_whole_documents(command, tmp_path):
    (folder := tmp_path / "books").mkdir()
    (folder / "de.md").write_text("# null\n\n" + "Eins zwei drei vier.\n\n" * 40 + "*Neun acht sieben*.")
    (folder / "sw.txt").write_text("moja mbili\n\ntatu nne\n")
    best, other = (line.split("\t") for line in command("search", "Neun acht sieben.", folder))
    assert best == ["1.0000", f"{folder}/de.md#42", "Neun acht sieben."]
    assert other[1:] == [f"{folder}/sw.txt:1", "moja mbili tatu nne"]
    ((hit,),) = mlpt.load(DIGITS_RUN).index(folder).search(["Neun acht sieben."], top=1)
    assert (hit.file.name, hit.number) == ("de.md", 42)

    assert command("embed", folder, "--out", tmp_path / "books.npy") == [f"{folder}/de.md", f"{folder}/sw.txt"]
    (line,) = command("embed", folder / "sw.txt", "--documents")
    vectors = np.load(tmp_path / "books.npy")[1], np.array(line.split("\t")[1].split(), float)
    np.testing.assert_allclose(vectors, [mlpt.load(DIGITS_RUN).embed("moja mbili tatu nne")] * 2, atol=1e-4)
