import pytest

from mlpt.support.errors import UserError
from mlpt.support.storage import Description, NewerFormatError, draft_of, whole


class Note(Description):
    FILE = "note.json"
    format: str = "mlpt note"
    version: int = 2
    text: str


def test_a_description_reads_back(tmp_path):
    Note(text="ሰላም").write(tmp_path / "new")
    assert Note.read(tmp_path / "new") == Note(text="ሰላም")


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        (None, UserError, "has no note.json"),
        ('{"model_type": "bert"}', UserError, "describes something else"),
        ('{"format": "mlpt note", "vers', UserError, "note.json is damaged"),
        ('{"format": "mlpt note", "version": 2}', UserError, "damaged: text"),
        ('{"format": "mlpt note", "version": 3, "colour": 1}', NewerFormatError, "version 3.*Upgrade"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, content, error, message):
    if content:
        (tmp_path / Note.FILE).write_text(content)
    with pytest.raises(error, match=message):
        Note.read(tmp_path)


def test_a_folder_appears_only_when_whole_and_without_what_a_killed_writer_left(tmp_path):
    folder = tmp_path / "out"
    (draft_of(folder) / "stale").mkdir(parents=True)
    with whole(folder) as draft:
        draft.mkdir()
        (draft / "part").touch()
        assert not folder.exists()
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "part"]


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"), whole(path) as draft:
        draft.write_text("half of the ne")
        raise OSError("disk full")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
