"""The docs stay true: their examples run, their links lead somewhere, and they name every setting."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from mlpt.config import Config
from tests.training.jobs import DIGITS_RUN, ROOT, write_numbers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In an order in which each finds what the others made. The demo and the Slurm scripts have tests of their own.
TUTORIALS = "finetuning", "translating", "evaluation", "encoders", "shipping"
QUICKLY = """
mlpt() { case $1 in
    pretrain | finetune | prune) command mlpt "$@" train.steps=4 train.batch_tokens=400 ;;
    *) command mlpt "$@" ;;
esac; }
"""


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / f"docs/{page}.md").read_text(), re.M | re.S)


@pytest.mark.slow
def test_the_examples_run_as_written(tmp_path):
    shutil.copytree(DIGITS_RUN / "model", tmp_path / "runs/parent")
    english, _, swahili = (
        path.read_text().splitlines() for path in write_numbers(tmp_path, "train", ["en", "de", "sw"], 200, 0)
    )
    write_numbers(tmp_path, "test", ["en", "de", "sw"], 20, 1)
    write_numbers(tmp_path, "text", ["sw"], 50, 2)
    book = openpyxl.Workbook()
    for row in [("English", "Swahili"), *zip(english, swahili, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "pairs.xlsx")
    (tmp_path / "topics.csv").write_text("text,label\n" + "".join(f"{text},{'one' in text}\n" for text in english))
    # A gigabyte of XLM-R is left to tests/interop.
    script = "".join(block for page in TUTORIALS for block in examples(page, "sh") if "hf:" not in block)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command in (
        ["bash", "-euxo", "pipefail", "-c", QUICKLY + script],
        [sys.executable, "-c", *examples("api", "python")],
    ):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout, done.stderr[-3000:]
    assert (tmp_path / "exports/encoder/model.safetensors").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    named = set(re.findall(r"`([\w.]+)`", (ROOT / "docs/settings.md").read_text()))
    assert not [key for key in Config().flat() if not {key, re.sub(r"\.\w+\.", ".NAME.", key)} & named]
