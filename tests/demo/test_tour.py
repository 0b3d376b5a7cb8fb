import re
import shlex

import pytest

from mlpt.cli.main import run
from mlpt.demo.tour import run_demo
from mlpt.errors import UserError


def refuse(words):
    return 2


def test_a_short_demo_learns_swahili_and_runs_again(tmp_path, capsys):
    out = tmp_path / "my demo"
    command = ["demo", "--out", str(out), "--languages", "3", "train.steps=120", "train.batch_tokens=768"]
    assert run(command) == 0
    report, progress = capsys.readouterr()

    shown = [shlex.split(line) for line in progress.splitlines() if line.startswith("$ mlpt")]
    assert [words[2] for words in shown] == ["prepare", "pretrain", "finetune", *["translate"] * 3]
    assert "mlm, translation, adversarial, contrastive" in progress
    right = {(way, when): int(count) for way, when, count in re.findall(r"(\S+) +(\w+) +(\d+) of 200", report)}
    assert right["sw-en", "before"] < 100 < min(right["sw-en", "after"], right["en-sw", "after"])
    assert "formulaic" in report and f"tensorboard --logdir '{out}'" in report

    assert run(command) == 0
    again, progress = capsys.readouterr()
    assert again == report and progress.count("is finished") == 2


def test_other_settings_replace_only_what_the_last_demo_made(tmp_path):
    assert run_demo(tmp_path, 3, [], refuse) == 2
    made, own = tmp_path / "pretrained", tmp_path / "notes.txt"
    made.mkdir()
    own.touch()
    run_demo(tmp_path, 3, [], refuse)
    assert made.exists()
    run_demo(tmp_path, 3, ["train.steps=2"], refuse)
    assert own.exists() and not made.exists()
    run_demo(tmp_path, 4, ["train.steps=2"], refuse)
    assert (tmp_path / "corpus" / "pairs" / "ru").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="not the demo's"):
        run_demo(tmp_path, 3, [], refuse)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_mistyped_setting_fails_before_any_work(tmp_path, capsys):
    assert run(["demo", "--out", str(tmp_path / "out"), "train.stpes=2"]) == 2
    assert "train.steps?" in capsys.readouterr().err and not (tmp_path / "out").exists()
