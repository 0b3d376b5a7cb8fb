"""From a paragraph to its sentences and back. Models learn from single sentences, and drop text when given more."""

from collections.abc import Iterator

import regex
import sentencex

from mlpt.text.languages import script_of

# An ordinal, a list's number, an initial or a short title. A missed end does less harm than a false one.
_DOUBTFUL_END = regex.compile(r"(?:^|\s)(?:\d{1,2}|\p{Lu}\p{Ll}?)\.\s*$", regex.REVERSE)
# sentencex knows neither the Ethiopic full stop typed as two word marks, nor the scripts in which a space ends a
# sentence. There a space also ends a clause, so it counts only in a long stretch.
_OTHER_END = regex.compile(r"(?<stop>፡፡ ?)|[\p{Thai}\p{Lao}།] (?=[\p{Thai}\p{Lao}\p{Tibetan}])")
_LONG_STRETCH_CHARACTERS = 200
_SCRIPTS_WITHOUT_SPACES = {"Hans", "Hant", "Hani", "Jpan"}


def split_sentences(text: str, language: str | None = None) -> list[str]:
    """The sentences of normalised text. The language chooses the abbreviations, and is English by default."""
    sentences: list[list[str]] = []
    for segment in sentencex.segment((language or "en").partition("-")[0], text):
        if sentences and (_DOUBTFUL_END.match(sentences[-1][-1]) or not any(map(str.isalnum, segment))):
            sentences[-1].append(segment)
        else:
            sentences.append([segment])
    return [part for segments in sentences for part in _at_other_ends("".join(segments)) if part]


def _at_other_ends(text: str) -> Iterator[str]:
    start = 0
    for end in _OTHER_END.finditer(text):
        if end["stop"] or end.end() - start > _LONG_STRETCH_CHARACTERS:
            yield text[start : end.end()].strip()
            start = end.end()
    yield text[start:].strip()


def sentence_gap(language: str) -> str:
    """What stands between two sentences."""
    return "" if script_of(language) in _SCRIPTS_WITHOUT_SPACES else " "
