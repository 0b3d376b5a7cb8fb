import pytest

from mlpt.data.labelled.encoding import TaskData
from mlpt.data.labelled.examples import Labelled, Tagged, read_labelled, read_tagged
from mlpt.support.errors import UserError
from tests.data.helpers import vocabulary, workbook, write

HEADER, ROWS = ["text", "label"], [["wet", "water"], ["ill", "health"], ["dry", "water"]]
EXAMPLES = [Labelled((text,), label) for text, label in ROWS]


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
        (read_labelled, "text,label\na,0\nb,1\nc,n/a\nd,n/a\ne,1\n", "line 4: the label is 'n/a', where the others"),
        (read_labelled, "text,label\na,0\nb,1\nc,about 1\n", "line 4: the label is 'about 1'"),
        (read_labelled, "one,a\n", "needs a header"),
        (read_tagged, "New B-LOC\nYork\n", "line 2: expected a word and its tag"),
    ],
)
def test_a_doubtful_file_is_refused_by_line(tmp_path, read, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("Good good good. ｇｏｏｄ good", "good good good good good"),
        ("not_spam NOT-SPAM spam not_spam", "not_spam not_spam spam not_spam"),
        ("1.0 1 +1 0.0 -1.00 1.0", "1 1 1 0 -1 1"),
        ("1,0 1 0,0", "1 1 0"),
        ("1,0 1 0,1", "1,0 1 0,1"),
        ("1.1 1.10 10 A A- A+", "1.1 1.10 10 A A- A+"),
    ],
)
def test_labels_that_mean_the_same_are_one_class(tmp_path, typed, labels):
    write(tmp_path / "a.csv", ["text,label", *(f'text,"{label}"' for label in typed.split())])
    assert [example.label for example in read_labelled(tmp_path / "a.csv")] == labels.split()


def test_tags_are_merged_only_where_their_case_tells_nothing(tmp_path):
    write(tmp_path / "a.txt", [f"word {tag}" for tag in ("B-PER", "b-per", "O", "o", "NOUN", "Noun", "VB", "Vb")])
    assert read_tagged(tmp_path / "a.txt")[0].tags == ("B-PER", "B-PER", "O", "O", "NOUN", "NOUN", "VB", "Vb")


def test_the_files_of_a_task_share_their_classes(tmp_path):
    train = write(tmp_path / "train.en.csv", ["text,label", "a,Yes", "b,Yes", "c,0"])
    valid = write(tmp_path / "valid.en.jsonl", ['{"text": "d", "label": "yes"}', '{"text": "e", "label": 0.0}'])
    task = TaskData.read([train], [valid])
    assert (task.labels, [example.label for example in task.examples["valid", "en"]]) == (("0", "Yes"), ["Yes", "0"])


@pytest.mark.parametrize("total", [",Total,3", "Total,3,3", ",TOTAL:,", "Total,,3 rows", ",3,Total", "合计,,3"])
def test_a_total_row_is_no_example(tmp_path, total):
    write(tmp_path / "a.csv", ["id,text,label", *(f"1,{text},{label}" for text, label in ROWS), total])
    assert read_labelled(tmp_path / "a.csv") == EXAMPLES


def test_total_may_be_a_text_or_a_class(tmp_path):
    write(tmp_path / "a.csv", ["label,text", "total,12.50", "total,9.99", "word,Sum", "word,Total"])
    write(tmp_path / "b.csv", ["text,label", "Total,word", "Tax,word"])
    assert [len(read_labelled(tmp_path / name)) for name in ("a.csv", "b.csv")] == [4, 2]


def test_every_sheet_with_the_columns_is_read(tmp_path):
    legend, counts = [["water", "Wells and pumps"], ["health", "Clinics"]], [["water", 2], ["health", 1]]
    later = [["Second round"], ["Label", "Text"], ["Water", "dry_x000D_"]]
    path = workbook(tmp_path / "a.xlsx", Legend=legend, March=[HEADER, *ROWS[:2]], April=later, Counts=counts)
    assert read_labelled(path) == EXAMPLES


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"More": ROWS}, "'More' has rows like those of 'Main', but not its header"),
        ({"More": [["remark", "kind"], *ROWS]}, "'More' has rows like those of 'Main', but not its header"),
        ({"Test": [HEADER, *ROWS]}, "'Main' and 'Test' are different splits"),
        ({"More": [HEADER, ["wet"]]}, "sheet 'More', line 2: 'label' is empty"),
    ],
)
def test_a_doubtful_sheet_is_refused_by_name(tmp_path, sheets, message):
    with pytest.raises(UserError, match=message):
        read_labelled(workbook(tmp_path / "a.xlsx", Main=[HEADER, *ROWS], **sheets))


def test_a_text_past_the_limit_is_refused(tmp_path):
    task = TaskData.read([write(tmp_path / "a.en.csv", ["text,label", "cat,a", "dog " * 70_000 + ",b"])], [])
    with pytest.raises(UserError, match=r"starts with 'dog dog .* the limit is 65,536"):
        task.store(tmp_path / "task", vocabulary())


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
