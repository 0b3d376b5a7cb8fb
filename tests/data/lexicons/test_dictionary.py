import numpy as np
import pytest
import sacrebleu

from mlpt.data.inputs import Inputs
from mlpt.data.lexicons.dictionary import dictionary_of, has_sound_dictionary, word_by_word
from mlpt.data.prepare.folder import prepare
from mlpt.data.readers.lines import read_lines


def store_of(folder, **texts):
    for code, lines in texts.items():
        (folder / f"text.{code}").write_text("".join(f"{line}\n" for line in lines))
    return prepare(Inputs(mono=[str(folder / f"text.{code}") for code in texts]), folder / "data")


@pytest.mark.parametrize("seed", range(2))
def test_words_are_matched_by_their_company_from_a_few_that_are_spelled_alike(tmp_path, seed):
    random, count = np.random.default_rng(seed), 80
    english, german = (["".join(random.choice([*own], 5)) for _ in range(count)] for own in ("abcdefgh", "mnoprstu"))
    german[::5] = english[::5]
    followers = random.integers(count, size=(count, 4))

    def sentence(words):
        path = [random.integers(count)]
        path += (followers[path[-1], turn] for turn in random.integers(4, size=8))
        return " ".join(words[at] for at in path)

    store = store_of(tmp_path, en=[sentence(english) for _ in range(1500)], de=[sentence(german) for _ in range(1500)])
    there, back = dictionary_of(store, "en", "de"), dictionary_of(store, "de", "en")
    assert [there[word] for word in english] == german and [back[word] for word in german] == english


def test_a_language_with_no_common_word_gets_an_empty_dictionary(tmp_path):
    store = store_of(tmp_path, en=[f"the dog {word}" for word in "abcdef"], de=["ein Hund"])
    assert dictionary_of(store, "de", "en") == {} and not has_sound_dictionary(store, "de", "en")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Un chien, Rex (3 ans), boit l'eau.", "A dog, Rex (3 ans), boit water."),
        ("狗狗和猫", "dog dog 和猫"),
        ('un "chien" - 3.5 km', 'a "dog" - 3.5 km'),
        ("", ""),
    ],
)
def test_a_rough_translation_keeps_names_signs_and_the_capital(text, expected):
    assert word_by_word(text, {"un": "a", "chien": "dog", "l'eau": "water", "狗": "dog"}) == expected


@pytest.mark.slow
@pytest.mark.parametrize("code, is_usable", [("fr", True), ("cs", False)])
def test_captions_of_different_pictures_give_a_dictionary_whose_worth_is_known(corpora, tmp_path, code, is_usable):
    def captions(name):
        return list(read_lines(corpora / f"multi30k/{name}.gz"))

    store = store_of(tmp_path, **{"en": captions("train.en")[::2], code: captions(f"train.{code}")[1::2]})
    written = [word_by_word(text, dictionary_of(store, code, "en")) for text in captions(f"val.{code}")]
    score = sacrebleu.corpus_bleu(written, [captions("val.en")]).score  # the copied source has under 1
    assert (score > 10) == is_usable == has_sound_dictionary(store, "en", code)
