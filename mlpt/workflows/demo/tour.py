"""The demo's steps, each an ordinary `mlpt` command that is shown and then run."""

import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from babel.core import get_cldr_version

from mlpt.config import load_config
from mlpt.support.console import say
from mlpt.support.storage import whole
from mlpt.training.run.folder import exclusive
from mlpt.workflows.demo.corpus import MANIFEST, TEST_PAIRS, TUNING_PAIRS, write_corpus
from mlpt.workflows.demo.folder import DemoDescription, DemoFolder, default_folder
from mlpt.workflows.demo.languages import NEW, PIVOT, choose_languages
from mlpt.workflows.demo.report import Trial, print_report

_PRETRAINING, _TUNING = "demo", "demo-finetune"
_PIECES, _PIECES_PER_LANGUAGE = 800, 50  # about as many as the corpus can fill


@dataclass(frozen=True)
class _Command:
    words: Sequence[str | int | Path]
    purpose: str
    output: Path | None = None


def run_demo(
    out: Path | None, language_count: int, settings: Sequence[str], run: Callable[[Sequence[str]], int]
) -> int:
    """`run` carries out one command line. Returns the first exit status that is not 0, if any."""
    recipes = {name: load_config(name, settings).flat() for name in (_PRETRAINING, _TUNING)}
    locales = choose_languages(language_count)
    description = DemoDescription(cldr=get_cldr_version(), languages=tuple(locales), recipes=recipes)
    folder = DemoFolder(out) if out else default_folder(description)
    folder.check_is_free(description)
    with exclusive(folder.root):
        folder.check_is_free(description)  # another demo may have come first
        description.write(folder.root)
        say(f"Phrases from Unicode's CLDR go to {folder.corpus}, in {len(locales)} languages: {' '.join(locales)}.")
        if not folder.corpus.exists():
            with whole(folder.corpus) as draft:
                write_corpus(draft, locales)
        folder.translations.mkdir(exist_ok=True)
        trials = [
            Trial(folder, folder.pretrained, NEW, PIVOT),
            Trial(folder, folder.tuned, NEW, PIVOT),
            Trial(folder, folder.tuned, PIVOT, NEW),
        ]
        for command in [*_training(folder, len(locales), settings), *map(_translation, trials)]:
            if status := _show_and_run(command, run):
                return status
        print_report(folder, trials)
    return 0


def _training(folder: DemoFolder, languages: int, settings: Sequence[str]) -> list[_Command]:
    pieces = _PIECES + _PIECES_PER_LANGUAGE * languages
    train, valid = ([folder.swahili(split, language) for language in (PIVOT, NEW)] for split in ("train", "valid"))
    pairs: list[str | Path] = ["--parallel", *train, "--valid", *valid]
    return [
        _Command(
            ["prepare", "--manifest", folder.corpus / MANIFEST, "--vocab-size", pieces, "--out", folder.data],
            "Learn one vocabulary and store the tokens.",
        ),
        _Command(
            ["pretrain", "--data", folder.data, "--recipe", _PRETRAINING, "--out", folder.pretrained, *settings],
            "Pretrain. Every language has pairs with English, except Swahili.",
        ),
        _Command(
            ["finetune", "--init", folder.pretrained, *pairs, "--recipe", _TUNING, "--out", folder.tuned, *settings],
            f"Fine-tune on {TUNING_PAIRS} English-Swahili pairs.",
        ),
    ]


def _translation(trial: Trial) -> _Command:
    source = trial.folder.swahili("test", trial.source)
    return _Command(
        ["translate", trial.run, "--from", trial.source, "--to", trial.target, source],
        f"Translate {TEST_PAIRS} held-out phrases with the {trial.run.name} model.",
        trial.output,
    )


def _show_and_run(command: _Command, run: Callable[[Sequence[str]], int]) -> int:
    words = list(map(str, command.words))
    redirection = f" > {shlex.quote(str(command.output))}" if command.output else ""
    say(f"\n# {command.purpose}\n$ mlpt {shlex.join(words)}{redirection}")
    # What a step prints is progress here; the demo's result is its report.
    destination = command.output.open("w", encoding="utf-8") if command.output else nullcontext(sys.stderr)
    with destination as stream, redirect_stdout(stream):
        return run(words)
