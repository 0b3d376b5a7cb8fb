import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mlpt
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.mask_filling import fill_masks
from mlpt.inference.translation.translator import Translator
from mlpt.interop.exporting import export
from mlpt.model.stored import Model
from tests.inference.toy_translator import toy_translator
from tests.toy import toy_transformer, toy_vocabulary
from tests.training.jobs import write_numbers

pytestmark = pytest.mark.filterwarnings("ignore:The translations at")  # the model never ends a sentence


@pytest.fixture
def model(tmp_path):
    model = toy_translator(ends=False)
    model.save(tmp_path / "model")
    return model


def test_one_text_gives_one_translation_with_its_line_breaks(model, tmp_path):
    loaded = mlpt.load(tmp_path / "model")
    kana, lori, french = Translator(model).translate(["kana", "lori", "kana"], ["de", "de", "fr"])
    assert loaded.translate("kana", to="de") == kana != loaded.translate("kana", to="de", beam=1)
    assert loaded.translate(["kana\n\nlori", "", "kana"], ["de", "de", "fr"]) == [f"{kana}\n\n{lori}", "", french]
    assert loaded.alternatives("kana", "de", 2)[0].text == kana
    assert (loaded.languages, loaded.target_languages) == (("en", "de", "fr"), ("de", "fr"))
    with pytest.warns(UserWarning, match=r"at \[1\].*cut"):
        loaded.translate(["", "kana"], "de")


def test_the_encoder_embeds_and_fills_masks(model, tmp_path):
    loaded = mlpt.load(str(tmp_path / "model"), "cpu")
    np.testing.assert_allclose(
        loaded.embed(["kana", "lori"], layer=1), embed(ModelEncoder(model), ["kana", "lori"], 1), atol=1e-6
    )
    assert loaded.embed("kana").shape == (32,)
    (found,), ((expected,),) = (
        loaded.fill_mask("kana <mask>", top=2),
        fill_masks(ModelEncoder(model), ["kana <mask>"], 2),
    )
    assert [each.piece for each in found] == [each.piece for each in expected]


def test_mistakes_are_explained(model, tmp_path):
    with pytest.raises(mlpt.UserError, match="does not exist"):
        mlpt.load(tmp_path / "missing")
    with pytest.raises(mlpt.UserError, match="Text 1 is a float"):
        mlpt.load(tmp_path / "model").translate(["kana", float("nan")], "de")
    with pytest.raises(mlpt.UserError, match="Text 0 holds bytes"):
        mlpt.load(tmp_path / "model").embed("k\udce4se")
    for device, message in (("gpu", "must be cpu, cuda"), ("cuda:99", "no device cuda:99")):
        with pytest.raises(mlpt.UserError, match=message):
            mlpt.load(tmp_path / "model", device)


def test_an_export_only_translates(model, tmp_path):
    pytest.importorskip("ctranslate2")
    export(model, tmp_path / "export")
    loaded = mlpt.load(tmp_path / "export")
    assert loaded.translate(["kana"], "de", beam=1) == Translator(model, 1).translate(["kana"], "de")
    with pytest.raises(mlpt.UserError, match="only translates"):
        loaded.embed("kana")


def test_an_export_translates_without_torch(model, tmp_path):
    export(model, tmp_path / "export")
    check = "import sys, mlpt; sys.modules['torch'] = None; print(mlpt.load(sys.argv[1]).translate('kana', 'de'))"
    output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", check, tmp_path / "export"], text=True)
    assert output == mlpt.load(tmp_path / "export").translate("kana", "de") + "\n"


def test_zeros_in_the_weights_of_an_export_are_found(model, tmp_path):
    export(model, tmp_path / "export")
    with (tmp_path / "export/model.bin").open("r+b") as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        file.write(bytes(4096))
    with pytest.raises(mlpt.UserError, match=r"model\.bin is damaged"):
        mlpt.load(tmp_path / "export")


def test_an_export_of_the_first_format_opens_and_its_beam_waits_for_the_best_hypothesis(tmp_path):
    english, german = (path.read_text().splitlines() for path in write_numbers(tmp_path, "a", ["en", "de"], 50, 0))
    assert mlpt.load(Path(__file__).parent / "formats/export-v1").translate(english, "de") == german


def test_torch_waits_for_a_model_and_nothing_slower_is_imported(model, tmp_path):
    Model(toy_transformer("bert"), toy_vocabulary()).save(tmp_path / "bert")
    check = """
import sys, mlpt, mlpt.inference.translation.translator
assert "torch" not in sys.modules
model = mlpt.load(sys.argv[1])
model.translate("kana", "de"), model.embed("kana"), model.fill_mask("<mask>")
mlpt.load(sys.argv[2]).embed("kana")
assert not {"torch._dynamo", "deepspeed", "transformers", "ctranslate2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", check, tmp_path / "model", tmp_path / "bert"], check=True)
