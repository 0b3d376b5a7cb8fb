import pytest

from mlpt.config import load_config
from mlpt.objectives import word_by_word
from mlpt.objectives.backtranslation import unpaired
from mlpt.objectives.word_by_word import ROUGH, bridged_directions
from mlpt.training.curriculum import Curriculum
from tests.model.padded import unpack
from tests.objectives.updates import Bench
from tests.toy import Table, random_table, toy_store, toy_vocabulary


@pytest.mark.parametrize(
    "corpora, expected",
    [
        ({"en de": 20, "en it": 20, "fr": 90}, "fr-en en-fr"),
        ({"en de": 20, "de": 5, "fr": 9, "it": 9}, "fr-de de-fr it-de de-it"),
        ({"en": 20, "fr": 30}, "en-fr fr-en"),
        ({"en de": 20, "de": 5}, ""),
        ({"en": 20}, ""),
    ],
)
def test_each_language_without_pairs_is_joined_to_the_one_with_most_text(tmp_path, corpora, expected):
    store = toy_store(tmp_path, *(random_table(*each) for each in corpora.items()))
    assert [*map("-".join, bridged_directions(store))] == expected.split()


def test_the_source_is_the_text_put_through_the_dictionary_from_its_own_language(tmp_path, monkeypatch):
    dictionaries = {("en", "fr"): {"kana": "tori", "sura": "muno"}, ("fr", "en"): {"tori": "kana", "muno": "lero"}}
    monkeypatch.setattr(word_by_word, "dictionary_of", lambda _, *way: dictionaries[way])
    english, french = toy_vocabulary().encode(["kana sura.", "muno tori sino"])
    store = toy_store(tmp_path, Table(["en"], [[english]] * 9), Table(["fr"], [[french]] * 9))
    bench = Bench(store, kinds=[ROUGH], objectives={"word_by_word": {"rate": 0, "shuffle_words": 0}})
    update, gradients = bench.run({"word_by_word": 1})
    (batch,), view = update.batches, bench.objectives["word_by_word"].source
    sources = [store.vocabulary.decode(ids[1:-1]) for ids in unpack(batch.views[view])]
    targets = [store.vocabulary.decode(ids[1:]) for ids in unpack(batch.forced[view].inputs)]
    assert {*zip(sources, targets, strict=True)} == {("tori muno.", "kana sura."), ("lero kana sino", "muno tori sino")}
    assert gradients["model.embedding"].any()


@pytest.mark.parametrize("weight, written", [(0, {"en", "de"}), (1, {"en", "de", "fr"})])
def test_only_a_language_that_it_has_taught_is_written_and_back_translated(tmp_path, weight, written):
    store = toy_store(tmp_path, random_table("en de", 20), random_table("en", 5), random_table("fr", 20))
    config = load_config("tiny", [f"objectives.word_by_word.weight={weight}"])
    curriculum = Curriculum(config, store, store.vocabulary)
    practised = curriculum.streams[unpaired(zero_shot=True)].languages
    assert curriculum.target_languages(config.train.steps) == written
    assert {store.vocabulary.languages[index] for index in practised.ravel()} == written
