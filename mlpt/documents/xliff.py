"""XLIFF 1.2 and 2. Units with no translation get one, in a state that asks for review."""

from collections.abc import Iterator

from mlpt.documents.files import Text
from mlpt.documents.spans import Job, Passage, Span, is_right_to_left, is_same_language, segment_of, translated, written
from mlpt.documents.strings import escaping, has_choices, string_spans
from mlpt.documents.xml import Element, escaped, new_element, text_of, walk, without_controls
from mlpt.support.errors import UserError

_UNITS = "trans-unit", "segment"
_PAIRED = "g", "pc", "mrk"
_OPENING = {"bx": "rid", "bpt": "rid", "sc": "id", "sm": "id"}  # each with the attribute that pairs it
_CLOSING = {"ex": "rid", "ept": "rid", "ec": "startRef", "em": "startRef"}
_UNTRANSLATED = "new", "needs-translation", "initial"
_REVIEW = "mlpt:needs-review"  # XLIFF 2 leaves finer states to each tool


def rewrite_xliff(data: bytes, job: Job) -> bytes:
    text = Text.of_markup(data)
    output, other_language = [], ""
    for piece, around in _pieces(text.content):
        if isinstance(piece, Element) and piece.name in ("xliff", "file"):
            if (stated := _set_language(piece, around, job.target_language)) is not None:
                other_language = stated
        elif isinstance(piece, Element) and piece.name in _UNITS and (source := piece.find("source")):
            wishes = [element["translate"] for element in (*around, piece) if element["translate"]]
            if not _existing_target(piece, source):
                if wishes[-1:] != ["no"]:
                    _fill(piece, piece.find("seg-source") or source, job)
            elif other_language:
                raise UserError(
                    f"it holds translations into {other_language}. Translate into that, or export it without them."
                )
        output.append(str(piece))
    return text.saved("".join(output))


def xliff_passages(data: bytes) -> Iterator[Passage]:
    for unit, around in _pieces(without_controls(Text.of_markup(data).content)):
        if isinstance(unit, Element) and unit.name in _UNITS and (source := unit.find("source")):
            target = _existing_target(unit, source)
            file = next((element for element in around if element.name == "file"), around[0])
            languages = (
                around[0]["srcLang"] or file["source-language"],
                around[0]["trgLang"] or file["target-language"] or (target["xml:lang"] if target else ""),
            )
            if target and (target["state"].startswith("needs-") or unit["subState"] == _REVIEW):
                target = None
            translation = segment_of(list(_spans(target))) if target else None
            yield Passage(segment_of(list(_spans(source))), translation, languages=languages)


def _pieces(text: str) -> Iterator[tuple[Element | str, list[Element]]]:
    for piece, around in walk(text, *_UNITS):
        if isinstance(piece, Element) and not around and piece.name != "xliff":
            raise UserError(f"it starts with <{piece.tag}>, and XLIFF starts with <xliff>. Export it again.")
        yield piece, around


def _set_language(element: Element, around: list[Element], language: str) -> str | None:
    """Returns the other language that it stated, if any, or None if this element is not the one to state it."""
    is_second_version = (around or [element])[0]["version"].startswith("2")
    if is_second_version and element.name == "file" and is_right_to_left(language):
        element["trgDir"] = "rtl"
    if element.name != ("xliff" if is_second_version else "file"):
        return None
    attribute = "trgLang" if is_second_version else "target-language"
    if is_same_language(stated := element[attribute], language):
        return ""
    element[attribute] = language
    return stated


def _existing_target(unit: Element, source: Element) -> Element | None:
    """Some tools start each target as a copy of its source, or as empty segments."""
    if not (target := unit.find("target")):
        return None
    is_copy = (target["state"] or unit["state"]) in _UNTRANSLATED and target.inside == source.inside
    is_empty = not target.text.strip() and all(child.name == "mrk" for child in target.all())
    return None if is_copy or is_empty else target


def _fill(unit: Element, source: Element, job: Job) -> None:
    if not (target := unit.find("target")):
        target, place = new_element(f"{unit.prefix}target"), unit.children.index(source)
        indentation = [child for child in unit.children[:place][-1:] if str(child).isspace()]
        unit.children[place + 1 : place + 1] = *indentation, target
    spans, as_text = list(_spans(source, has_choices(source.text))), escaping(source.text)
    target.fill([written(translated(spans, job), lambda new: escaped(as_text(new)))])
    if target["xml:lang"] and not is_same_language(target["xml:lang"], job.target_language):
        target["xml:lang"] = job.target_language
    if unit.name == "segment":
        unit["state"], unit["subState"] = "translated", _REVIEW
    else:
        target["state"], target["state-qualifier"] = "needs-review-translation", "mt-suggestion"


def _spans(element: Element, is_in_choices: bool = False) -> Iterator[Span]:
    for child in element.children:
        if isinstance(child, str):
            yield from _text_spans(child, is_in_choices)
        elif child.name in _PAIRED and child["translate"] != "no" and child["mtype"] != "protected":
            is_segment = child["mtype"] == "seg"
            yield Span("wall" if is_segment else "opens", child.start, name=child.name)
            yield from _spans(child, is_in_choices)
            yield Span("wall" if is_segment else "closes", child.end, name=child.name)
        elif pairing := (_OPENING | _CLOSING).get(child.name):
            yield Span("opens" if child.name in _OPENING else "closes", str(child), name=child[pairing] or child["id"])
        else:
            yield Span("break" if child["ctype"] == "lb" or child["subType"] == "xlf:lb" else "alone", str(child))


def _text_spans(raw: str, is_in_choices: bool) -> Iterator[Span]:
    spans = list(string_spans(text_of(raw), is_in_choices=is_in_choices))
    if not spans:
        yield Span("between", raw)
    yield from (span._replace(raw=raw if len(spans) == 1 else escaped(span.raw)) for span in spans)
