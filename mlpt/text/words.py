"""Words in any script, without a dictionary: where a script has no spaces, each character counts as one."""

import regex

from mlpt.text.scripts import UNSPACED_LETTERS

_JOINED = "\\p{M}\u200c\u200d"  # accents, vowel signs and joiners belong to the letter before them
_SPACED = rf"[[\p{{L}}\p{{N}}]&&[^{UNSPACED_LETTERS}]]"
_WORD = rf"{_SPACED}[{_SPACED}{_JOINED}]*|[\p{{L}}\p{{N}}][{_JOINED}]*"
_WORDS = regex.compile(_WORD, regex.VERSION1)
_SIGN = r"(?![\s\p{Cf}])\X"
_WORDS_AND_SIGNS = regex.compile(f"{_WORD}|{_SIGN}", regex.VERSION1)
# An apostrophe between letters belongs to the word, as in ng'ombe. So does the one that starts Hausa's 'yan.
_APOSTROPHE = "['’‘`´]"
_WHOLE_WORD = rf"(?:{_APOSTROPHE}(?=[yY]a))?{_SPACED}(?:[{_SPACED}{_JOINED}]|{_APOSTROPHE}{_SPACED})*"
WHOLE_WORD_OR_SIGN = f"{_WHOLE_WORD}|{_WORD}|{_SIGN}"
_WHOLE_WORDS_AND_SIGNS, _BETWEEN_SPACES = regex.compile(WHOLE_WORD_OR_SIGN, regex.VERSION1), regex.compile(r"\S+")


def words(text: str) -> list[str]:
    return _WORDS.findall(text)


def words_and_signs(text: str) -> list[str]:
    """With each punctuation mark and symbol as a word of its own."""
    return _WORDS_AND_SIGNS.findall(text)


def whole_words_and_signs(text: str) -> list[str]:
    """Words keep their apostrophes."""
    return _WHOLE_WORDS_AND_SIGNS.findall(text)


def word_spans(text: str, split_at_spaces: bool = False) -> list[tuple[int, int]]:
    """Where each word and sign starts and ends. Words keep their apostrophes."""
    return [found.span() for found in (_BETWEEN_SPACES if split_at_spaces else _WHOLE_WORDS_AND_SIGNS).finditer(text)]
