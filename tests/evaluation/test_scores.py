import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.labelled.tags import entities
from mlpt.evaluation.metrics.bootstrap import Tally
from mlpt.evaluation.metrics.classification import entity_f1
from mlpt.evaluation.metrics.language_identifier import LanguageIdentifier
from mlpt.evaluation.metrics.rouge import common_subsequence_length, rouge
from mlpt.evaluation.tasks.retrieval import retrieve


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_the_common_subsequence_is_that_of_the_usual_table(first, second):
    table = np.zeros((len(first) + 1, len(second) + 1), int)
    for row, column in np.ndindex(len(first), len(second)):
        diagonal = table[row, column] + (first[row] == second[column])
        table[row + 1, column + 1] = max(diagonal, table[row, column + 1], table[row + 1, column])
    assert common_subsequence_length(first, second) == table[-1, -1]


@pytest.mark.parametrize("words", ["a b c d e", "я ты он мы вы", "मैं तुम वह हम आप", "我 你 他 她 它"])
def test_rouge_is_the_same_in_every_script(words):
    a, b, c, d, e = words.split()
    assert rouge(f"{a} {b} {d} {c}.", f"{a} {b} {c} {e}") == pytest.approx((75, 100 / 3, 75))


def test_an_entity_is_right_only_with_its_type_and_both_ends():
    assert entities(["I-PER", "I-PER", "B-PER", "I-LOC", "O"]) == {("PER", 0, 2), ("PER", 2, 3), ("LOC", 3, 4)}
    assert entity_f1([["B-PER", "O", "B-LOC", "B-ORG"]], [["B-PER", "I-PER", "B-LOC", "O"]]) == 40


def test_the_interval_of_a_mean_is_the_textbook_one_and_the_test_is_paired():
    random = np.random.default_rng(0)
    values, noise = random.normal(50, 20, 400), random.normal(0, 1, 400)
    first, level, better = (
        Tally.mean_of(each).estimate() for each in (values, values + noise - noise.mean(), values + noise + 0.5)
    )
    assert first.interval == pytest.approx((values.mean() - 1.96, values.mean() + 1.96), abs=0.25)
    assert better.p_value(first) < 0.01 and level.p_value(first) > 0.9


def test_centring_finds_translations_that_a_language_offset_hides():
    meanings = np.random.default_rng(0).normal(size=(50, 16)).astype(np.float32)
    right = {name: (retrieve(meanings + 9, meanings - 9, name) == range(50)).mean() for name in ("cosine", "centred")}
    assert right["cosine"] < 0.8 and right["centred"] == 1


def test_output_in_another_language_or_without_letters_is_wrong():
    identifier = LanguageIdentifier({"en": ["the dog is running there"], "de": ["der Hund läuft dort schnell"]})
    wrong = identifier.are_wrong(["der Hund", "the dog", "...", "12"], ["der Hund"] * 3 + ["12"], "de")
    assert wrong.tolist() == [False, True, True, False]
