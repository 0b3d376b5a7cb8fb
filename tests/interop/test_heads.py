"""An exported classifier or tagger gives the same predictions in a pipeline of transformers, and again in mlpt."""

import re
from dataclasses import replace

import pytest
import torch
import transformers

from mlpt.inference.prediction import predict
from mlpt.interop.exporting import export
from mlpt.interop.loading import load_model
from mlpt.interop.to_transformers import exportable_head
from mlpt.model.stored import Model
from mlpt.model.transformer import Transformer
from mlpt.support.console import reporting
from tests.interop.hub_models import save_hub_model, save_public_model
from tests.toy import toy_transformer, toy_vocabulary

TEXTS = ["kani tura, somaro: ng'ombe.", "a dog (under) 中文 mirosa", "lino"]
LABELS = {"sentences": ("a/b", "c", "d"), "pairs": ("no", "yes"), "words": ("B-X", "B-Y", "I-X", "I-Y", "O")}


@pytest.fixture(scope="module", params=["default", "bert", "modernbert", "mmbert"])
def parent(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    if request.param == "default":
        return Model(toy_transformer(), toy_vocabulary())
    spec = save_hub_model(folder)[0] if request.param == "bert" else save_public_model(folder, request.param)[0]
    return load_model(spec).whole()


def with_head(model, unit, shape=None):
    config = model.transformer.config.model_copy(update={"labels": LABELS[unit], "label_unit": unit})
    pooling, transform = shape or exportable_head(config)
    config = config.model_copy(update={"label_pooling": pooling, "label_transform": transform})
    torch.manual_seed(0)
    transformer = Transformer(config, len(model.vocabulary))
    transformer.load_state_dict(model.transformer.state_dict(), strict=False)
    torch.nn.init.normal_(transformer.label_head.bias, std=0.1)
    return replace(model, transformer=transformer.eval())


def exported(model, folder):
    """The function in its card, once transformers has found each tensor and mlpt has opened it again."""
    export(model, folder)
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(folder).architectures[0])
    assert not any(kind.from_pretrained(folder, output_loading_info=True)[1].values())
    opened, config = load_model(folder), model.transformer.config
    texts = [f"{text}\tkani" for text in TEXTS] if config.label_unit == "pairs" else TEXTS
    assert opened.labels == config.labels
    for ours, again in zip(predict(model, texts), predict(opened.for_prediction(), texts), strict=True):
        assert again == [replace(each, probability=pytest.approx(each.probability, abs=1e-5)) for each in ours]
    exec(re.search("```python(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1], names := {})
    return names["predict"]


def assert_same_labels(found, model, texts):
    wanted = [
        {"label": own.label, "score": pytest.approx(own.probability, abs=1e-5)} for (own,) in predict(model, texts)
    ]
    assert found == wanted


def assert_same_entities(find, model, folder):
    texts = [*TEXTS, "mirosa 1984 O\u0323ba ሰላም, 'yan kani's lino-tura 8.", "la\u0300 ki\u0301 ro\u0323"]
    found = [[(own["entity_group"], own["start"], own["end"]) for own in each] for each in find(str(folder), texts)]
    wanted = [[(own.label, own.start, own.end) for own in each] for each in predict(model, texts, entities=True)]
    assert any(wanted) and found == wanted


@pytest.mark.parametrize("unit", ["sentences", "pairs"])
def test_a_classifier(parent, unit, tmp_path):
    classify, pairs = exported(model := with_head(parent, unit), tmp_path), list(zip(TEXTS, TEXTS[::-1], strict=True))
    given, texts = (pairs, [*map("\t".join, pairs)]) if unit == "pairs" else (TEXTS, TEXTS)
    assert_same_labels(classify(str(tmp_path), given), model, texts)


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
def test_a_tagger(parent, tmp_path):
    find = exported(model := with_head(parent, "words"), tmp_path)
    pieces = transformers.pipeline("token-classification", str(tmp_path), ignore_labels=[])(TEXTS)
    for words, own in zip(predict(model, TEXTS), pieces, strict=True):
        firsts = {piece["start"]: piece for piece in reversed(own)}
        for word in words:  # only a stray I- is mended
            piece = firsts[word.start]
            assert (piece["entity"][1:], piece["score"]) == (word.label[1:], pytest.approx(word.probability, abs=1e-5))
    assert_same_entities(find, model, tmp_path)


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
def test_a_tagger_on_xlm_roberta(tmp_path):
    model = with_head(load_model(save_hub_model(tmp_path / "parent", "xlm-roberta")[0]).whole(), "words")
    assert_same_entities(exported(model, tmp_path / "out"), model, tmp_path / "out")


def test_a_linear_head_on_the_mean_leaves_with_mlpts_own_block_and_is_left_out_aloud_with_another(tmp_path, capfd):
    own, other = (
        with_head(Model(toy_transformer(block), toy_vocabulary()), "sentences", ("mean", "none"))
        for block in ("default", "bert")
    )
    assert_same_labels(exported(own, tmp_path / "own")(str(tmp_path / "own"), TEXTS), own, TEXTS)
    with reporting():
        assert not export(other, tmp_path / "other").model.labels
    assert "gives no labels" in capfd.readouterr().err and not load_model(tmp_path / "other").labels


@pytest.mark.parametrize("model_type", ["xlm-roberta", "eurobert"])
def test_a_classifier_that_transformers_trained_opens_with_its_head(model_type, tmp_path):
    kind, pooling = transformers.AutoModelForSequenceClassification, {"classifier_pooling": "bos"}
    spec = save_hub_model(tmp_path, model_type, kind=kind, num_labels=3, **pooling)[0]
    texts, model = ["a dog", "under a b"], load_model(spec).for_prediction()
    assert_same_labels(transformers.pipeline("text-classification", str(tmp_path))(texts), model, texts)
