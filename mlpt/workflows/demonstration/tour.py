"""The demo's steps, each shown as the `mlpt` command that does the same."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from babel.core import get_cldr_version

from mlpt.config import load_config
from mlpt.data.readers.lines import read_lines
from mlpt.evaluation.metrics.translation import score
from mlpt.inference.translation.translator import Translator
from mlpt.interop.loading import load_model
from mlpt.support.console import say
from mlpt.support.storage import whole
from mlpt.training.run.folder import exclusive
from mlpt.workflows.calls import Location, Settings, Written, as_typed, workflow
from mlpt.workflows.data_summary import print_summary
from mlpt.workflows.demonstration.corpus import MANIFEST, TEST_PAIRS, TUNING_PAIRS, write_corpus
from mlpt.workflows.demonstration.folder import DemoDescription, DemoFolder, default_folder
from mlpt.workflows.demonstration.phrases import NEW, PIVOT, choose_languages
from mlpt.workflows.preparing import prepare
from mlpt.workflows.training import train

_PRETRAINING, _TUNING = "demo", "demo-finetune"
_PIECES, _PIECES_PER_LANGUAGE = 800, 50  # about as many as the corpus can fill


@dataclass(frozen=True)
class Trial:
    """One model's translation of the test set in one direction."""

    source: str
    target: str
    is_tuned: bool
    bleu: float
    chrf: float
    copied_bleu: float  # the floors: what the source gets as it is
    copied_chrf: float
    rows: list[tuple[str, str, str]] = field(repr=False)  # each source, its translation and the reference


@dataclass(frozen=True)
class Demo(Written):
    """Its folder holds `data`, and the runs `pretrained` and `tuned`."""

    trials: list[Trial]


@workflow
def demo(
    out: Location | None = None,
    *,
    languages: int = 24,
    settings: Settings = (),
    in_process: bool = False,
    verbose: bool = False,
) -> Demo:
    """Pretrain, fine-tune on Swahili and translate, in minutes on a CPU. The same call again resumes.

    Args:
        out: By default runs/demo, or runs/demo-2 if that holds another.
        languages: How many to pretrain on.
        settings, in_process: Those of both runs, as in `train`.
        verbose: Show progress on standard error.
    """
    settings = as_typed(settings)
    recipes = {name: load_config(name, settings).flat() for name in (_PRETRAINING, _TUNING)}
    locales = choose_languages(languages)
    description = DemoDescription(cldr=get_cldr_version(), languages=tuple(locales), recipes=recipes)
    folder = DemoFolder(Path(out)) if out else default_folder(description)
    folder.check_is_free(description)
    with exclusive(folder.root):
        folder.check_is_free(description)  # another demo may have come first
        description.write(folder.root)
        say(f"Phrases from Unicode's CLDR go to {folder.corpus}, in {len(locales)} languages: {' '.join(locales)}.")
        if not folder.corpus.exists():
            with whole(folder.corpus) as draft:
                write_corpus(draft, locales)
        folder.translations.mkdir(exist_ok=True)
        _train(folder, len(locales), settings, in_process)
        ways = (folder.pretrained, NEW, PIVOT), (folder.tuned, NEW, PIVOT), (folder.tuned, PIVOT, NEW)
        return Demo(folder.root, [_translate(folder, *way) for way in ways])


def _train(folder: DemoFolder, languages: int, settings: tuple[str, ...], in_process: bool) -> None:
    manifest, pieces = folder.corpus / MANIFEST, _PIECES + _PIECES_PER_LANGUAGE * languages
    words = ["prepare", "--manifest", manifest, "--vocab-size", pieces, "--out", folder.data]
    _show("Learn one vocabulary and store the tokens.", words)
    print_summary(prepare(folder.data, manifest=manifest, vocab_size=pieces), result=False)

    words = ["pretrain", "--data", folder.data, "--recipe", _PRETRAINING, "--out", folder.pretrained, *settings]
    _show("Pretrain. Every language has pairs with English, except Swahili.", words)
    train(folder.pretrained, data=folder.data, recipe=_PRETRAINING, settings=settings, in_process=in_process)

    pairs, valid = ([folder.swahili(split, language) for language in (PIVOT, NEW)] for split in ("train", "valid"))
    words = ["finetune", "--init", folder.pretrained, "--parallel", *pairs, "--valid", *valid, "--recipe", _TUNING]
    _show(f"Fine-tune on {TUNING_PAIRS} English-Swahili pairs.", [*words, "--out", folder.tuned, *settings])
    options: dict = {"recipe": _TUNING, "settings": settings, "in_process": in_process}
    train(folder.tuned, init=folder.pretrained, parallel=pairs, valid=valid, **options)


def _translate(folder: DemoFolder, run: Path, source: str, target: str) -> Trial:
    given, output = folder.swahili("test", source), folder.translations / f"{run.name}.{source}-{target}.txt"
    words = ["translate", run, "--from", source, "--to", target, given]
    _show(f"Translate {TEST_PAIRS} held-out phrases with the {run.name} model.", words, output)
    texts, references = list(read_lines(given)), list(read_lines(folder.swahili("test", target)))
    found = Translator(load_model(run, device=None).for_translation(), beam=4).translate(texts, target, source)
    output.write_text("".join(f"{line}\n" for line in found), encoding="utf-8")
    own, copied = (score(lines, references, target) for lines in (found, texts))
    bleu, chrf, copied_bleu, copied_chrf = (float(each[name]) for each in (own, copied) for name in ("bleu", "chrf"))
    rows = list(zip(texts, found, references, strict=True))
    return Trial(source, target, run == folder.tuned, bleu, chrf, copied_bleu, copied_chrf, rows)


def _show(purpose: str, words: list, output: Path | None = None) -> None:
    redirection = f" > {shlex.quote(str(output))}" if output else ""
    say(f"\n# {purpose}\n$ mlpt {shlex.join(map(str, words))}{redirection}")
