"""Exports run in a process that cannot import mlpt, by the code of their own model cards."""

import json
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from mlpt.cli.main import run
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import ModelEncoder
from mlpt.inference.translation.translator import Translator
from mlpt.interop.exported import ExportedTranslator
from mlpt.interop.exporting import export
from mlpt.model.stored import Model
from mlpt.support.errors import UserError
from tests.toy import toy_transformer, toy_vocabulary
from tests.training.jobs import DIGITS_RUN, write_numbers

pytestmark = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the dev extra")

TEXTS = ["kana lori", " mino\tsura  </s> tena e\u0301 ", "東京 ሰላም", "tena kiri lono mara sora " * 4]
ENCODERS = {
    "default": {},
    "pruned": {"block": "pruned"},
    "one head, biases": {"heads": 1, "head_width": 8, "bias": True, "activation": "gelu"},
    "bert": {"block": "bert"},
    "pruned bert": {"block": "bert", "heads": 3, "head_width": 8},
    "bare bert": {"block": "bert", "bias": False, "segments": 0, "positions": "sinusoidal", "scale_embeddings": True},
}
TRANSLATORS = ENCODERS | {
    "hybrid": {"block": "hybrid"},
    "classic": {"block": "classic"},
    "mixed": {"norm_first": False, "embedding_norm": True},
}
OUTSIDER = """
import json, pathlib, sys
sys.modules["mlpt"] = None
results = []
for folder, function, arguments in json.load(sys.stdin):
    card = {}
    exec(pathlib.Path(folder, "README.md").read_text().split("```python")[1].split("```")[0], card)
    results.append(card[function](folder, *arguments))
print(json.dumps(results, default=lambda array: array.tolist()))
"""


def toy_model(**shape):
    transformer = toy_transformer(**shape).eval().requires_grad_(False)
    return Model(transformer, toy_vocabulary(), ("de", "fr"))


def without_mlpt(calls):
    done = subprocess.run(
        [sys.executable, "-I", "-c", OUTSIDER], input=json.dumps(calls), text=True, capture_output=True
    )
    assert not done.returncode, done.stderr
    assert "MISSING" not in done.stderr and "UNEXPECTED" not in done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_encoders_give_the_same_embeddings_without_mlpt(tmp_path):
    calls, expected = [], []
    for name, shape in (ENCODERS | {"local": {"local_layers": (0,), "window": 2}}).items():
        export(model := toy_model(**shape), tmp_path / name, "transformers")
        calls += [(str(tmp_path / name), function, [TEXTS]) for function in ("embed", "embed_with_transformers")]
        expected += [embed(ModelEncoder(model), TEXTS)] * 2
    for call, theirs, ours in zip(calls, without_mlpt(calls), expected, strict=True):
        np.testing.assert_allclose(theirs, ours, atol=1e-4, err_msg=str(call))


def test_a_translator_gives_the_same_greedy_output_without_mlpt(tmp_path):
    export(model := toy_model(), tmp_path / "export")
    (theirs,) = without_mlpt([(str(tmp_path / "export"), "translate", [TEXTS, "de", 1])])
    vocabulary, limits = model.vocabulary, [256] * len(TEXTS)  # CTranslate2's default
    ours = Translator(model, 1).translate_ids(vocabulary.encode(TEXTS), [vocabulary.tag("de")] * len(TEXTS), limits)
    assert theirs == vocabulary.processor.decode(ours) and len(set(theirs)) > 1
    with pytest.raises(AssertionError, match="does not write 'deu'"):
        without_mlpt([(str(tmp_path / "export"), "translate", [TEXTS, "deu"])])


def test_the_beam_of_the_model_card_waits_for_the_best_hypothesis(tmp_path):
    """A model that is sure of itself fills the rest of its beam with poor hypotheses, which end early."""
    english, german = (path.read_text().splitlines() for path in write_numbers(tmp_path, "a", ["en", "de"], 50, 0))
    export(Model.load(DIGITS_RUN), tmp_path / "export")
    assert without_mlpt([(str(tmp_path / "export"), "translate", [english, "de"])]) == [german]


@pytest.mark.parametrize("name", TRANSLATORS)
def test_every_block_translates_alike_in_ctranslate2(name, tmp_path):
    model = toy_model(max_length=20, **TRANSLATORS[name])
    model.transformer.embedding[[model.vocabulary.mask, model.vocabulary.tag("en")]] *= 5  # never to be written
    export(model, tmp_path / "export")
    languages = ["de", "fr"] * 2
    ours, theirs = (
        Translator(each, 1).translate(TEXTS, languages) for each in (model, ExportedTranslator(tmp_path / "export"))
    )
    assert ours == theirs and len(set(ours)) > 1


def test_int8_is_smaller_and_close_and_translate_runs_it(tmp_path, capsys):
    model = toy_model(width=128, max_length=16)
    model.save(tmp_path / "model")
    (tmp_path / "text").write_text("kana lori\n\nmino\n")
    scores = []
    for name, options in (("float32", []), ("int8", ["--int8"])):
        assert not run(["export", str(tmp_path / "model"), "--out", str(tmp_path / name), *options])
        words = "--from", "en", "--to", "de", "--scores"
        assert not run(["translate", str(tmp_path / name), str(tmp_path / "text"), *words])
        rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
        assert [len(row) > 1 for row in rows] == [True, False, True]
        scores.append([float(row[0]) for row in rows[::2]])
    assert scores[1] == pytest.approx(scores[0], abs=0.3) and scores[1] != scores[0]
    assert (tmp_path / "int8/model.bin").stat().st_size < 0.35 * (tmp_path / "float32/model.bin").stat().st_size


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ({"block": "classic"}, ["transformers"], "model.embedding_norm=true"),
        ({"gated": False}, ["transformers"], "model.gated=true"),
        ({"block": "bert", "heads": 2, "head_width": 12}, ["transformers"], "filled up"),
        ({}, ["transformers", True], "--int8"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_leaves_nothing(shape, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        export(toy_model(**shape), tmp_path / "export", *options)
    assert not list(tmp_path.iterdir())


def test_mistaken_folders_are_explained(tmp_path):
    encoder = Model(toy_transformer(decoder_layers=0), toy_vocabulary())
    with pytest.raises(UserError, match="--format transformers"):
        export(encoder, tmp_path / "encoder", "ctranslate2")
    export(encoder, tmp_path / "encoder")
    with pytest.raises(UserError, match="exists already"):
        export(toy_model(), tmp_path / "encoder")
    export(toy_model(), folder := tmp_path / "translator")
    (folder / "model.bin").write_bytes((folder / "model.bin").read_bytes()[:1000])
    with pytest.raises(UserError, match=r"model\.bin is damaged"):
        ExportedTranslator(folder)
    (folder / "mlpt.json").write_text('{"format": "mlpt export", "version": 99}')
    with pytest.raises(UserError, match="Upgrade mlpt"):
        ExportedTranslator(folder)
