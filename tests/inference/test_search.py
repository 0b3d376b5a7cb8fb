"""Searching long documents, with vectors that count words in place of a model's."""

import zlib

import docx
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.texts import read_documents
from mlpt.inference.search import Index
from mlpt.support.console import reporting
from mlpt.support.errors import UserError


def word_counts(texts):
    vectors = np.zeros((len(texts), 4096), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        np.add.at(vector, [zlib.crc32(word.encode()) % 4096 for word in text.split()], 1)
    return vectors


def story(name, count):
    return [f"The {name}{at} met {name}{at}b there." for at in range(count)]


def test_a_document_is_found_by_its_last_sentence_or_by_a_run_of_them():
    cats, dogs = story("cat", 200), story("dog", 200)
    index = Index([" ".join(cats), "", "\n\n".join(dogs), "One line. And more."], word_counts)
    queries = cats[-1], " ".join(dogs[50:54]), "One"
    found = index.search(word_counts(queries), 9)
    assert [(hits[0].document, hits[0].line, hits[0].text) for hits in found] == [
        (0, 0, cats[-1]),
        (2, 100, queries[1]),
        (3, 0, "One line. And more."),
    ]
    assert all(sorted(hit.document for hit in hits) == [0, 2, 3] for hits in found)
    assert found[1][0].score == pytest.approx(1)


def test_a_wrapped_sentence_is_whole_and_chinese_gains_no_spaces():
    wrapped, chinese = "\n".join([*story("cat", 20), "A bird sat", "on the roof."]), "他来了。她走了。" * 20
    index = Index([wrapped, chinese], word_counts)
    (bird,), (pair,) = index.search(word_counts(["bird roof.", "他来了。 她走了。"]), 1)
    assert (bird.line, bird.text) == (20, "A bird sat on the roof.") and pair.text.startswith("他来了。她走了。")


@given(st.lists(st.sampled_from(["Word", "small", ". ", " ", "\n", "。", "x" * 700, "?"]), min_size=1, max_size=150))
def test_every_character_is_searched_in_sentences_of_bounded_length(parts):
    text = "".join(["Start", *parts])
    sentences = Index([text], word_counts)._texts
    assert "".join("".join(sentences).split()) == "".join(text.split()) and max(map(len, sentences)) <= 600


def test_a_folder_gives_the_text_of_every_format(tmp_path, capsys):
    cue = "00:00:01{0}000 --> 00:00:02{0}000\nGood <i>morning</i>\n"
    unit = '<trans-unit id="1"><source>Good</source><target>morning</target></trans-unit>'
    files = {
        "a.txt": "Good\r\n\r\nmorning",
        "README.md": "# Good\n\n*morning*",
        "a.html": "<h1>Good</h1><script>x</script><p>morning",
        "a.srt": f"1\n{cue.format(',')}",
        "a.vtt": f"WEBVTT\n\n{cue.format('.')}",
        "a.po": 'msgid "Good"\nmsgstr "morning"\n',
        "a.xlf": f'<xliff version="1.2"><file source-language="en"><body>{unit}</body></file></xliff>',
        "deep/a.tsv": "Good\tmorning",
        "foreign.html": '<html lang="de"><p lang="en">Good</p><p translate="no">morning</p></html>',
        "a.jsonl": '{"id": 1, "text": "G\\u006fod", "more": ["morning"]}',
        "a.tmx": '<tmx><body><tu><tuv xml:lang="en"><seg>Good morning</seg></tuv></tu></body></tmx>',
        "settings.json": '{\n"width": 3\n}',
        "cache.sqlite": "SQLite format 3" + "\0" * 50,
        "blank.txt": " \n",
        "scan.pdf": "%PDF",
    }
    (tmp_path / "deep").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    (word := docx.Document()).add_paragraph("Good morning")
    word.save(tmp_path / "a.docx")
    (book := openpyxl.Workbook()).active.append(["Good", "morning"])
    book.save(tmp_path / "a.xlsx")
    with reporting(True):
        documents = list(read_documents([tmp_path, tmp_path / "a.txt"]))
    assert [document.text for document in documents] == ["Good morning"] * 13
    assert capsys.readouterr().err.count("is left out") == 3
    (tmp_path / "old.txt").write_bytes("Café".encode("cp1252"))
    with pytest.raises(UserError, match=r"old.txt, line 1: the encoding"):
        list(read_documents([tmp_path]))
    with pytest.raises(UserError, match="not plain text"):
        list(read_documents([tmp_path / "scan.pdf"]))
