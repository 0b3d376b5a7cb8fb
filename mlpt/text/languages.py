"""One tag for each written language, however a corpus spells it."""

__lazy_modules__ = ["babel.core"]

from collections.abc import Collection
from difflib import get_close_matches
from functools import cache

import langcodes
from babel.core import get_global
from langcodes.data_dicts import LIKELY_SUBTAGS, MACROLANGUAGES

from mlpt.support.errors import UserError

# Dari (prs) and Congo Swahili (swc) have ISO 639-3 codes of their own, which BCP 47 spells with a region.
_REGIONAL_LANGUAGES = {"fa-AF", "sw-CD"}
# CLDR folds these into a macrolanguage that corpora use for another language: Twi and Fanti into Akan, and Mandinka
# into Eastern Maninka.
_KEPT_APART = {"tw": "ak", "fat": "ak", "mnk": "man"}
# Everyday codes, and the variety under which a model may know that language instead.
_STAND_INS = _KEPT_APART | {"no": "nb", "nb": "no", "ps": "pbt", "qu": "quy", "ff": "fuv"}
_LONGEST_LISTING = 24
# A script as some corpora name it, and the language's usual script that it stands for.
_SAME_SCRIPTS = {("Hang", "Kore"), ("Aran", "Arab"), ("Hani", "Hans"), ("Hani", "Hant")}


@cache
def canonical(code: str, varieties: tuple[str, ...] = ()) -> str:
    """The shortest BCP 47 tag of a language in its script: `deu` is `de`, `zho-TW` is `zh-Hant`, `pt-BR` is `pt`.

    Only those among `varieties`, which are spelled as `regional` does, keep their region.
    """
    if varieties and regional(code) in varieties:
        return regional(code)
    if not langcodes.tag_is_valid(code):
        raise UserError(f"'{code}' is not a language code. Use one such as de, deu, swh_Latn or sr-Cyrl.")
    given = langcodes.get(langcodes.standardize_tag(code, macro=langcodes.get(code).language not in _KEPT_APART))
    if given.language is None or given.language.startswith("x-"):
        raise UserError(f"'{code}' names no language. For a language without a code, use one of qaa to qtz.")
    script, usual = script_of(str(given)), script_of(given.language)
    if script != usual and (script, usual) not in _SAME_SCRIPTS:
        return f"{given.language}-{script}"
    tag = f"{given.language}-{given.territory}"
    return tag if tag in _REGIONAL_LANGUAGES else given.language


@cache
def regional(code: str) -> str:
    """`canonical`, with the region that the code states: `por_br` is `pt-BR`."""
    tag, region = canonical(code), langcodes.get(code).territory
    return f"{tag}-{region}" if region and not tag.endswith(region) else tag


@cache
def is_variety(tag: str) -> bool:
    """Whether a model's or a corpus's tag keeps a region apart."""
    return is_language(tag) and tag != plain(tag) and tag == regional(tag)


@cache
def plain(tag: str) -> str:
    """`canonical` for a model's own tags, among which an imported one may have words that are no code."""
    try:
        return canonical(tag)
    except UserError:
        return tag


def is_language(tag: str) -> bool:
    """False for an imported model's tags for tasks, scripts and regions."""
    return langcodes.tag_is_valid(tag) and not tag.startswith(("und-", "zxx", "en-xx"))


def tag_among(code: str, stored: Collection[str]) -> str:
    """The tag under which a model knows the language, or else its canonical one.

    Stored tags never change, so a model may hold `ko-Hang` for `ko`, or `ak` for `tw`. Where it has only varieties,
    such as `pt-BR` and `pt-PT`, the code must say which.
    """
    if (spelled := code.replace("_", "-")) in stored or code in stored:
        return code if code in stored else spelled
    if (tag := canonical(code, varieties := tuple(filter(is_variety, stored)))) in stored:
        return tag
    if sum(plain(variety) == tag for variety in varieties) > 1:
        return tag
    spellings = {plain(own): own for own in stored} | {own: own for own in stored}
    return spellings.get(tag) or spellings.get(_STAND_INS.get(tag, tag), tag)


def listing(tags: Collection[str], asked: str = "") -> str:
    """The tags for a message. Of many, only their number and those that resemble the one asked for."""
    if len(tags) <= _LONGEST_LISTING:
        return " ".join(sorted(tags))
    language = plain(asked).partition("-")[0]
    near = [tag for tag in tags if tag.partition("-")[0] == language] or get_close_matches(asked, tags, 5, 0.5)
    return f"{len(tags)} languages{', among them ' * bool(near)}{' '.join(near)} (`mlpt inspect` lists them)"


@cache
def script_of(language: str) -> str:
    """The ISO 15924 code of the script that a tag states or implies."""
    language = language if langcodes.tag_is_valid(language) else "und"
    given = langcodes.get(language)
    if given.script or given.language in LIKELY_SUBTAGS:
        return str(given.maximize().script)
    # langcodes lists few of the languages that Babel does, and takes Latin for all others.
    likely = get_global("likely_subtags")
    code = given.language or ""
    return str(langcodes.get(likely.get(code) or MACROLANGUAGES.get(code, language)).maximize().script)
