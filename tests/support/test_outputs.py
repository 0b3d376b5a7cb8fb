import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mlpt.cli.main import run
from mlpt.support.errors import UserError
from mlpt.support.outputs import hidden, new_output
from tests.training.jobs import DIGITS_RUN, write_numbers

MODEL = str(DIGITS_RUN / "model")
FOLDER_COMMANDS = {
    "evaluate": ["evaluate", MODEL, "--parallel", "a.en", "a.de", "--only", "retrieval"],
    "export": ["export", MODEL],
    "prune": ["prune", MODEL, "--parallel", "a.en", "a.de", "--languages", "en", "de"],
}
FILE_COMMANDS = {
    "out.npy": ["embed", MODEL, "a.en"],
    "out.jsonl": ["backtranslate", MODEL, "a.en", "--from", "en", "--to", "de"],
}


@pytest.fixture
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return sorted(write_numbers(tmp_path, "a", ["en", "de"], 30, 0))


def fill(draft):
    (draft / "part").mkdir(parents=True)
    (draft / "part" / "text").write_text("whole")
    (draft / "about.json").write_text("{}")


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("kind", ["new", "empty", "link", "current"])
def test_a_folder_appears_whole_and_one_that_exists_stays_the_same_folder(tmp_path, kind, monkeypatch):
    folder = tmp_path / "deep" / "out"
    if kind != "new":
        folder.mkdir(0o750, parents=True)
        monkeypatch.chdir(folder)
        (tmp_path / "link").symlink_to(folder)
    with new_output({"link": tmp_path / "link", "current": Path()}.get(kind, folder)) as draft:
        fill(draft)
        assert not list(folder.glob("[!.]*"))
    assert names_in(tmp_path / "deep") == ["out", "out/about.json", "out/part", "out/part/text"]
    assert kind == "new" or (Path.cwd().samefile(folder) and folder.stat().st_mode & 0o777 == 0o750)


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupted_result_leaves_no_trace(tmp_path, exists):
    out = tmp_path if exists else tmp_path / "deep" / "out"
    with pytest.raises(KeyboardInterrupt), new_output(out) as draft:
        fill(draft)
        raise KeyboardInterrupt
    assert names_in(tmp_path) == []


def test_what_a_killed_command_left_is_dropped_if_partial_and_put_in_place_if_complete(tmp_path):
    fill(hidden(tmp_path / "one", "draft") / "result")
    with new_output(tmp_path / "one") as draft:
        draft.write_text("new")
    assert names_in(tmp_path) == ["one"]
    (out := tmp_path / "two").mkdir()
    fill(hidden(out, "moving"))
    (hidden(out, "moving") / "part").rename(out / "part")
    with pytest.raises(UserError, match="exists already"), new_output(out):
        pass
    assert names_in(out) == ["about.json", "part", "part/text"]


@pytest.mark.parametrize("exists", [False, True])
def test_if_something_else_takes_the_name_meanwhile_both_are_kept(tmp_path, exists):
    out = tmp_path / "out"
    if exists:
        out.mkdir()
    with pytest.raises(UserError, match="the result is in") as refusal, new_output(out) as draft:
        fill(draft)
        out.mkdir(exist_ok=True)
        (out / "about.json").write_text("theirs")
    assert (out / "about.json").read_text() == "theirs"
    assert names_in(Path(str(refusal.value).partition("is in ")[2][:-1])) == ["about.json", "part", "part/text"]


@pytest.mark.parametrize(("out", "words"), (FOLDER_COMMANDS | FILE_COMMANDS).items())
def test_a_second_command_with_the_same_out_is_refused_and_leaves_the_first_alone(texts, out, words, capsys):
    with new_output(Path(out)) as draft:
        draft.write_text("first")
        assert run([*words, "--out", out]) == 2
    assert "Another command is writing" in capsys.readouterr().err
    assert Path(out).read_text() == "first" and names_in(Path()) == ["a.de", "a.en", out]


@pytest.mark.parametrize(
    "words",
    [
        ["evaluate", MODEL, "--mono", "a.en", "--only", "translation"],
        ["prepare", "--parallel", "a.en", "a.de", "--vocab-size", "10"],
        ["pretrain", "--parallel", "a.en", "a.de", "--vocab-size", "10"],
        ["prune", MODEL, "--mono", "a.en", "--amount", "0.3"],
    ],
    ids=lambda words: words[0],
)
def test_a_refused_command_leaves_no_folder(texts, words, tmp_path):
    assert run([*words, "--out", "deep/er/out"]) == 2
    assert sorted(tmp_path.iterdir()) == texts


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        *FOLDER_COMMANDS.values(),
        ["prepare", "--parallel", "a.en", "a.de"],
        ["pretrain", "--parallel", "a.en", "a.de", "--dry-run"],
    ],
    ids=lambda words: words[0],
)
def test_out_may_be_a_mount_point(texts, words, tmp_path):
    private = "unshare", "--map-root-user", "--mount"  # the mount ends with the command
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("this user cannot mount a file system")
    assert run([*words, "--out", "plain"]) == 0
    command = shlex.join([sys.executable, "-m", "mlpt", *words, "--out", "disk"])
    script = f"mkdir disk && mount -t tmpfs none disk && mkdir disk/lost+found && {command} && cp -r disk copy"
    subprocess.run([*private, "sh", "-c", script], check=True)
    assert names_in(tmp_path / "copy") == sorted([*names_in(tmp_path / "plain"), "lost+found"])
    assert not list(tmp_path.glob(".*"))
