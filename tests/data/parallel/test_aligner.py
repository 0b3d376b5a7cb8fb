"""The aligner, on an invented language that shares no spelling with its source."""

import random
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.parallel.aligner.matching import documents_corpus
from mlpt.data.parallel.aligner.passes import link_sentences
from mlpt.data.parallel.aligner.reading import read_sentences
from mlpt.data.parallel.aligner.sides import Sentence
from mlpt.data.readers.files import File
from mlpt.data.sources import USUAL
from mlpt.support.errors import UserError
from tests.data.parallel.invented import sentences, translated


def document(texts):
    return [Sentence(text, line) for line, text in enumerate(texts, 1)]


def pairs_in(sources, targets, vectors=None):
    (links,) = link_sentences([document(sources)], [document(targets)], vectors)
    return {(tuple(link.source), tuple(link.target)) for link in links if link.source and link.target}


def test_joined_and_missing_sentences_are_found():
    sources = sentences(60)
    targets = [*map(translated, sources)]
    sources[10:12] = [" ".join(sources[10:12])]
    targets[40:43] = [" ".join(targets[40:43])]
    del targets[25]
    found = pairs_in(sources, targets)
    assert {((10,), (10, 11)), ((23,), (24,)), ((25,), (25,)), ((39, 40, 41), (39,)), ((58,), (56,))} <= found
    assert len(found) == 56


def test_half_of_a_book_may_be_missing():
    sources, kept = sentences(700), [*range(150), *range(500, 700)]
    found = pairs_in(sources, [translated(sources[line]) for line in kept])
    assert len(found ^ {((line,), (place,)) for place, line in enumerate(kept)}) <= 4


def test_learned_words_and_a_model_each_tell_sentences_of_one_length_apart():
    def missing_line(sources, vectors=None):
        targets = [translated(text) for line, text in enumerate(sources) if line != len(sources) - 8]
        return {*range(len(sources))} - {line for lines, _ in pairs_in(sources, targets, vectors) for line in lines}

    def vectors(texts, side):
        seeds = (random.Random(text if side else translated(text)).getrandbits(32) for text in texts)
        return np.array([np.random.default_rng(seed).normal(size=64) for seed in seeds], np.float32)

    rng = random.Random(0)
    alike = [" ".join(rng.sample([letter * 4 for letter in ascii_lowercase], 6)) for _ in range(200)]
    assert missing_line(alike) == {192}
    unheard = [" ".join("".join(rng.choices(ascii_lowercase, k=4)) for _ in range(6)) for _ in range(30)]
    assert missing_line(unheard, vectors) == {22} != missing_line(unheard)


SIDE = st.lists(st.text(min_size=1, max_size=30), max_size=6)


@settings(max_examples=15)
@given(st.lists(st.tuples(SIDE, SIDE), max_size=3), st.text(min_size=1), st.text(min_size=1))
@pytest.mark.filterwarnings("error")
def test_any_documents_keep_each_sentence_once_and_in_order(documents, source, target):
    sources, targets = ([*map(document, side)] for side in zip(*documents, ([source], [target]), strict=True))
    for links, left, right in zip(link_sentences(sources, targets), sources, targets, strict=True):
        assert [line for link in links for line in link.source] == list(range(len(left)))
        assert [line for link in links for line in link.target] == list(range(len(right)))


def matched(folder, names, source="en", target="sw"):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Text.")
    corpus = documents_corpus(str(folder / source), str(folder / target), USUAL)
    return corpus, [" ".join(str(file.path.relative_to(folder)) for file in group) for group in corpus.groups]


def test_files_are_matched_by_name_then_by_numbers_and_the_rest_is_named(tmp_path):
    pairs = [
        "en/0066_3-hairs.md sw/66_nywele-tatu.md",
        "en/Cat.md sw/cat.docx",
        "en/book-2/chapter-1.txt sw/kitabu-2/sura-01.txt",
        "en/report_en.html sw/report_sw.html",
    ]
    alone = ["en/2020_budget.md", "en/2020_plan.md", "sw/2020_mpango.md", "sw/scan.pdf"]
    corpus, found = matched(tmp_path, " ".join([*pairs, *alone, "en/.hidden.md en/cover.png"]))
    assert found == pairs and corpus.columns == (("en", ""), ("sw", ""))
    assert " ".join(corpus.notes).count(str(tmp_path)) == len(alone)
    assert all(name in " ".join(corpus.notes) for name in alone)


@pytest.mark.parametrize(
    ("source", "target", "languages"),
    [
        ("a.en.md", "b.sw.md", ["en", "sw"]),
        ("report_EN.txt", "report-sw.txt", ["en", "sw"]),
        ("English/cat.md", "Swahili/paka.md", ["en", "sw"]),
        ("let-it-be.md", "acha-iwe.md", ["", ""]),
    ],
)
def test_names_show_the_languages(tmp_path, source, target, languages):
    corpus, _ = matched(tmp_path, f"{source} {target}", source, target)
    assert [language for language, _ in corpus.columns] == languages


def test_folders_with_no_names_in_common_are_refused(tmp_path):
    with pytest.raises(UserError, match="same name"):
        matched(tmp_path, "en/cat.md en/dog.md sw/paka.md sw/mbwa.md")


def test_text_that_is_wrapped_at_a_width_is_joined_but_a_list_is_not(tmp_path):
    def read(text):
        (tmp_path / "a.txt").write_text(text)
        return [own.text for own in read_sentences(File(path=tmp_path / "a.txt"), "en", "", as_lines=False)]

    wrapped = (
        "A title\n\nThe rain came early that year, and all the\npaths were gone by the end of May. Nobody\nleft.\n"
    )
    assert read(wrapped) == [
        "A title",
        "The rain came early that year, and all the paths were gone by the end of May.",
        "Nobody left.",
    ]
    items = ["Wash your hands", "Boil all the water that your family drinks", "Rest", "Cover the food", "Call us"]
    assert read("\n".join(items)) == items
