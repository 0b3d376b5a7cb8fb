"""Signs that a translation has left something out, or is in the wrong language."""

import math
import re
from collections.abc import Collection, Sequence
from functools import cache

from mlpt.text.languages import script_of
from mlpt.text.scripts import identifier, identifier_label, share_in_other_scripts

# One character of these says about as much as so many letters: Han, Hangul, and kana or Ethiopic.
_DENSE = {"[\u3400-\u9fff]": 3.2, "[\uac00-\ud7af]": 2.3, "[\u1200-\u139f\u3040-\u30ff]": 1.5}
_LEAST_SHARE = 0.55  # of its source's length, that a whole translation has
_SPARE_LETTERS = 8  # since short sentences vary more
_JUDGED_LETTERS = 24  # fewer say too little about their language
_COPIED_SHARE = 0.8
_LATIN = re.compile("[a-z]")
_SURE = 0.9


def is_too_short(translation: str, source: str) -> bool:
    return _letters(translation) + _SPARE_LETTERS < _LEAST_SHARE * _letters(source)


def shortfall(translation: str, source: str) -> float:
    """By how much a translation is shorter than its source, as a logarithm. A model is surest when it says little."""
    return max(0.0, math.log(max(1, _letters(source)) / max(1, _letters(translation))))


class LanguageCheck:
    """A model strays into one of its own languages: by copying its source, or by writing a third one."""

    def __init__(self, languages: Collection[str], pieces: Sequence[str]) -> None:
        self._languages, self._pieces = languages, pieces
        self._has_usual_script = cache(self._has_pieces_for)

    def is_wrong(self, translation: str, source: str, source_language: str | None, language: str) -> bool:
        if _letters(translation) < _JUDGED_LETTERS:
            return False
        is_latin = script_of(language) == "Latn" and _LATIN.search(translation)  # which is quicker to see
        if not is_latin and share_in_other_scripts([translation], language) and self._has_usual_script(language):
            return True
        if source_language != language and _is_copy(translation, source):
            return True
        # With two languages there is no third, and so no need to spend half a second on loading the identifier.
        return len(self._languages) > 2 and self._is_in_another(translation, language)

    def _has_pieces_for(self, language: str) -> bool:
        """A tag may imply a script that the model's data never had, and a private one implies none."""
        return not re.fullmatch("q[a-t][a-z]", language) and share_in_other_scripts([*self._pieces], language) < 0.995

    def _is_in_another(self, translation: str, language: str) -> bool:
        """The identifier would take a language that it does not know for a neighbour, so it is not asked about one."""
        if (own := identifier_label(language)) is None:
            return False
        found, confidence = identifier().classify(translation)
        return confidence > _SURE and found != own and found in map(identifier_label, self._languages)


def _letters(text: str) -> float:
    if text.isascii() or max(text) < "\u1200":
        return len(text)
    return len(text) + sum((weight - 1) * len(re.findall(script, text)) for script, weight in _DENSE.items())


def _is_copy(translation: str, source: str) -> bool:
    """Names are rightly copied, so only words in lower case count."""
    if translation == source and not source.istitle():
        return True
    words = set(filter(str.islower, translation.split()))
    return len(words) > 3 and len(words.intersection(source.split())) >= _COPIED_SHARE * len(words)
