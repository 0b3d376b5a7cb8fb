"""Whether text is written in the script and the language that its tag implies."""

__lazy_modules__ = ["py3langid.langid"]

from functools import cache

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from mlpt.text.languages import script_of

UNSPACED_SCRIPTS = "Hani", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii", "Java", "Bali", "Lana"
# The inside of a character class. Both kana share the last.
UNSPACED_LETTERS = "".join(rf"\p{{Script={script}}}" for script in UNSPACED_SCRIPTS) + "ー"
# ISO 15924 codes that stand for a variant or a mixture of Unicode's scripts.
_UNICODE_SCRIPTS = {
    "Hans": ["Hani"],
    "Hant": ["Hani"],
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hang", "Hani"],
    "Aran": ["Arab"],
    "Qaag": ["Mymr"],
}


def is_dense(language: str) -> bool:
    """Whether one character says about as much as three letters do."""
    return "Hani" in _UNICODE_SCRIPTS.get(script_of(language), [])


def share_in_other_scripts(sentences: list[str], language: str) -> float:
    """The share of the sentences with letters that have none in the language's script."""
    script = script_of(language)
    try:
        own = regex.compile("|".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script])))
    except regex.error:  # Unicode has no such script
        return 0.0
    worded = [sentence for sentence in sentences if any(map(str.isalpha, sentence))]
    return sum(not own.search(sentence) for sentence in worded) / max(1, len(worded))


@cache
def identifier() -> "LanguageIdentifier":
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def identifier_label(language: str) -> str | None:
    """What the identifier calls the language, if it knows it in this script."""
    code = language.partition("-")[0]
    label = {"fil": "tl", "nb": "no"}.get(code, code)
    return label if label in identifier().labels and script_of(code) == script_of(language) else None
