import re
import shlex

import pytest

from mlpt.cli.main import run
from mlpt.support.errors import UserError
from mlpt.workflows.demo.tour import run_demo


def refuse(words):
    return 2


@pytest.mark.slow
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


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_no_demo_deletes_or_changes_a_file_of_an_earlier_one(tmp_path):
    assert run_demo(tmp_path, 3, [], refuse) == 2
    for name in (".", "corpus", "data", "pretrained", "tuned", "translations"):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "notes.txt").write_text("mine")
    before = files_in(tmp_path)
    run_demo(tmp_path, 3, [], refuse)
    for languages, settings in ((3, ["train.steps=2"]), (4, [])):
        with pytest.raises(UserError, match="other languages or settings"):
            run_demo(tmp_path, languages, settings, refuse)
    assert files_in(tmp_path) == before


def test_without_out_each_demo_gets_a_folder_and_finds_it_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = []
    for settings in (["train.steps=2"], [], ["train.steps=2"], []):
        run_demo(None, 3, settings, lambda words: commands.append(words) or 2)
    assert [words[-1] for words in commands] == ["runs/demo/data", "runs/demo-2/data"] * 2


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="not the demo's"):
        run_demo(tmp_path, 3, [], refuse)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_mistyped_setting_fails_before_any_work(tmp_path, capsys):
    assert run(["demo", "--out", str(tmp_path / "out"), "train.stpes=2"]) == 2
    assert "train.steps?" in capsys.readouterr().err and not (tmp_path / "out").exists()
