"""Folders that earlier releases stored. They are never rewritten: a new format version gets a sample of its own.

Each sample holds digits spelled out in English, German and Swahili, and a run that has learned to translate them.
"""

import json
import shutil
from pathlib import Path

import pytest

import mlpt
from mlpt.cli.main import run
from tests.training.jobs import NUMBERS, launch, logged

SAMPLES = sorted(Path(__file__).parent.glob("v*"))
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


@each_version
def test_the_run_goes_on_from_its_checkpoint(sample, tmp_path):
    out = shutil.copytree(sample / "run", tmp_path / "run")
    (tmp_path / "recipe.yaml").write_text(json.dumps(json.loads((out / "run.json").read_text())["config"]))
    words = "pretrain", "--data", sample / "data", "--out", out, "--recipe", tmp_path / "recipe.yaml"
    launch(1, ([*map(str, words), "train.steps=902", "train.log_every=1"], {}))
    assert logged(out, "step") == [300, 600, 900, 901, 902]
    assert logged(out, "loss/translation", "validation.jsonl")[-1] < 0.2


@pytest.mark.parametrize("file", ["data/manifest.json", "run/run.json", "run/model/config.json"])
def test_a_newer_version_is_refused_by_name(file, tmp_path, capfd):
    path = shutil.copytree(SAMPLES[-1], tmp_path / "sample") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    assert run(["inspect", str(path.parent)]) == 2
    assert "version 99" in capfd.readouterr().err
