"""Folders, patterns, sheets, encodings and regional varieties."""

import pytest

from mlpt.data.inputs import Inputs
from mlpt.data.readers.formats import open_table
from mlpt.support.errors import UserError
from mlpt.text.languages import tag_among
from tests.data.helpers import pairs, prepared, read, vocabulary, workbook, write, write_pairs


def tables(learned=(), **inputs):
    opened = map(open_table, Inputs(**inputs).corpora(learned))
    return [(table.languages, [list(cells) for _, cells in table.rows]) for table in opened]


def test_a_folder_of_documents_is_a_corpus_for_each_language_and_each_file_a_document(tmp_path):
    files = {"sw/cat.md": "Paka.\n\nMaziwa.", "sw/more/the-test.txt": "Moja.\n\nMbili.", "English/a.txt": "One."}
    beside = "README.md", "sw/.hidden.txt", "sw/.git/a.txt", "sw/cover.png", "sw/~$cat.docx"
    for name, text in (files | dict.fromkeys(beside, "No.")).items():
        write(tmp_path / name, [text])
    english, swahili = Inputs(mono=[str(tmp_path)]).corpora()
    table = open_table(swahili)
    numbers, texts = zip(*((number, text) for number, (text,) in table.rows if text), strict=True)
    assert (open_table(english).languages, table.languages) == (["en"], ["sw"])
    assert texts == ("Paka.", "Maziwa.", "Moja.", "Mbili.")
    assert [numbers[at + 1] - numbers[at] >= table.document_gap for at in range(3)] == [False, True, False]
    assert swahili.place(numbers[3]) == (str(tmp_path / "sw/more/the-test.txt"), 3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("{part}.{code}", [""]),
        ("{part}.{code}", ["*.en", "*.de"]),
        ("{code}/{part}.txt", ["en", "de"]),
        ("{code}/{part}.txt", [""]),
    ],
)
def test_files_in_folders_and_patterns_are_paired_by_name(tmp_path, name, arguments):
    for part in ("first", "second"):
        for code in ("en", "de"):
            write(tmp_path / name.format(part=part, code=code), [f"{part} {code}"])
    named = [tmp_path / argument for argument in arguments]
    assert read(*named) == [{"en": f"{part} en", "de": f"{part} de"} for part in ("first", "second")]
    write(tmp_path / name.format(part="extra", code="de"), ["Allein"])
    with pytest.raises(UserError, match=r"extra\.\w+ has no translation"):
        read(*named)


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test"),
        ("corpus", "dev"),
        ("a_train", "a_valid"),
        ("a", "test/a"),
        ("corpus", "flores_test"),
        ("train", "newstest2014"),
        ("bible", "devtest"),
        ("bible", "testset"),
    ],
)
def test_a_folder_never_brings_a_test_set_into_training(tmp_path, names):
    for name in names:
        write_pairs(tmp_path, pairs(2), name)
    with pytest.raises(UserError, match="different splits"):
        read(tmp_path)


def test_the_folders_above_a_pattern_are_no_split(tmp_path):
    for name in ("dev/train", "dev/extra"):
        write_pairs(tmp_path, pairs(2), name)
    assert len(read(tmp_path / "dev/*")) == 4


def test_a_language_whose_code_is_also_a_sounds_suffix_is_read(tmp_path):
    for name in ("a.en", "a.de", "a.snd"):
        write(tmp_path / name, ["Text"])
    assert read(tmp_path) == [dict.fromkeys(["de", "en", "sd"], "Text")]


def test_a_file_of_ascii_is_not_in_the_named_encoding(tmp_path):
    assert tables(mono=[write(tmp_path / "a.en", ["Water"])], encoding="utf-16-le") == [(["en"], [["Water"]])]


@pytest.mark.parametrize("name", ["cat.txt", "ch.1.txt", "war/a.txt"])
def test_a_word_that_is_also_a_code_relabels_nothing(tmp_path, name):
    write(tmp_path / "sw" / name, ["Moja."])
    with pytest.raises(UserError, match="may be in"):
        tables(mono=[str(tmp_path / "sw")])
    assert tables(mono=[f"sw={tmp_path}/sw"]) == [(["sw"], [["Moja."]])]


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        (("sw/en.srt", "sw/sw.srt"), ["en", "sw"]),
        (("a.en.hi.srt", "a.sw.forced.srt"), ["en", "sw"]),
        (("a.en.SDH.srt", "Let.It.Be.hi.srt"), ["en", "hi"]),
    ],
)
def test_subtitles_keep_the_language_of_their_name(tmp_path, names, languages):
    files = [write(tmp_path / name, ["1", "00:00:01,000 --> 00:00:02,000", "Hi."]) for name in names]
    assert tables(parallel=[files])[0][0] == languages


def test_an_empty_array_is_said_to_hold_no_text(tmp_path):
    with pytest.raises(UserError, match="holds no text"):
        read(write(tmp_path / "a.json", ["[ ]"]))


def test_a_storys_title_is_no_split(tmp_path):
    for title in ("the-train", "the-test"):
        write(tmp_path / "en" / f"{title}.md", [title])
    assert read(tmp_path, role="mono") == [{"en": "the-test"}, {"en": "the-train"}]


def test_the_apostrophe_that_guards_a_formula_is_no_text(tmp_path):
    assert read(write(tmp_path / "a.csv", ["en,de", "'- Yes,'Ja'"])) == [{"en": "- Yes", "de": "'Ja'"}]


def test_one_sheet_is_chosen_by_name(tmp_path):
    book = str(
        workbook(tmp_path / "a.xlsx", Train=[["en", "de"], ["One", "Eins"]], Test=[["en", "de"], ["Two", "Zwei"]])
    )
    assert tables(parallel=[[book]], sheet="train") == [(["en", "de"], [["One", "Eins"]])]
    manifest = write(tmp_path / "a.yaml", ["parallel: [{files: a.xlsx}]", "test: [{files: a.xlsx, sheet: Test}]"])
    assert [rows for _, rows in tables(manifest=manifest, sheet="Train")] == [[["One", "Eins"]], [["Two", "Zwei"]]]
    with pytest.raises(UserError, match=r"no sheet 'Trian'. It has: Train, Test"):
        tables(parallel=[[book]], sheet="Trian")
    with pytest.raises(UserError, match="none is named"):
        tables(parallel=[write_pairs(tmp_path, pairs(2))], sheet="Train")


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "5 € café"), ("shift_jis", "水です"), ("utf-16-le", "Вода H2O")]
)
@pytest.mark.parametrize(("name", "layout"), [("fr", "{}\n"), ("fr.csv", "text\n{}\n"), ("fr.md", "# {}\n")])
def test_an_encoding_is_for_the_files_that_are_not_utf8(tmp_path, encoding, text, name, layout):
    paths = [tmp_path / f"{start}.{name}" for start in ("first", "second")]
    for path, own in zip(paths, (encoding, "utf-8"), strict=True):
        path.write_bytes(layout.format(text).encode(own))
    found = tables(mono=[*map(str, paths)], encoding=encoding)
    assert [row for _, rows in found for row in rows] == [[text]] * 2
    with pytest.raises(UserError, match="--encoding cp1252"):
        tables(mono=[str(paths[0])])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"encoding": "base64"}, "no encoding 'base64'"), ({"varieties": ["pt"]}, "with its region")],
)
def test_a_wrong_option_is_named(inputs, message):
    with pytest.raises(UserError, match=message):
        Inputs(**inputs).corpora()


def test_only_the_named_varieties_stay_apart(tmp_path):
    row, both = ["Bus", "Ônibus", "Autocarro"], ["pt-BR", "pt-PT"]
    codes = "en-GB", "pt_br", "por-PT"
    units = "".join(f'<tuv lang="{code}"><seg>{text}</seg></tuv>' for code, text in zip(codes, row, strict=True))
    for files in (
        [write(tmp_path / f"a.{code}", [text]) for code, text in zip(codes, row, strict=True)],
        [write(tmp_path / "a.csv", ["English,Brazilian Portuguese,pt-PT", ",".join(row)])],
        [write(tmp_path / "a.tmx", [f"<tmx><tu>{units}</tu></tmx>"])],
        ["en,pt-BR,pt-PT=" + write(tmp_path / "a.tsv", ["\t".join(row)])],
    ):
        assert tables(parallel=[files], varieties=both) == tables(both, parallel=[files]) == [(["en", *both], [row])]
    with pytest.raises(UserError, match="--varieties"):
        read(tmp_path / "a.csv")


def test_varieties_get_tags_of_their_own_beside_the_plain_language():
    tokenizer = vocabulary().with_languages(["de-AT", "de-CH"])
    assert tokenizer.languages == (*vocabulary().languages, "de-AT", "de-CH")
    assert [tokenizer.language_index(code) for code in ("de", "de-DE", "deu_at", "de-CH")] == [0, 0, 2, 3]


def test_each_variety_is_a_target_of_its_own(tmp_path):
    corpora = [write_pairs(tmp_path, pairs(5), code, code) for code in ("de-AT", "de-CH")]
    tokenizer = prepared(tmp_path, parallel=corpora, varieties=["de-AT", "de-CH"]).vocabulary
    assert tokenizer.tag("deu_at") != tokenizer.tag("de-CH")
    with pytest.raises(UserError, match="It knows: de-AT de-CH en"):
        tokenizer.tag("de")


def test_a_plain_code_does_not_choose_between_two_varieties():
    assert tag_among("pt", ["en", "pt-BR", "pt-PT"]) == "pt"
    assert tag_among("pt", ["en", "pt-BR"]) == "pt-BR"
