"""The docs stay true: their examples run, their links lead somewhere, and the reference is that of the code."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from mlpt.cli.main import _parse, run
from mlpt.config import load_config
from tests.training.jobs import DIGITS_RUN, ROOT, write_numbers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RESULTS, CONTRIBUTING = ROOT / "docs/results.md", ROOT / "docs/contributing.md"
# In an order in which each finds what the others made.
GUIDES = "add-a-language", "translate", "evaluate", "use-the-encoder", "classify-and-tag", "ship"
STAND_INS = """
mlpt() { case $1 in
    pretrain | finetune | prune)
        command mlpt "$@" train.steps=4 train.batch_tokens=400 valid.sentences=4 valid.bleu_sentences=2 ;;
    doctor)
        command mlpt "$@" --vocab-size 2000 model.encoder_layers=1 model.decoder_layers=1 train.batch_tokens=32768 ;;
    serve) test -d "$2" ;;  # it would never end, and has tests of its own
    *) command mlpt "$@" ;;
esac; }
curl() { for url; do
    if [[ $url == https:* ]]; then zcat "$MULTI30K/${url##*/}" | sed -n 1,60p | gzip > "multi30k/${url##*/}"; fi
done; }
# Installing, the demo and the Slurm scripts have tests of their own.
make() { grep -q "^$1:" "$CLONE/Makefile"; }
source() { :; }
pip() { :; }
sbatch() { test -f "$CLONE/$1"; }
"""


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def commands(page):
    return "".join(examples(page, "sh")).replace("\\\n", "").splitlines()


def run_in_shell(lines, folder, **variables):
    variables |= {"CLONE": str(ROOT), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-euxo", "pipefail", "-c", STAND_INS + "\n".join(lines)]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def run_python(page):
    exec("".join(examples(page, "python")), {})


@pytest.mark.slow
def test_the_tutorial_runs_on_the_start_of_its_corpus(tmp_path, corpora, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_in_shell(commands("docs/tutorial.md"), tmp_path, MULTI30K=str(corpora / "multi30k"))
    run_python("docs/tutorial.md")
    assert len((tmp_path / "output.en").read_text().splitlines()) == 60


@pytest.mark.slow
def test_the_readme_and_the_guides_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DIGITS_RUN / "model", tmp_path / "runs/parent")
    english, _, swahili = (
        path.read_text().splitlines() for path in write_numbers(tmp_path, "train", ["en", "de", "sw"], 200, 0)
    )
    write_numbers(tmp_path, "test", ["en", "de", "sw"], 20, 1)
    write_numbers(tmp_path, "text", ["sw"], 50, 2)
    write_numbers(tmp_path, "earlier", ["sw"], 20, 3)
    book = openpyxl.Workbook()
    for row in [("English", "Swahili"), *zip(english, swahili, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "pairs.xlsx")
    (tmp_path / "topics.csv").write_text("text,label\n" + "".join(f"{text},{'one' in text}\n" for text in english))
    (tmp_path / "names.conll").write_text("one B-X\ntwo O\n\n" + "".join(f"{text}\tO\n\n" for text in english))
    for name in ("articles/sport", "articles/health", "inbox"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        write_numbers(tmp_path / name, "text", ["en"], 20, name)
    pages = "README.md", *(f"docs/how-to/{name}.md" for name in GUIDES)
    # Public models are left to test_readme.py and tests/interop.
    lines = (re.sub(r"--init hf:facebook/\S+", "--init runs/parent", line) for page in pages for line in commands(page))
    lines = {line.replace("--mono text.sw ", ""): line for line in lines if "hf:" not in line}  # one run, with the text
    for line in lines.values():
        if re.fullmatch(r"mlpt (?!pretrain|finetune|prune|doctor|serve)[^<|>]*", line):
            assert run(shlex.split(line)[1:]) == 0  # in this process, which saves importing torch again
        else:
            run_in_shell([line], tmp_path)
    run_python("README.md")
    run_python("docs/how-to/classify-and-tag.md")
    run_python("docs/reference/python.md")
    assert (tmp_path / "exports/encoder/model.safetensors").exists()


@pytest.mark.slow
def test_the_contributors_examples_work_in_a_copy_of_the_source(tmp_path):
    for name in ("mlpt", "tests", "tools", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for block in examples(CONTRIBUTING, "python"):
        name, text = block.removeprefix("# ").split("\n", 1)
        (tmp_path / name).write_text(text)
    for block in examples(CONTRIBUTING, "diff"):
        name, hunks = block.removeprefix("--- ").split("\n", 1)
        for hunk in hunks.split("@@\n"):
            old, new = ("".join(re.findall(rf"^[ {mark}](.*\n)", hunk, re.M)) for mark in "-+")
            text = (tmp_path / name).read_text()
            assert text.count(old) == 1
            (tmp_path / name).write_text(text.replace(old, new))
    printed = run_in_shell(commands(CONTRIBUTING), tmp_path, PYTHONPATH=str(tmp_path))
    assert {"en": "Sit here.", "sw": "Keti hapa."} in map(json.loads, re.findall(r"^{.*", printed, re.M))
    assert json.loads((tmp_path / "runs/close/metrics.jsonl").read_text().splitlines()[-1])["loss/closeness"] > 0
    assert "`objectives.closeness.goal`" in (tmp_path / "docs/reference/settings.md").read_text()


def test_every_command_that_is_shown_has_real_options_and_settings():
    """Also those that need a cluster or a large model, and so are not run."""
    lines = [line for page in PAGES if page != CONTRIBUTING for line in commands(page)]
    shown = re.findall(r"^[^#\n]*\bmlpt (.*?)(?: [<>|] |$)", "\n".join(lines), re.M)
    assert len(shown) > 40
    for command in shown:
        words = shlex.split(re.sub(r"(\S*){(\w+),(\w+)}(\S*)", r"\1\2\4 \1\3\4", command))  # as a shell expands braces
        load_config("tiny", getattr(_parse(words), "settings", []))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", (ROOT / "README.md").read_text())
    assert set(PAGES[1:]) - {ROOT / file for file in linked} == set()


def test_the_readmes_figures_are_those_of_the_results():
    section = (ROOT / "README.md").read_text().split("\n## Results\n")[1].split("\n## ")[0]
    figures, measured = (set(re.findall(r"\d[\d,.]*\d", text)) for text in (section, RESULTS.read_text()))
    assert figures and figures - measured == set()


def test_the_reference_is_that_of_the_code():
    for path, text_of in runpy.run_path(str(ROOT / "tools/docs/reference.py"))["PAGES"].items():
        assert path.read_text() == text_of(), "Run: python tools/docs/reference.py"
