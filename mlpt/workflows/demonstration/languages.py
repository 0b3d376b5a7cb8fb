"""The languages of the demo: those for which CLDR has words of their own."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from babel import Locale
from babel.localedata import locale_identifiers
from langcodes import tag_is_valid

from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.workflows.demonstration.phrases import Meaning, meanings, phrase

PIVOT, NEW = "en", "sw"
FEWEST = 3  # the pivot, the new language, and one to pair with the pivot
_FIRST = "de ru ar hi zh fr am ja el ko es th he tr ta id ka vi bn fi hy pl"
_PROBES = 24  # of each topic


def choose_languages(count: int) -> dict[str, Locale]:
    """`count` locales by language tag: English, Swahili, a spread of scripts, then the rest by name."""
    if count < FEWEST:
        raise UserError(f"--languages must be at least {FEWEST}: English, Swahili and one more. It is {count}.")
    chosen = dict(islice(_usable(), count))
    if len(chosen) < count:
        raise UserError(f"--languages can be at most {len(chosen)}, which is all that CLDR covers. It is {count}.")
    return chosen


def _usable() -> Iterator[tuple[str, Locale]]:
    probes = [Random(0).sample(topic, _PROBES) for topic in meanings().values()]
    others = sorted(name for name in locale_identifiers() if "_" not in name and tag_is_valid(name))
    seen = set()
    for name in dict.fromkeys([PIVOT, NEW, *_FIRST.split(), *others]):
        locale, language = Locale(name), canonical(name)
        if language not in seen and (name == PIVOT or all(_has_own_words(locale, topic) for topic in probes)):
            seen.add(language)
            yield language, locale


def _has_own_words(locale: Locale, probes: list[Meaning]) -> bool:
    """Where a locale has no data, Babel quietly gives the root's "+3 d" or English."""
    fallbacks = Locale("root"), Locale(PIVOT)
    own = sum(phrase(probe, locale) not in {"", *(phrase(probe, other) for other in fallbacks)} for probe in probes)
    return own > len(probes) / 2
