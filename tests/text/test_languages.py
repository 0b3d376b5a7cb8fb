import pytest

from mlpt.support.errors import UserError
from mlpt.text.language_names import language_of_loose_title, language_of_name, language_of_path, language_of_title
from mlpt.text.languages import canonical, script_of, tag_among


@pytest.mark.parametrize(
    ("tag", "spellings"),
    [
        ("sw", "sw swa swh_Latn SW sw-KE"),
        ("zh", "zho zho-CN zho_Hans cmn cmn_Hani"),
        ("zh-Hant", "zho-TW zh_Hant"),
        ("sr", "srp-Cyrl sr"),
        ("sr-Latn", "srp_Latn sr-latn"),
        ("mn", "mon khk_Cyrl"),
        ("no", "no nor"),
        ("nan", "nan"),
        ("ko", "kor kor_Hang ko-Kore"),
        ("ur", "urd_Arab ur-Aran"),
        *((code, f"{code}_Arab") for code in ("pbt", "acm", "acq", "azb", "ajp")),
        ("pbt-Latn", "pbt_Latn"),
        ("tw", "twi twi_Latn"),
        ("ak", "aka aka_Latn"),
        ("fat", "fat_Latn"),
        ("qaa", "qaa_Latn"),
    ],
)
def test_spellings_of_one_language(tag, spellings):
    assert {canonical(code) for code in [tag, *spellings.split()]} == {tag}


@pytest.mark.parametrize("code", ["", "english", "xx", "und", "de de"])
def test_what_is_no_code_is_refused(code):
    with pytest.raises(UserError, match="language"):
        canonical(code)


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("train.de", "de"),
        ("sw.txt", "sw"),
        ("hi_rom.txt", "hi-Latn"),
        ("newstest2019-ref-2.spa.txt", "es"),
        ("newstest2019-ref.eng-GB.txt", "en"),
        ("news.2020.cs.shuffled.deduped", "cs"),
        ("Books.de-en.en", "en"),
        ("train.de.tok", "de"),
        ("topics.sw.csv.gz", "sw"),
        ("sw.tar.gz", "sw"),
        ("ref.bak.txt", "ba"),
        *((name, None) for name in ("corpus.tar", "corpus.tar.gz", "corpus.zip")),
        *((name, None) for name in ("train.src", "val.txt", "dev.raw", "all.tgt", "train.en-de", "my.corpus.txt")),
    ],
)
def test_the_language_in_a_file_name(name, language):
    assert language_of_name(name) == language


def test_the_language_in_a_column_title():
    titles = {" DE ": "de", "Swahili": "sw", "zho_Hant": "zh-Hant", "src": None, "pos": None, "comment": None}
    assert {title: language_of_title(title) for title in titles} == titles
    titles = {"Kiswahili": "sw", "中文": "zh", "Swahili translation": "sw", "Swahili (Kenya)": "sw"}
    titles |= {
        "Chinese (Taiwan)": "zh-Hant",
        "Serbian (Latin)": "sr-Latn",
        "English notes": None,
        "English (old)": None,
    }
    assert {title: language_of_loose_title(title) for title in titles} == titles


@pytest.mark.parametrize(
    ("names", "languages"),
    [
        ("corpus.aa", [None]),
        ("xaa xab xac", [None] * 3),
        (" ".join(f"train.sw.a{letter}.gz" for letter in "abcdefghijklm"), ["sw"] * 13),
        ("train.aa train.ab train.af train.en", ["aa", "ab", "af", "en"]),
        ("train.af ab.txt train.kab", ["af", "ab", "kab"]),
    ],
)
def test_what_split_appends_is_no_language(tmp_path, names, languages):
    paths = [tmp_path / name for name in names.split()]
    for path in paths:
        path.touch()
    assert list(map(language_of_path, paths)) == languages


def test_a_language_that_langcodes_lacks_has_its_own_script():
    assert [script_of(code) for code in ("pbt", "ajp", "qaa", "tw")] == ["Arab", "Arab", "Latn", "Latn"]


def test_a_model_is_addressed_by_the_tags_that_it_stored():
    stored = "en", "ko-Hang", "pbt-Arab", "ak"
    codes = {"kor_Hang": "ko-Hang", "ko": "ko-Hang", "pbt": "pbt-Arab", "twi_Latn": "ak", "eng": "en", "deu": "de"}
    assert {code: tag_among(code, stored) for code in codes} == codes
    assert [tag_among(code, ["ak", "tw", "ko-Hang", "ko"]) for code in ("twi", "aka", "kor")] == ["tw", "ak", "ko"]
