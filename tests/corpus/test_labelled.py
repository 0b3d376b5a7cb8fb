import pytest

from mlpt.corpus.labelled import Labelled, Tagged, read_labelled, read_tagged
from mlpt.errors import UserError


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", 'text,label\n"Café, bitte",None\nzwei,b\n', "utf-8"),
        ("a.csv", "My labels\r\n\r\nID;Label;Text\r\n1;None;Cafe\u0301, bitte\r\n;;\r\n2;b;zwei", "utf-8-sig"),
        ("a.tsv", 'category\ttext\nNone\t"Café,\nbitte"\nb\tzwei\n', "utf-16"),
        ("a.jsonl", '{"sentence": "Café, bitte", "label": "None"}\n{"label": "b", "sentence": "zwei"}\n', "utf-8"),
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_labelled(tmp_path / name) == [Labelled(("Café, bitte",), "None"), Labelled(("zwei",), "b")]


def test_sentence_pairs_keep_their_order_and_language(tmp_path):
    (tmp_path / "xnli.tsv").write_text("language\tgold_label\tsentence2\tsentence1\nsw\tneutral\tb\ta\n")
    assert read_labelled(tmp_path / "xnli.tsv") == [Labelled(("a", "b"), "neutral", "sw")]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_labelled, "text,label\none, two,a\n", "line 2: 3 cells"),
        (read_labelled, "text,label\none,\n", "line 2: 'label' is empty"),
        (read_labelled, "text,label\none,a\ntwo,#N/A\n", "line 3: '#N/A' marks an error"),
        (read_labelled, "text,label,Label\none,a,b\n", "line 1: two columns are called 'label'"),
        (read_labelled, "one,a\n", "needs a header"),
        (read_tagged, "New B-LOC\nYork\n", "line 2: expected a word and its tag"),
    ],
)
def test_a_doubtful_file_is_refused_by_line(tmp_path, read, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv")


def test_conllu_gives_words_and_no_multiword_tokens_or_empty_nodes(tmp_path):
    rows = ("1-2", "im", "_"), ("1", "in", "ADP"), ("2", "dem", "DET"), ("2.1", "ist", "AUX"), ("3", "5 000", "NUM")
    lines = ("\t".join([number, word, "_", tag, *"______"]) for number, word, tag in rows)
    (tmp_path / "a.conllu").write_text("\n".join(["# text = im 5 000", *lines]))
    assert read_tagged(tmp_path / "a.conllu") == [Tagged(("in", "dem", "5 000"), ("ADP", "DET", "NUM"))]


@pytest.mark.parametrize(
    ("read", "file", "count"),
    [
        (read_labelled, "sib200/swh_Latn/train.tsv.gz", 701),
        (read_labelled, "nusax-senti/javanese/train.csv.gz", 500),
        (read_tagged, "ud-pud/fr_pud-ud-test.conllu.gz", 1000),
        (read_tagged, "masakhaner/yor/train.txt.gz", 2171),
    ],
)
def test_real_sets_have_their_published_counts(corpora, read, file, count):
    assert len(read(corpora / file)) == count
