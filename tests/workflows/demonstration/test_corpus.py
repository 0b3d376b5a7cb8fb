import pytest
from babel import Locale

from mlpt.data.readers.lines import read_lines
from mlpt.workflows.demonstration.corpus import MANIFEST, write_corpus
from mlpt.workflows.demonstration.phrases import choose_languages, meanings, phrase


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_corpus(folder, choose_languages(6))
    return folder


def lines(paths):
    return [line for path in paths for line in read_lines(path)]


def test_no_two_meanings_read_the_same():
    for locale in map(Locale, ("en", "sw")):
        phrases = [phrase(meaning, locale) for topic in meanings().values() for meaning in topic]
        assert all(phrases) and len(set(phrases)) == len(phrases)


def test_held_out_phrases_are_in_no_other_file(corpus):
    training, valid, test = (set(lines(corpus.rglob(f"{split}.*"))) for split in ("train", "valid", "test"))
    assert len(training) > 10_000 and (len(valid), len(test)) == (200, 400)
    assert not training & (valid | test) and not valid & test


def test_pretraining_has_swahili_text_but_no_swahili_pairs(corpus):
    manifest = (corpus / MANIFEST).read_text()
    mono, parallel = manifest.split("parallel:")
    assert "train.sw" in mono and "sw" not in parallel and "swahili" not in manifest


def test_pairs_are_translations_of_each_other(corpus):
    english, german = (lines([corpus / "pairs" / "de" / f"train.{language}"]) for language in ("en", "de"))
    weeks = [pair for pair in zip(english, german, strict=True) if pair[0].endswith(" weeks ago")]
    assert weeks and all(translation == f"vor {text.split()[0]} Wochen" for text, translation in weeks)
