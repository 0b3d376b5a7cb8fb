"""Words in any script, without a dictionary: where a script has no spaces, each character counts as one."""

import regex

from mlpt.text.scripts import UNSPACED_LETTERS

_JOINED = r"\p{M}\u200c\u200d"  # accents, vowel signs and joiners belong to the letter before them
_SPACED = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED_LETTERS}]]"
_WORD = rf"{_SPACED}[{_SPACED}{_JOINED}]*|[\p{{L}}\p{{N}}][{_JOINED}]*"
_WORDS = regex.compile(_WORD, regex.VERSION1)
_WORDS_AND_SIGNS = regex.compile(rf"{_WORD}|(?![\s\p{{Cf}}])\X", regex.VERSION1)


def words(text: str) -> list[str]:
    return _WORDS.findall(text)


def words_and_signs(text: str) -> list[str]:
    """With each punctuation mark and symbol as a word of its own."""
    return _WORDS_AND_SIGNS.findall(text)
