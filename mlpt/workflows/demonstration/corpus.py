"""Writes the demo's corpus as the ordinary text files that a user would bring."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from random import Random

import yaml
from babel import Locale

from mlpt.workflows.demonstration.phrases import NEW, PIVOT, Meaning, meanings, phrase

MANIFEST = "pretrain.yaml"
PRETRAINING_LINES, TUNING_PAIRS, VALID_PAIRS, TEST_PAIRS = 1600, 400, 100, 200
Topics = Sequence[list[Meaning]]


def write_corpus(folder: Path, locales: Mapping[str, Locale]) -> None:
    """Pairs with English for pretraining, but Swahili only by itself; and Swahili pairs to tune and test on.

    Validation and test meanings are set aside first, so they occur in no training file, in any language.
    """
    random, topics = Random(0), list(meanings().values())
    test, valid = (_set_aside(topics, count, random) for count in (TEST_PAIRS, VALID_PAIRS))

    def write(stem: str, chosen: list[Meaning], *languages: str) -> list[str]:
        rows = ([phrase(meaning, locales[language]) for language in languages] for meaning in chosen)
        names = [f"{stem}.{language}" for language in languages]
        for name, lines in zip(names, zip(*filter(all, rows), strict=True), strict=True):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return names

    write("swahili/train", _sample(topics, TUNING_PAIRS, random), PIVOT, NEW)
    write("swahili/valid", valid, PIVOT, NEW)
    write("swahili/test", test, PIVOT, NEW)
    mono = write("mono/train", _sample(topics, PRETRAINING_LINES, random), NEW)
    parallel = [
        write(f"pairs/{language}/train", _sample(topics, PRETRAINING_LINES, random), PIVOT, language)
        for language in locales
        if language not in (PIVOT, NEW)
    ]
    manifest = {"mono": [{"files": mono}], "parallel": [{"files": files} for files in parallel]}
    (folder / MANIFEST).write_text(yaml.safe_dump(manifest, default_flow_style=None), encoding="utf-8")


def _sample(topics: Topics, count: int, random: Random) -> list[Meaning]:
    """Distinct meanings, of each topic in turn."""
    samples = [random.sample(topic, count // len(topics)) for topic in topics]
    return list(chain.from_iterable(zip(*samples, strict=True)))


def _set_aside(topics: Topics, count: int, random: Random) -> list[Meaning]:
    taken = _sample(topics, count, random)
    gone = set(taken)
    for topic in topics:
        topic[:] = [meaning for meaning in topic if meaning not in gone]
    return taken
