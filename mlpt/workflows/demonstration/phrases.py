"""Meanings that CLDR can put into words (dates, durations, quantities and lists of places), and in which languages."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import islice, permutations, product
from random import Random
from typing import Literal

from babel import Locale
from babel.dates import TIMEDELTA_UNITS, format_date, format_timedelta
from babel.lists import format_list
from babel.localedata import locale_identifiers
from babel.units import format_unit
from langcodes import tag_is_valid

from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.normalize import normalize

PIVOT, NEW = "en", "sw"
FEWEST = 3  # the pivot, the new language, and one to pair with the pivot
_FIRST = "de ru ar hi zh fr am ja el ko es th he tr ta id ka vi bn fi hy pl"
_PROBES = 24  # of each topic
Meaning = Callable[[Locale], str]
ListStyle = Literal["standard", "or"]

_NUMBERS = range(2, 60)
_FIRST_DAY, _DAYS = date(2020, 1, 1), 3653
_UNITS = (
    *("length-kilometer", "length-meter", "length-centimeter", "length-mile", "mass-kilogram", "mass-gram"),
    *("volume-liter", "duration-year", "duration-week", "duration-day", "duration-hour", "duration-minute"),
)
_PLACES = (
    *("BR", "CH", "CN", "DE", "EG", "ES", "ET", "FR", "GR", "IN"),
    *("IT", "JP", "KE", "MA", "MZ", "NL", "PT", "RU", "TR", "ZA"),
)
_LIST_STYLES: tuple[ListStyle, ...] = "standard", "or"


def meanings() -> dict[str, list[Meaning]]:
    """Every meaning, by topic. No two of them read the same in English."""
    days = [_FIRST_DAY + timedelta(offset) for offset in range(_DAYS)]
    lists = [*permutations(_PLACES, 2), *permutations(_PLACES, 3)]
    return {
        "dates": [partial(format_date, day, style) for day, style in product(days, ("long", "full"))],
        "durations": [
            partial(_from_now, sign * number * seconds, unit)
            for (unit, seconds), number, sign in product(TIMEDELTA_UNITS, _NUMBERS, (1, -1))
        ],
        "quantities": [partial(_quantity, number, unit) for number, unit in product(_NUMBERS, _UNITS)],
        "places": [partial(_places, codes, style) for codes, style in product(lists, _LIST_STYLES)],
    }


def phrase(meaning: Meaning, locale: Locale) -> str:
    """The meaning in words, or nothing where the locale lacks them."""
    try:
        return normalize(meaning(locale))
    except (KeyError, ValueError):
        return ""


def _from_now(seconds: int, unit: str, locale: Locale) -> str:
    # With a threshold that no unit reaches, Babel keeps the one it is given: "in 48 hours", not "in 2 days".
    return format_timedelta(seconds, unit, threshold=float("inf"), add_direction=True, locale=locale)  # type: ignore[arg-type]


def _quantity(number: int, unit: str, locale: Locale) -> str:
    return format_unit(number, unit, "long", locale=locale)


def _places(codes: tuple[str, ...], style: ListStyle, locale: Locale) -> str:
    return format_list([locale.territories[code] for code in codes], style, locale)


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
