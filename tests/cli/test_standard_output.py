import os
import subprocess
import sys

import pytest

from tests.training.jobs import DIGITS_RUN

# One for each way of writing: in batches of lines, as bytes, with print, and as a table.
COMMANDS = {
    "translate": ["translate", DIGITS_RUN, "--from", "en", "--to", "de"],
    "dump": ["inspect", DIGITS_RUN.parent / "data", "--dump"],
    "json": ["inspect", DIGITS_RUN.parent / "data", "--json"],
    "table": ["inspect", DIGITS_RUN.parent / "data"],
}


def mlpt(words, unbuffered, before=(), **streams):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*before, sys.executable, "-m", "mlpt", *words]
    return subprocess.run(command, input=b"one two\n" * 40, env=environment, stderr=subprocess.PIPE, **streams)


@pytest.mark.parametrize(("name", "unbuffered"), [*((name, "1") for name in COMMANDS), ("json", "")])
def test_a_short_write_ends_with_one_error_and_status_2(tmp_path, name, unbuffered):
    with (tmp_path / "out").open("wb") as out:
        done = mlpt(COMMANDS[name], unbuffered, ["prlimit", "--fsize=100"], stdout=out)
    assert (done.returncode, done.stderr) == (2, b"mlpt: error: standard output: File too large.\n")


def test_a_reader_that_has_left_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as out:
        done = mlpt(COMMANDS["dump"], "1", stdout=out)
    assert (done.returncode, done.stderr) == (141, b"")
