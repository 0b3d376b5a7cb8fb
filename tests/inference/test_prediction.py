"""Tags are valid, their entities and F1 are seqeval's, and each word and entity says where it stands."""

import json

import pytest
import seqeval.metrics
import seqeval.scheme
from hypothesis import given
from hypothesis import strategies as st

from mlpt.cli.main import run
from mlpt.data.labelled.encoding import TaskData
from mlpt.data.labelled.tags import entities, well_formed
from mlpt.evaluation.metrics.classification import entity_f1
from mlpt.inference.prediction import predict
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from mlpt.text.words import word_spans
from tests.toy import toy_transformer, toy_vocabulary

SCHEMES = {"BI": seqeval.scheme.IOB2, "BIES": seqeval.scheme.IOBES, "BILU": seqeval.scheme.BILOU}


def tags_of(prefixes):
    return ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("PER", "WORK-OF-ART"))]


@pytest.fixture(scope="module")
def tagger():
    head = {"labels": tags_of("BI"), "label_unit": "words", "label_pooling": "first"}
    transformer = toy_transformer(decoder_layers=0, max_length=16, **head)
    return Model(transformer.eval(), toy_vocabulary())


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
@given(data=st.data())
def test_entity_f1_is_seqevals(prefixes, data):
    tag = st.sampled_from(tags_of(prefixes))
    sentences = data.draw(st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=8), min_size=1, max_size=4))
    predicted, gold = ([[pair[side] for pair in own] for own in sentences] for side in (0, 1))
    assert entity_f1(predicted, gold) == pytest.approx(100 * seqeval.metrics.f1_score(gold, predicted, zero_division=0))


@pytest.mark.parametrize("prefixes", SCHEMES)
@given(data=st.data())
def test_mended_tags_have_the_same_entities_by_seqevals_strict_rules(prefixes, data):
    tags = data.draw(st.lists(st.sampled_from(known := tags_of(prefixes)), min_size=1, max_size=10))
    (strict,) = seqeval.scheme.Entities([well_formed(tags, known)], SCHEMES[prefixes]).entities
    assert {(entity.tag, entity.start, entity.end) for entity in strict} == entities(tags)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ng'ombe, ng’ombe.", "Ng'ombe , ng’ombe ."),
        ("‘Yan jami’an 'yes' ‘Kano’", "‘Yan jami’an ' yes ' ‘ Kano ’"),
        ("f’ẹ̀sùn o‘g‘il 中'文", "f’ẹ̀sùn o‘g‘il 中 ' 文"),
    ],
)
def test_a_word_keeps_its_apostrophes_and_no_quotation_marks(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words.split()


@given(st.text("kamirsto e\u0301'’.\n\u200b中😀", max_size=120))
def test_every_word_of_any_length_of_text_is_tagged_and_found_again_by_its_offsets(tagger, text):
    (words,), (found,) = predict(tagger, [text]), predict(tagger, [text], entities=True)
    assert "".join(word.text for word in words).replace("\u200b", "") == "".join(text.replace("\u200b", "").split())
    assert all(text[each.start : each.end] == each.text for each in words + found)
    (strict,) = seqeval.scheme.Entities([[word.label for word in words]], seqeval.scheme.IOB2).entities
    assert [(each.tag, words[each.start].start, words[each.end - 1].end) for each in strict] == [
        (each.label, each.start, each.end) for each in found
    ]
    assert sum(each.end - each.start for each in strict) == sum(word.label != "O" for word in words)


def test_the_command_prints_entities(tagger, tmp_path, capfd):
    tagger.save(tmp_path / "tagger")
    (tmp_path / "text").write_text(f"{(text := 'kani  tura, somaro ng’ombe')}\n", encoding="utf-8")
    assert run(["predict", str(tmp_path / "tagger"), str(tmp_path / "text"), "--entities"]) == 0
    rows = [line.split("\t") for line in capfd.readouterr().out.split("\n") if line]
    assert rows and all(text[int(start) : int(end)].split() == shown.split() for shown, _, start, end in rows)
    with pytest.raises(UserError, match="finds no entities"):
        predict(Model(toy_transformer(labels=("B", "I")), toy_vocabulary()), [text], entities=True)


@pytest.mark.parametrize("pooling", ["mean", "first"])
def test_a_folder_of_long_documents_is_read_to_the_end_for_training_and_for_labels(pooling, tmp_path, capfd):
    texts = {"a/1.md": "kani tura. " * 40 + "somaro", "b/deep/2.txt": "kani tura. " * 40 + "lino"}
    for name, text in texts.items():
        (path := tmp_path / "sorted" / name).parent.mkdir(parents=True)
        path.write_text(text.replace(". ", ".\n\n"))
    examples = TaskData.read([f"en={tmp_path / 'sorted'}"], []).examples["train", "en"]
    assert [(example.label, *example.texts) for example in examples] == [(name[0], texts[name]) for name in texts]

    head = {"labels": ("a", "b"), "label_pooling": pooling}
    (model := Model(toy_transformer(max_length=16, **head).eval(), toy_vocabulary())).save(tmp_path / "model")
    assert run(["predict", str(tmp_path / "model"), str(tmp_path / "sorted"), "--json"]) == 0
    rows = [*map(json.loads, capfd.readouterr().out.splitlines())]
    assert [row["file"] for row in rows] == [str(tmp_path / "sorted" / name) for name in texts]
    first, second = (row["predictions"][0]["probability"] for row in rows)
    assert [first, second] == pytest.approx([own.probability for (own,) in predict(model, [*texts.values()])])
    assert abs(first - second) > 1e-4

    (tmp_path / "sorted/stray.txt").write_text("kani")
    with pytest.raises(UserError, match=r"stray\.txt has no label"):
        TaskData.read([f"en={tmp_path / 'sorted'}"], [])
