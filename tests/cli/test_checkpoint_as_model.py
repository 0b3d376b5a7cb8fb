import pytest

from mlpt.cli.main import run
from tests.training.jobs import DIGITS_RUN


@pytest.mark.parametrize("inside", ["", "/step-00000900", "/step-00000900/weights.safetensors"])
@pytest.mark.parametrize(
    "command",
    [
        "translate MODEL --from en --to de TEXT",
        "backtranslate MODEL --from en --to de TEXT --out OUT.jsonl",
        "embed MODEL TEXT",
        "search MODEL one TEXT",
        "align MODEL TEXT TEXT",
        "fill-mask MODEL <mask>",
        "predict MODEL TEXT",
        "inspect MODEL",
        "evaluate MODEL --parallel en=TEXT de=TEXT --out OUT",
        "export MODEL --out OUT",
        "prune MODEL --data DATA --amount 0.3 --out OUT",
        "prepare --mono TEXT --vocab MODEL --out OUT",
        "finetune --init MODEL --data DATA --out OUT",
        "pretrain --teacher MODEL --data DATA --out OUT",
        "doctor --as h100 --init MODEL",
    ],
)
def test_a_checkpoint_is_refused_as_a_model_and_never_stands_for_its_runs(tmp_path, capfd, command, inside):
    (tmp_path / "text.en").write_text("one two three\n")
    names = {"MODEL": f"{DIGITS_RUN}/checkpoints{inside}", "DATA": DIGITS_RUN.parent / "data"}
    for name, path in (names | {"TEXT": tmp_path / "text.en", "OUT": tmp_path / "out"}).items():
        command = command.replace(name, str(path))
    assert run(command.split()) == 2
    output, errors = capfd.readouterr()
    assert not output and len(errors.splitlines()) == 1 and "checkpoints" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["text.en"]
