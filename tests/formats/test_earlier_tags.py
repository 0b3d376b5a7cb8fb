"""A model keeps the tags that it was stored with, also where mlpt now spells the language otherwise."""

import shutil

import pytest

import mlpt
from mlpt.cli.main import run
from tests.training.jobs import DIGITS_RUN, write_numbers


def with_german_stored_as(tag, folder):
    config = shutil.copytree(DIGITS_RUN / "model", folder) / "config.json"
    config.write_text(config.read_text().replace('"de"', f'"{tag}"'))
    return folder


@pytest.mark.parametrize(("stored", "codes"), [("ko-Hang", ["ko-Hang", "kor_Hang", "ko"]), ("ak", ["twi_Latn", "aka"])])
def test_every_code_that_reached_a_language_still_does(tmp_path, stored, codes):
    model, original = mlpt.load(with_german_stored_as(stored, tmp_path / "model")), mlpt.load(DIGITS_RUN)
    german = original.translate("one two three", "de")
    for code in codes:
        assert model.translate("one two three", code) == german
        assert model.translate(german, "en", source=code) == original.translate(german, "en", source="de")


@pytest.mark.parametrize(("stored", "code", "tag"), [("ko-Hang", "kor_Hang", "ko"), ("ak", "twi_Latn", "tw")])
def test_pruning_keeps_a_language_that_the_data_spells_otherwise(tmp_path, stored, code, tag):
    model, out = with_german_stored_as(stored, tmp_path / "model"), tmp_path / "pruned"
    english, german = write_numbers(tmp_path, "train", ["en", "de"], 100, 0)
    arguments = ["prune", model, "--parallel", english, f"{code}={german}", "--languages", "en", code, "--out", out]
    assert run(list(map(str, arguments))) == 0
    pruned = mlpt.load(out)
    assert set(pruned.target_languages) == {"en", tag}
    assert pruned.translate("one two three", code) == mlpt.load(DIGITS_RUN).translate("one two three", "de")
