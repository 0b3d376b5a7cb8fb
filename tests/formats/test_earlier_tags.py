"""A model keeps the tags that it was stored with, also where mlpt now spells the language otherwise."""

import shutil

import pytest

import mlpt
from tests.training.jobs import DIGITS_RUN


@pytest.mark.parametrize(("stored", "codes"), [("ko-Hang", ["ko-Hang", "kor_Hang", "ko"]), ("ak", ["twi_Latn", "aka"])])
def test_every_code_that_reached_a_language_still_does(tmp_path, stored, codes):
    config = shutil.copytree(DIGITS_RUN / "model", tmp_path / "model") / "config.json"
    config.write_text(config.read_text().replace('"de"', f'"{stored}"'))
    model, original = mlpt.load(config.parent), mlpt.load(DIGITS_RUN)
    german = original.translate("one two three", "de")
    for code in codes:
        assert model.translate("one two three", code) == german
        assert model.translate(german, "en", source=code) == original.translate(german, "en", source="de")
