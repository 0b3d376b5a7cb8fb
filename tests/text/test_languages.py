import pytest

from mlpt.errors import UserError
from mlpt.text.language_names import language_of_loose_title, language_of_name, language_of_title
from mlpt.text.languages import canonical


@pytest.mark.parametrize(
    ("tag", "spellings"),
    [
        ("sw", "sw swa swh_Latn SW sw-KE"),
        ("zh", "zho zho-CN zho_Hans cmn"),
        ("zh-Hant", "zho-TW zh_Hant"),
        ("sr", "srp-Cyrl sr"),
        ("sr-Latn", "srp_Latn sr-latn"),
        ("mn", "mon khk_Cyrl"),
        ("no", "no nor"),
        ("nan", "nan"),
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
