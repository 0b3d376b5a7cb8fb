"""Folders that earlier releases stored. They are never rewritten: a new format version gets a sample of its own.

Each vN holds digits spelled out in English, German and Swahili, and a run that has learned to translate them.
The run of v5 has linked pieces, and its export a shortlist.
Each model-vN is a tiny untrained encoder, and each tokens-vN has NLLB's framing.
Each public-vN has tiny untrained models of public families: one as a model folder, and one exported to transformers.
"""

import json
import shutil
from pathlib import Path

import pytest

import mlpt
from mlpt.cli.main import run
from mlpt.inference.translation.translator import Translator
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model, ModelDescription
from mlpt.text.tokenizer import TokenizerDescription
from tests.text.framings import FRAMINGS
from tests.training.jobs import NUMBERS, launch, logged

HERE = Path(__file__).parent
SAMPLES = sorted(HERE.glob("v*"))
each_version = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


@each_version
def test_prepared_data_opens_whole(sample, capfd):
    assert run(["inspect", str(sample / "data"), "--dump"]) == 0
    rows = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert len(rows) == 1167 and {tuple(row) for row in rows} == {("en", "de"), ("en", "sw"), ("sw",)}
    for row in rows:
        assert len({tuple(map(NUMBERS[code].index, text.split())) for code, text in row.items()}) == 1


@each_version
def test_the_model_still_translates(sample):
    model = mlpt.load(sample / "run/model")
    assert model.translate(["one two three four"] * 2, ["de", "sw"]) == ["eins zwei drei vier", "moja mbili tatu nne"]


def test_an_export_with_a_shortlist_still_translates_call_after_call():
    model = mlpt.load(HERE / "v5/export")
    texts = "eins zwei drei vier", "tisa nane saba"
    assert [model.translate(text, "en") for text in texts] == ["one two three four", "nine eight seven"]


def test_each_run_goes_on_from_its_checkpoint(tmp_path):
    runs, commands = [shutil.copytree(sample / "run", tmp_path / sample.name) for sample in SAMPLES], []
    for sample, out in zip(SAMPLES, runs, strict=True):
        stored, words = (
            json.loads((out / "run.json").read_text()),
            ["pretrain", "--data", sample / "data", "--out", out],
        )
        if "recipe" not in stored:
            (tmp_path / "recipe.yaml").write_text(json.dumps(stored["config"]))
            words += ["--recipe", tmp_path / "recipe.yaml"]
        commands.append(([*map(str, words), "train.steps=902", "train.log_every=1"], {}))
    launch(1, *commands)
    for out in runs:
        assert logged(out, "step") == [300, 600, 900, 901, 902]
        assert logged(out, "loss/translation", "validation.jsonl")[-1] < 0.2


@pytest.mark.parametrize("file", ["data/manifest.json", "run/run.json", "run/model/config.json"])
def test_a_newer_version_is_refused_by_name(file, tmp_path, capfd):
    path = shutil.copytree(SAMPLES[-1], tmp_path / "sample") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    assert run(["inspect", str(path.parent)]) == 2
    assert "version 99" in capfd.readouterr().err


def test_masked_only_keeps_its_meaning_in_every_version_and_through_a_new_save(tmp_path):
    assert not Model.load(HERE / "v1/run/model").masked_only
    old, new = Model.load(HERE / "model-v1-masked-only"), Model.load(HERE / "model-v2")
    assert old.masked_only and new.masked_only and old.fingerprint == new.fingerprint
    old.save(tmp_path / "model")
    assert ModelDescription.read(tmp_path / "model").version > 1


def test_a_model_is_written_as_the_sample_of_its_version(tmp_path):
    """If this fails, the files have changed: raise the version, and add a sample of it."""
    sample = HERE / f"model-v{ModelDescription.model_fields['version'].default}"
    Model.load(sample).save(tmp_path / "model")
    written, stored = (
        {path.name: path.read_bytes() for path in each.iterdir()} for each in (tmp_path / "model", sample)
    )
    assert written == stored


@pytest.mark.parametrize(("spec", "name"), [("{}/model", "m2m"), ("hf:{}/export", "madlad")])
def test_a_public_model_keeps_its_ids_its_added_language_and_its_licence(spec, name):
    model = load_model(spec.format(HERE / "public-v3")).whole()
    expected, vocabulary = json.loads((HERE / "public-v3/expected.json").read_text())[name], model.vocabulary
    ids, tags = vocabulary.encode(["the lazy dog"]), ([vocabulary.tag(code)] for code in ("hy", "en"))
    written = Translator(model, 1).translate_ids(ids, next(tags), [8], next(tags))
    assert [ids, vocabulary.tag("hy"), written] == expected
    assert (model.origin.name, model.origin.licence) == (name, "mit")


def test_a_stored_framing_keeps_its_meaning_and_a_folder_without_one_has_mlpts_own():
    found = [TokenizerDescription.of(HERE / name).framing for name in ("tokens-v1", "v1/run/model", "export-v1")]
    assert found == [FRAMINGS["nllb"], FRAMINGS["mlpt"], FRAMINGS["mlpt"]]
