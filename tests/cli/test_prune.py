import subprocess
import sys

import pytest
from safetensors.torch import load_file

from mlpt.cli.main import run
from mlpt.inference.embedding import embed
from mlpt.inference.encoder import ModelEncoder
from mlpt.model.stored import WEIGHTS, Model
from mlpt.text.vocabulary import Vocabulary
from tests.data.helpers import write
from tests.text.helpers import GREEK, LATIN, learned, made_up
from tests.toy import toy_transformer
from tests.training.jobs import DIGITS_RUN, ROOT, write_numbers


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A translator into Greek, an encoder that has no languages yet, and a little parallel text."""
    vocabulary = learned("unigram", with_greek=True)
    Model(toy_transformer("default", len(vocabulary), max_length=32), vocabulary, ("el",)).save(tmp_path / "translator")
    encoder = toy_transformer("bert", vocabulary.piece_count, decoder_layers=0, max_length=32)
    Model(encoder, Vocabulary(vocabulary.proto, ())).save(tmp_path / "encoder")
    for language, letters in {"en": LATIN, "el": GREEK}.items():
        write(tmp_path / f"a.{language}", made_up(letters, 100))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def _stored(folder):
    return sum(tensor.numel() for tensor in load_file(folder / WEIGHTS).values())


def test_a_translator_is_cut_by_the_amount_and_reported(folder, capsys):
    command = "prune translator --parallel a.en a.el --amount 0.3 --remove layers --no-recover --out small"
    assert run(command.split()) == 0
    before, after = _stored(folder / "translator"), _stored(folder / "small")
    assert after <= 0.7 * before
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["parameters", f"{before:,}", f"{after:,}", f"{after / before - 1:+.1%}"] in rows
    assert [row[2] for row in rows if row[:2] == ["greedy", "BLEU"]] == ["en-el"]
    assert not list(folder.glob(".*"))


def test_a_cut_model_refuses_the_languages_that_it_was_not_pruned_on(folder, capsys):
    write_numbers(folder, "b", ["en", "de"], 60, 0)
    words = "--parallel b.en b.de --one-way --amount 0.1 --no-recover --out small"
    assert run(["prune", str(DIGITS_RUN), *words.split()]) == 0
    assert "reads de en and writes de. To keep en sw" in capsys.readouterr().err
    directions = {("en", "de"): 0, ("de", "en"): 2, ("en", "sw"): 2, ("sw", "de"): 2}
    assert {
        way: run(["translate", "small", "b.en", "--from", way[0], "--to", way[1]]) for way in directions
    } == directions


def test_languages_alone_trim_the_vocabulary_and_leave_the_states(folder, capsys):
    assert run(["prune", "encoder", "--mono", "a.en", "a.el", "--languages", "ell", "--out", "small"]) == 0
    whole, small = Model.load(folder / "encoder"), Model.load(folder / "small")
    assert small.vocabulary.languages == ("el",)
    assert small.vocabulary.piece_count < whole.vocabulary.piece_count - 100
    assert (embed(ModelEncoder(small), made_up(GREEK, 3)) == embed(ModelEncoder(whole), made_up(GREEK, 3))).all()
    assert "masked accuracy" in capsys.readouterr().out


@pytest.mark.slow
def test_recovery_brings_the_model_closer_to_the_whole_one(folder):
    command = [
        "encoder",
        "--parallel",
        "a.en",
        "a.el",
        "--languages",
        "en",
        "el",
        "--amount",
        "0.2",
        "--remove",
        "layers",
    ]
    assert run(["prune", *command, "--no-recover", "--out", "cut"]) == 0
    settings = "train.steps=30", "train.batch_tokens=500", "train.lr=0.01"
    script = [sys.executable, ROOT / "tools" / "prune.py", *command, *settings, "--out", "recovered"]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "retrieval" in done.stdout and "Finished" not in done.stderr and "translation" not in done.stderr
    with_recovery, without = ({path.name for path in (folder / name).iterdir()} for name in ("recovered", "cut"))
    assert with_recovery == without | {"trained-on.json", "trained-on.hashes"}
    assert not list(folder.glob(".*"))
    texts = made_up(GREEK, 20, seed=1)
    whole, cut, recovered = (
        embed(ModelEncoder(Model.load(folder / name)), texts) for name in ("encoder", "cut", "recovered")
    )
    assert ((recovered - whole) ** 2).sum() < ((cut - whole) ** 2).sum() / 2


@pytest.mark.slow
def test_a_stopped_recovery_leaves_no_model_and_resumes(folder):
    words = "encoder --mono a.en --amount 0.05 --remove layers --out small train.steps=200 train.batch_tokens=200"
    command = [sys.executable, "-m", "mlpt", "prune", *words.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("step "))
        first.terminate()
        first.communicate()
    assert first.returncode == 143 and [path.name for path in folder.glob("*small*")] == [".small.pruning"]
    assert "Resuming after step" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert [path.name for path in folder.glob("*small*")] == ["small"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--parallel a.en a.el", "Say how much"),
        ("--parallel a.en a.el --amount 30", "such as 0.3 for 30%"),
        ("--parallel a.en a.el --amount 0.9", "--amount can be at most 0."),
        ("--amount 0.3", "Give either --data"),
        ("--mono a.en a.el --amount 0.3", "pruned on parallel text"),
        ("--parallel a.el a.en --one-way --amount 0.3", "translates into el"),
        ("--parallel a.en a.el --languages en sw", "no training text in 'sw'"),
        ("--parallel sw=a.en a.el --languages el sw", "does not know 'sw'"),
        ("--parallel a.en a.el --amount 0.3 train.stepz=1", "Did you mean train.steps?"),
        ("--parallel a.en a.el --amount 0.3 --no-recover train.steps=1", "a setting of the recovery"),
        ("--parallel a.en a.el --amount 0.3 --out encoder", "exists already"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(folder, capsys, arguments, message):
    before = sorted(folder.rglob("*"))
    assert run(["prune", "translator", "--out", "small", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(folder.rglob("*")) == before
