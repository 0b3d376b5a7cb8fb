"""Stems, and the word translations that are learned from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.parallel.lexicon import Lexicon
from mlpt.data.parallel.stems import Stems


def ids(text):
    return Stems.of([text]).ids.tolist()


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("Translated", "transport"),
        ("Ẹ̀kọ́", "eko"),
        ("co\u00adop", "coop"),
        ("٢٠٢٤", "2024"),
        ("a，b", "a , b"),
        ("학교에", "학교가"),
    ],
)
def test_a_stem_ignores_endings_case_and_accents(text, same):
    assert ids(text) == ids(same)


@pytest.mark.parametrize(
    ("text", "count"), [("It's 10.", 5), ("我爱你", 3), ("กินข้าว", 5), ("किताब पढ़ो", 2), (" \t", 0)]
)
def test_each_script_is_cut_its_own_way(text, count):
    assert len(set(ids(text))) == count


@given(st.lists(st.text(st.characters(exclude_categories=["Lo", "Lm"]) | st.sampled_from("ab \u0301中"))))
def test_a_sentence_has_the_same_stems_whatever_stands_beside_it(texts):
    stems = Stems.of(texts)
    assert [stems.cut(row, row + 1).ids.tolist() for row in range(len(stems))] == list(map(ids, texts))


def test_a_pair_does_not_vouch_for_itself():
    animals = {"dog": "mbwa", "cat": "paka", "cow": "ngombe", "goat": "mbuzi", "hen": "kuku", "lion": "simba"}
    verbs = {"eats": "anakula", "runs": "kimbia", "sleeps": "lala", "sings": "imba", "falls": "huanguka"}
    pairs = [(f"{a} {b}", f"{animals[a]} {verbs[b]}") for a in animals for b in verbs] + [("dog barks", "mbwa bweka")]
    sources, targets = map(Stems.of, zip(*pairs, strict=True))
    lexicon, last = Lexicon.learn(sources, targets), len(pairs) - 1

    def linked(owner):
        owners = np.full(2, owner)
        found = lexicon.translations(sources.ids[-2:], targets.ids[-2:], owners, owners)
        return {(source, target) for source, target, lift, _ in zip(*found, strict=True) if lift > 1}

    assert linked(-1) == {(0, 0), (1, 1)}
    assert linked(last) == {(0, 0)}
