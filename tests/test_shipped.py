import os
from pathlib import Path

import pytest

from mlpt.cli.main import run
from mlpt.support.errors import UserError
from mlpt.support.shipped import ds_config

ROOT = Path(__file__).parents[1]


def shipped_in(folder):
    """Each file's content, and whether it may be run."""
    paths = (path for name in ("slurm", "ds_configs", "manifests") for path in (folder / name).iterdir())
    return {path.relative_to(folder): (path.read_bytes(), os.access(path, os.X_OK)) for path in paths}


def test_files_are_written_out_and_a_changed_one_is_kept(tmp_path, capsys):
    folder = tmp_path / "project"
    assert run(["files", str(folder)]) == 0
    assert shipped_in(folder) == shipped_in(ROOT)
    (folder / "slurm/prepare.sh").write_text("mine")
    (folder / "ds_configs/zero2.json").unlink()
    assert run(["files", str(folder)]) == 0
    assert shipped_in(folder) == shipped_in(ROOT) | {Path("slurm/prepare.sh"): (b"mine", True)}
    assert f"Kept {folder / 'slurm/prepare.sh'}" in capsys.readouterr().err


def test_a_deepspeed_file_is_found_by_name_unless_the_user_has_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("zero2").mkdir()  # such as a run of that name
    for name in ("zero2", "zero2.json", Path("zero2")):
        assert ds_config(name).samefile(ROOT / "ds_configs/zero2.json")
    Path("zero2.json").touch()
    assert ds_config("zero2.json") == Path("zero2.json")


@pytest.mark.parametrize("name", ["zero4", "", "mine/zero2.json"])
def test_an_unknown_deepspeed_file_lists_the_names(name):
    with pytest.raises(UserError, match=r"one of: .*zero1, .*zero3"):
        ds_config(name)
