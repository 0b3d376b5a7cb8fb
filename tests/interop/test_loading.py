"""The commands and the API take the same kinds of MODEL, give the same answers, and refuse in the same words."""

import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import transformers

import mlpt
from mlpt.cli.main import run
from mlpt.interop.exporting import export
from mlpt.interop.loading import load_model
from mlpt.model.stored import Model
from tests.interop.hub_models import save_hub_model
from tests.toy import toy_transformer, toy_vocabulary
from tests.training.jobs import DIGITS_RUN

TEXT = "one <mask> three"
ENCODING = {"embed", "fill-mask", "search", "align"}
# Each kind of MODEL: the commands that take it, and a part of what the others say.
KINDS = {
    "run": (ENCODING | {"translate", "backtranslate"}, "no head to predict with"),
    "model": (ENCODING | {"translate", "backtranslate"}, "no head to predict with"),
    "classifier": (ENCODING | {"predict"}, "has not learned to translate"),
    "export": ({"translate", "backtranslate"}, "only translates"),
    "hf": (ENCODING, "only embeds and fills masks"),
    "hf of no family": (ENCODING, "only embeds and fills masks"),
    "hf of an unknown kind": (set(), "is a bart model"),
    "hf missing": (set(), "Cannot load"),
    "encoder export": (ENCODING - {"fill-mask"}, "only embeds and fills masks|masked"),
    "classifier export": (ENCODING - {"fill-mask"} | {"predict"}, "has not learned to translate|masked"),
    "data": (set(), "it has no config.json"),
    "missing": (set(), "does not exist"),
}


def translate(model):
    return model.translate(TEXT, "de", source="en", beam=1)


def embed(model):
    return model.embed(TEXT)


# Each command: its arguments, the nearest call of the API, and its output as that call would give it.
COMMANDS = {
    "translate": ("FILE --from en --to de --beam 1", translate, lambda output: output.rstrip("\n")),
    "backtranslate": ("FILE --from en --to de --out FILE.jsonl", translate, None),
    "embed": ("FILE", embed, lambda output: pytest.approx(np.array(output.split(), float), abs=1e-6)),
    "search": ("one FILE", embed, None),
    "align": ("FILE FILE", embed, None),
    "fill-mask": (
        "<mask> --json",
        lambda model: [list(map(asdict, found)) for found in model.fill_mask("<mask>")],
        lambda output: json.loads(output)["masks"],
    ),
    "predict": ("FILE --json", lambda model: list(map(asdict, model.predict(TEXT))), json.loads),
}


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    classifier = Model(toy_transformer(decoder_layers=0, labels=("a", "b")), toy_vocabulary())
    classifier.save(folder / "classifier")
    export(classifier, folder / "classifier export")
    export(Model(toy_transformer(decoder_layers=0), toy_vocabulary()), folder / "encoder export")
    export(load_model(DIGITS_RUN).whole(), folder / "export")
    transformers.BartConfig().save_pretrained(folder / "bart")
    return {kind: str(folder / kind) for kind in KINDS} | {
        "run": str(DIGITS_RUN),
        "model": str(DIGITS_RUN / "model"),
        "data": str(DIGITS_RUN.parent / "data"),
        "hf": save_hub_model(folder / "bert")[0],
        "hf of no family": save_hub_model(folder / "megatron", "megatron-bert")[0],
        "hf of an unknown kind": f"hf:{folder / 'bart'}",
        "hf missing": f"hf:{folder / 'missing'}",
    }


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_command_and_the_api_agree(specs, kind, command, tmp_path, capfd):
    (takers, refusal), (arguments, call, parse) = KINDS[kind], COMMANDS[command]
    (tmp_path / "text").write_text(f"{TEXT}\n")
    status = run([command, specs[kind], *arguments.replace("FILE", str(tmp_path / "text")).split()])
    output, errors = capfd.readouterr()
    if command in takers:
        assert status == 0, errors
        answer = call(mlpt.load(specs[kind]))
        assert parse is None or parse(output) == answer
    else:
        with pytest.raises(mlpt.UserError, match=refusal) as refused:
            call(mlpt.load(specs[kind]))
        assert status == 2 and errors.endswith(f"mlpt: error: {refused.value}\n")


@pytest.mark.parametrize("kind", [kind for kind, (takers, _) in KINDS.items() if not takers])
@pytest.mark.parametrize(
    "command",
    [
        "evaluate MODEL --parallel en=FILE de=FILE --out OUT",
        "export MODEL --out OUT",
        "prune MODEL --data DATA --amount 0.3 --out OUT",
        "finetune --init MODEL --data DATA --out OUT",
        "pretrain --teacher MODEL --data DATA --out OUT",
        "doctor --as h100 --init MODEL",
    ],
)
def test_what_does_not_open_is_refused_alike_by_the_other_commands(specs, kind, command, tmp_path, capfd):
    with pytest.raises(mlpt.UserError) as refused:
        mlpt.load(specs[kind])
    (tmp_path / "text").write_text(f"{TEXT}\n")
    names = {"MODEL": specs[kind], "DATA": specs["data"], "OUT": str(tmp_path / "out")}
    assert run([names.get(word, word.replace("FILE", str(tmp_path / "text"))) for word in command.split()]) == 2
    is_export_again = (command.split()[0], kind) == ("export", "encoder export")
    assert ("is an export already" if is_export_again else f"mlpt: error: {refused.value}\n") in capfd.readouterr().err


@pytest.mark.parametrize("command", ["translate", "backtranslate"])
def test_a_command_runs_an_export_without_torch(specs, command, tmp_path):
    (tmp_path / "text").write_text("one two\n")
    script = "import sys; sys.modules['torch'] = None; from mlpt.cli.main import main; main()"
    arguments = COMMANDS[command][0].replace("FILE", str(tmp_path / "text")).split()
    subprocess.run([sys.executable, "-c", script, command, specs["export"], *arguments], check=True)
