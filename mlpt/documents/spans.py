"""What all formats share: a row of text and markup becomes segments, and their translations become a row again."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, count, groupby
from typing import Literal, NamedTuple

import regex

from mlpt.support.errors import UserError
from mlpt.text.languages import canonical, script_of
from mlpt.text.scripts import UNSPACED_LETTERS
from mlpt.text.segments import Mark, Segment, Translated

_RIGHT_TO_LEFT = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Mend", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa", "Yezi"}
_WORD_EDGE = regex.compile(rf"[\w.,;:!?](?<![{UNSPACED_LETTERS}])(?![{UNSPACED_LETTERS}])\w")
_SPACES = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")  # with all that XML cannot hold


class Span(NamedTuple):
    """Text, or markup with one of a mark's roles. A sentence may go on past a line's `break`, but not past a `wall`.

    `new` text has yet to be spelled for the file.
    """

    kind: Literal["text", "new", "opens", "closes", "alone", "between", "break", "wall"]
    raw: str = ""  # as the file spells it
    text: str = ""  # as a reader sees it
    name: str = ""  # which the two ends of a pair share


class Passage(NamedTuple):
    """A document's text, for those who only read it."""

    source: Segment
    target: Segment | None = None  # a finished translation that the file holds
    seconds: tuple[float, float] | None = None  # a cue's start and end
    goes_on: bool = False  # with the sentence of the cue before it
    languages: tuple[str, str] = "", ""  # of source and target, as the file states them


@dataclass(frozen=True)
class Job:
    """A format is run twice: to learn its segments, and to write their translations. Both times it asks the same."""

    ask: Callable[[Segment], Translated]
    target_language: str
    source_language: str | None = None
    column: str | None = None
    changes_language: bool = True  # not if each segment came back as it went
    takes_all: bool = False  # also the text that a page marks as foreign or as not to be translated


def is_right_to_left(language: str) -> bool:
    return script_of(language) in _RIGHT_TO_LEFT


def stated_language(stated: str) -> str:
    """Files state tags such as `pt_BR` and `sr@latin`, and some that name no language."""
    return stated.strip().replace("@latin", "-Latn").partition("@")[0]


def is_same_language(stated: str, language: str) -> bool:
    try:
        return canonical(stated_language(stated)) == canonical(language)
    except UserError:
        return False


def has_letters(spans: Iterable[Span]) -> bool:
    return any(letter.isalpha() for span in spans for letter in span.text)


def written(spans: Iterable[Span], escape: Callable[[str], str]) -> str:
    return "".join(escape(span.text) if span.kind == "new" else span.raw for span in spans)


def translated(spans: list[Span], job: Job) -> list[Span]:
    """Where a translation equals its source, the spans stay, and with them the file's own spelling."""
    return [span for stretch in _stretches(spans) for span in _translated_stretch(stretch, job)]


def segment_of(spans: list[Span]) -> Segment:
    """For those who only read it, a wall is a space."""
    return _marked(peeled([Span("text", " ", " ") if span.kind == "wall" else span for span in spans])[1])[0]


def plain_text(segment: Segment) -> str:
    """Without the marks. One that stands alone between two words leaves a space."""
    texts, is_parted = [""], False
    for part in segment:
        if isinstance(part, Mark):
            is_parted |= part.role == "alone"
        else:
            texts.append(f" {part}" if is_parted and is_word_edge(texts[-1], part) else part)
            is_parted = False
    return "".join(texts)


def is_word_edge(before: str, after: str) -> bool:
    """Whether two texts would run together, in a script that has spaces."""
    return bool(_WORD_EDGE.fullmatch(before[-1:] + after[:1]))


def partners(spans: list[Span]) -> dict[int, int]:
    """The place of the other end, for each end of a pair that is well nested and has no wall inside it."""
    found: dict[int, int] = {}
    opened: list[int] = []
    for place, span in enumerate(spans):
        if span.kind == "opens":
            opened.append(place)
        elif span.kind == "closes" and opened and spans[opened[-1]].name == span.name:
            found[place] = opened.pop()
            found[found[place]] = place
        elif span.kind in ("closes", "wall"):
            opened.clear()
    return found


def peeled(spans: list[Span]) -> tuple[list[Span], list[Span], list[Span]]:
    """What stands before the words, the words, and what follows them: space, and pairs around the whole."""
    partner, start, end = partners(spans), 0, len(spans)
    while start < end:
        if _is_blank(spans[start]):
            start += 1
        elif _is_blank(spans[end - 1]):
            end -= 1
        elif partner.get(start) == end - 1:
            start, end = start + 1, end - 1
        else:
            break
    return spans[:start], spans[start:end], spans[end:]


def _is_blank(span: Span) -> bool:
    return span.kind in ("between", "break") or (span.kind in ("text", "new") and not span.text.strip())


def _stretches(spans: list[Span]) -> Iterator[list[Span]]:
    """Each is translated by itself. Between them stand the spans that no sentence may cross or move."""
    spans = _with_breaks_settled(spans)
    partner = partners(spans)

    def is_wall(place: int) -> bool:
        return spans[place].kind == "wall" or (spans[place].kind in ("opens", "closes") and place not in partner)

    for _, places in groupby(range(len(spans)), is_wall):
        yield from _each_link_of_a_menu([spans[place] for place in places])


def _with_breaks_settled(spans: list[Span]) -> list[Span]:
    """A line goes on with the sentence before it only if it starts in lower case and follows a single break."""
    settled, goes_on = [], False
    for span in reversed(spans):
        settled.append(span._replace(kind="wall") if span.kind == "break" and not goes_on else span)
        if span.kind == "break" or span.text.strip():
            goes_on = span.text.lstrip()[:1].islower()
    return settled[::-1]


def _each_link_of_a_menu(spans: list[Span]) -> Iterator[list[Span]]:
    head, body, tail = peeled(spans)
    partner, parts, place = partners(body), [head], 0
    while place < len(body):
        end = partner.get(place, place) + 1 if body[place].name == "a" else place + 1
        parts.append(body[place:end])
        place = end
    is_menu = not any(has_letters(part) for part in parts[1:] if len(part) == 1)
    yield from [*parts, tail] if is_menu else [spans]


def _translated_stretch(spans: list[Span], job: Job) -> list[Span]:
    if not has_letters(spans):
        return spans
    head, body, tail = peeled(spans)
    segment, markup = _marked(body)
    result = _tidied(job.ask(segment).segment)
    if result == segment or not any(isinstance(part, str) for part in result):
        return spans
    breaks = {mark for mark, hidden in markup.items() if hidden[0].kind == "break"}
    new = []
    for before, part, after in zip((None, *result), result, (*result[1:], None), strict=False):
        if isinstance(part, Mark):
            new += markup[part]
        else:
            text = part.lstrip() if before in breaks else part
            new.append(Span("new", text=text.rstrip() if after in breaks else text))
    first, last = body[0].text, body[-1].text
    edges = first[: len(first) - len(first.lstrip())], last[len(last.rstrip()) :]
    return [*head, *joined([Span("new", text=edges[0]), *new, Span("new", text=edges[1])]), *tail]


def joined(spans: Iterable[Span]) -> Iterator[Span]:
    """With each run of new text in one span, so that escaping sees all of it."""
    for is_new, group in groupby(spans, lambda span: span.kind == "new"):
        run = list(group)
        if not is_new:
            yield from run
        elif text := "".join(span.text for span in run):
            yield Span("new", text=text)


def _marked(spans: list[Span]) -> tuple[Segment, dict[Mark, list[Span]]]:
    """The segment, and the spans behind each of its marks. Markup with no text in it is one mark."""
    partner, numbers = partners(spans), count()
    texts_before = [0, *accumulate(span.kind in ("text", "break") for span in spans)]
    parts: list[str | Mark] = []
    markup: dict[Mark, list[Span]] = {}
    opened: list[int] = []

    def is_wordless(place: int) -> bool:
        has_text_inside = texts_before[partner.get(place, place)] != texts_before[place]
        return spans[place].kind not in ("text", "break") and not has_text_inside

    for is_one_mark, places in groupby(range(len(spans)), is_wordless):
        run = [spans[place] for place in places]
        for hidden in [run] if is_one_mark else [[span] for span in run]:
            kind = hidden[0].kind
            if kind == "text":
                parts.append(hidden[0].text)
                continue
            if is_one_mark or kind == "break":
                mark = Mark(next(numbers), "alone" if any(span.kind == "alone" for span in hidden) else "between")
            elif kind == "opens":
                opened.append((mark := Mark(next(numbers), "opens")).number)
            else:
                mark = Mark(opened.pop(), "closes")
            parts += [" ", mark] if kind == "break" else [mark]
            markup[mark] = hidden
    return _tidied(parts), markup


def _tidied(parts: Iterable[str | Mark]) -> Segment:
    """Text in one piece between marks, on one line, and with no space at the segment's edges."""
    tidy: list[str | Mark] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        run = list(group)
        tidy += [_SPACES.sub(" ", "".join(map(str, run)))] if is_text else run
    if tidy and isinstance(tidy[0], str):
        tidy[0] = tidy[0].lstrip()
    if tidy and isinstance(tidy[-1], str):
        tidy[-1] = tidy[-1].rstrip()
    return tuple(part for part in tidy if part)
