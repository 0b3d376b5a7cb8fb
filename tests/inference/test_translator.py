import subprocess
import sys

import pytest

from mlpt.errors import UserError
from mlpt.inference import translator as translator_module
from mlpt.inference.translator import Translator
from mlpt.model.stored import Model
from tests.toy import toy_transformer, toy_vocabulary

TEXTS = ["kana lori.", "", "mino", "sura tena kiri lono mara.", " \t", "東京 ሰላም"]


@pytest.fixture
def model():
    # Learned positions fail loudly on a sequence that is too long.
    transformer = toy_transformer(max_length=24, positions="learned").requires_grad_(False)
    return Model(transformer, toy_vocabulary(), ("de", "fr"))


def test_each_text_gets_its_own_line_whatever_the_batches(model, monkeypatch):
    translator = Translator(model, beam=2)
    alone = [translator.translate([text], "de")[0] for text in TEXTS]
    assert [bool(line) for line in alone] == [bool(text.strip()) for text in TEXTS]
    assert translator.translate(TEXTS, "de") == alone
    monkeypatch.setitem(translator_module._BATCH_TOKENS, "cpu", 70)
    assert translator.translate(TEXTS, "de") == alone
    assert translator.translate([], "de") == []


def test_the_language_chooses_the_output_under_any_of_its_codes(model):
    german, also_german, french = (Translator(model, 1).translate(TEXTS, code) for code in ("de", "deu", "fr"))
    assert german == also_german != french


def test_a_text_too_long_for_the_model_is_translated_to_its_end(model):
    translator, start = Translator(model, 1), "kana lori mino. " * 12
    first, second = translator.translate([start + "sura tena.", start + "mara kiri lono."], "de")
    assert first[:10] == second[:10] and first != second


def test_only_text_is_written(model):
    vocabulary = model.vocabulary
    model.transformer.embedding[[vocabulary.mask, vocabulary.bos, vocabulary.tag("en")]] *= 50
    outputs = Translator(model).translate_ids(vocabulary.encode(TEXTS), [vocabulary.tag("de")] * len(TEXTS))
    assert {index for ids in outputs for index in ids} <= set(vocabulary.text_ids)


def test_mistakes_are_explained(model):
    with pytest.raises(UserError, match=r"into 'en'.*de fr"):
        Translator(model).translate(TEXTS, "en")
    with pytest.raises(UserError, match="beam"):
        Translator(model, beam=0)
    with pytest.raises(UserError, match="mlpt finetune"):
        Translator(Model(model.transformer, model.vocabulary))


def test_translating_needs_no_deepspeed():
    check = "import sys, mlpt.inference.translator; sys.exit('deepspeed' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
