import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from mlpt.evaluation.findings import upper_and_lower
from mlpt.evaluation.floors import label_standing, label_tallies, translation_standing
from mlpt.evaluation.metrics.classification import entity_f1, tag_accuracy
from mlpt.support.console import reporting
from mlpt.training.monitoring.comparison import say_verdicts

TAGS = st.sampled_from(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=6))
def test_tallies_add_up_to_the_plain_scores(sentences):
    predicted, gold = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    found = {name: tally.value for name, tally in label_tallies(predicted, gold, by_entity=True).items()}
    assert found["entity_f1"] == pytest.approx(entity_f1(predicted, gold))
    assert found["accuracy"] == pytest.approx(tag_accuracy(predicted, gold))
    precision, recall = found["precision"], found["recall"]
    assert found["entity_f1"] * (precision + recall) == pytest.approx(2 * precision * recall)


@pytest.mark.parametrize(
    ("count", "mended", "spoiled", "verdict"),
    [
        (400, 0, 0, "no better"),
        (400, 12, 8, "no better"),
        (400, 0, 40, "worse"),
        (400, 15, 0, "barely better"),
        (400, 100, 10, "clearly better"),
        (15, 6, 0, "too few sentences"),
    ],
)
def test_the_verdict_follows_from_the_size_and_the_certainty_of_the_lead(count, mended, spoiled, verdict):
    rare = count * 2 // 5
    gold = [["rare"]] * rare + [["usual"]] * (count - rare)
    predicted = [["rare"]] * mended + [["usual"]] * (count - mended - spoiled) + [["rare"]] * spoiled
    standing = label_standing([predicted], gold, by_entity=False)
    assert (standing.verdict, standing.floor) == (verdict, "always answering “usual”")
    assert standing.floors["accuracy"].value == 60


def test_a_run_that_beats_a_low_floor_is_told_that_it_is_still_weak(capfd):
    gold = [["B-PER", "O", "O"]] * 100
    standings = {f"{hits}": label_standing([gold[:hits] + [["O"] * 3] * (100 - hits)], gold, True) for hits in (20, 80)}
    with reporting():
        say_verdicts(standings)
    weak, good = capfd.readouterr().err.splitlines()
    assert "clearly better than marking no word at all, but still weak: 20 " in weak and "at all: 80 " in good


def test_words_of_the_right_language_do_not_make_up_for_matching_less_than_a_copy():
    dice = np.random.default_rng(0)
    words = ["wa" + "".join(dice.choice(list("kilmotu"), 5)) for _ in range(30)]
    names = [f"Dr Jane {line} Roe" for line in range(60)]
    sources = [f"{name} says hers was sent by cargo" for name in names]
    chosen = [dice.choice(words, 8) for _ in names]
    references = [f"{name} {' '.join(own)}" for name, own in zip(names, chosen, strict=True)]
    output = [" ".join(f"{word}ni" for word in own) for own in chosen]
    standing = translation_standing(sources, output, references, "sw")
    assert standing.floors["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(sources, [references]).score)
    assert standing.estimates["chrf_pp"].value > standing.floors["chrf_pp"].value + 10
    assert standing.verdict == "worse"
    assert translation_standing(sources, references, references, "sw").verdict == "clearly better"


@given(st.lists(st.floats(0, 100), min_size=2, max_size=50))
def test_typical_examples_are_in_order_and_not_the_extremes(qualities):
    upper, lower = upper_and_lower(qualities)
    assert min(qualities[line] for line in upper) >= max(qualities[line] for line in lower)
    extremes = set(np.argsort(qualities, kind="stable")[[0, -1]])
    assert {*upper}.isdisjoint(lower) and (len(qualities) < 10 or extremes.isdisjoint([*upper, *lower]))
