import pytest

from mlpt.cli.main import run
from tests.training.jobs import write_numbers


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """60 English-German pairs and 40 Swahili lines, so that a few updates make an epoch."""
    folder = tmp_path_factory.mktemp("numbers")
    words = [
        *("prepare", "--out", folder / "data", "--vocab-size", 330),
        *("--parallel", *write_numbers(folder, "train", ["en", "de"], 60, seed=0)),
        *("--mono", *write_numbers(folder, "text", ["sw"], 40, seed=1)),
        *("--valid", *write_numbers(folder, "held", ["en", "de"], 5, seed=2)),
    ]
    assert run(list(map(str, words))) == 0
    return folder / "data"
