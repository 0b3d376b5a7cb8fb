"""Meanings that CLDR can put into words in many languages: dates, durations, quantities and lists of places."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from itertools import permutations, product
from typing import Literal

from babel import Locale
from babel.dates import TIMEDELTA_UNITS, format_date, format_timedelta
from babel.lists import format_list
from babel.units import format_unit

from mlpt.text.normalize import normalize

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
