"""Languages as callers name them, and as a text shows them."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from babel import Locale

from mlpt.support.errors import UserError
from mlpt.text.languages import plain, script_of, tag_among
from mlpt.text.scripts import identifier, identifier_label, share_in_other_scripts

_SAMPLE_CHARACTERS = 2_000
_JUDGED_CHARACTERS = 40  # fewer are too often taken for another language
_SURE = 95
_NO_LANGUAGE = "zxx"


class Detection(NamedTuple):
    language: str
    confidence: float  # in percent


def served_code(code: str, served: Collection[str]) -> str:
    with suppress(UserError):
        if (tag := tag_among(code, served)) in served:
            return tag
    raise UserError(f"{code} is not supported")


def identifiable() -> set[str]:
    return {plain(label) for label in identifier().labels} - {_NO_LANGUAGE}


@cache
def english_name(code: str) -> str:
    english = Locale("en")
    language, *details = code.replace("_", "-").split("-")
    name = english.languages.get(language) or english.languages.get(plain(language))
    shown = [english.scripts.get(each) or english.territories.get(each) or each for each in details]
    return f"{name} ({', '.join(shown)})" if name and shown else name or code


def detect(text: str, among: Collection[str]) -> list[Detection]:
    """Likeliest first. The confidences are among all languages, so they are low for a text in none of these."""
    sample = text[:_SAMPLE_CHARACTERS]
    if not any(map(str.isalpha, sample)):
        return [Detection(code, 0.0) for code in among]
    chances = dict(identifier().rank(sample))
    in_script = {script_of(code): code for code in among}
    fits = {script: not share_in_other_scripts([sample], code) for script, code in in_script.items()}
    # The script decides for a language that the identifier does not know.
    ranked = [(fits[script_of(code)], chances.get(identifier_label(code), 0.0), code) for code in among]
    ranked.sort(key=lambda found: (found[1] > 0.5, found[:2]), reverse=True)
    return [Detection(code, round(100 * chance, 1)) for _, chance, code in ranked]


def source_of(text: str, among: Collection[str]) -> Detection:
    """It refuses a text that is plainly in another language, since a model would make nonsense of that."""
    best = detect(text, among)[0]
    if best.confidence < 100 - _SURE and sum(map(str.isalpha, text[:_SAMPLE_CHARACTERS])) >= _JUDGED_CHARACTERS:
        label, chance = identifier().classify(text[:_SAMPLE_CHARACTERS])
        if 100 * chance > _SURE and label != _NO_LANGUAGE:
            raise UserError(
                f"The text seems to be in {english_name(label)}, which is not supported. "
                "If it is in another language, choose that one as the source."
            )
    return best
