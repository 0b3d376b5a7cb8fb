"""One tag for each written language, however a corpus spells it."""

from functools import cache

import langcodes

from mlpt.errors import UserError

# Dari (prs) and Congo Swahili (swc) have ISO 639-3 codes of their own, which BCP 47 spells with a region.
_REGIONAL_LANGUAGES = {"fa-AF", "sw-CD"}


@cache
def canonical(code: str) -> str:
    """The shortest BCP 47 tag of a language in its script: `deu` is `de`, `zho-TW` is `zh-Hant`, `pt-BR` is `pt`."""
    if not langcodes.tag_is_valid(code):
        raise UserError(f"'{code}' is not a language code. Use one such as de, deu, swh_Latn or sr-Cyrl.")
    given = langcodes.get(langcodes.standardize_tag(code, macro=True))
    if given.language is None or given.language.startswith("x-"):
        raise UserError(f"'{code}' names no language. For a language without a code, use one of qaa to qtz.")
    script = given.maximize().script
    if script != langcodes.get(given.language).maximize().script:
        return f"{given.language}-{script}"
    regional = f"{given.language}-{given.territory}"
    return regional if regional in _REGIONAL_LANGUAGES else given.language


def script_of(language: str) -> str:
    """The ISO 15924 code of the script that a tag states or implies."""
    return str(langcodes.get(language).maximize().script)
