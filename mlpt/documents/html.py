"""HTML. The page is never rebuilt from a tree, so markup that browsers forgive stays as its author wrote it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape, unescape
from html.parser import HTMLParser
from typing import NamedTuple

from mlpt.documents.files import Text
from mlpt.documents.spans import Job, Span, is_right_to_left, is_same_language, translated, written
from mlpt.documents.strings import string_spans
from mlpt.documents.xml import escaped

MAX_DEPTH = 512  # as in browsers
_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "img", "input"),
    *("ins", "kbd", "mark", "math", "nobr", "picture", "q", "rp", "rt", "ruby", "s", "samp", "small", "source", "span"),
    *("strike", "strong", "sub", "sup", "svg", "time", "tt", "u", "var", "wbr"),
}
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
_CODE = {
    *("code", "iframe", "kbd", "math", "noembed", "noframes", "plaintext", "pre", "rp", "rt", "samp", "script"),
    *("style", "svg", "textarea", "tt", "var", "xmp"),
}
# An element whose end tag may be left out, and the start tags that end it. Any block ends a paragraph.
_ENDED_BY = {
    **dict.fromkeys(("td", "th"), ("td", "th", "tr", "tbody", "tfoot")),
    **dict.fromkeys(("dt", "dd"), ("dt", "dd")),
    "tr": ("tr", "tbody", "tfoot"),
    "li": ("li",),
    "option": ("option", "optgroup"),
    "head": ("body",),
}
_INSIDE_PARAGRAPHS = {*_INLINE, "br", "button", "label", "script", "select", "textarea"}
_WORDED_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "aria-description"}
_WORDED_META = re.compile(r"(?:og:|twitter:)?(?:description|title)|keywords", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/=>]++)\s*=\s*("[^"]*"|'[^']*'|[^\s>]*)""")
# A template's variable stands for a word. Its statements keep their order, so no sentence crosses one.
_ECHO, _PHP = (rf"<\?{start}(?s:.*?)(?:\?>|\Z)" for start in ("=", "php"))
_VARIABLE, _STATEMENT = r"\{\{[^{}]*\}\}|<%[=-][^%]*%>", r"\{%[^{}]*%\}|\{#[^{}]*#\}|<%[^%]*%>"
_TEMPLATE = re.compile(f"{_VARIABLE}|{_ECHO}|(?P<statement>{_STATEMENT}|{_PHP})")


class _Token(NamedTuple):
    kind: str
    tag: str = ""
    attributes: dict[str, str] = {}


class _Open(NamedTuple):
    tag: str
    is_kept: bool


class _Tokens(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.found: list[tuple[int, _Token]] = []  # each with its place in the text
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        # PHP may hold any sign, and a server replaces it before a browser reads the page.
        self.feed(re.sub(f"{_ECHO}|{_PHP}", lambda code: re.sub(".", "_", code[0]), text))
        if self.rawdata.startswith("<"):  # the file ends inside a tag
            self._add(_Token("other"))
        else:
            self.close()

    def _add(self, token: _Token) -> None:
        line, column = self.getpos()
        if not (self.found and token.kind == self.found[-1][1].kind == "text"):
            self.found.append((self._line_starts[line - 1] + column, token))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(_Token("empty" if tag in _EMPTY else "start", tag, {name: value or "" for name, value in attrs}))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add(_Token("empty", tag, {name: value or "" for name, value in attrs}))

    def handle_endtag(self, tag: str) -> None:
        self._add(_Token("end", tag))

    def handle_data(self, data: str) -> None:
        self._add(_Token("text"))

    def handle_comment(self, data: str) -> None:
        self._add(_Token("other"))

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def rewrite_html(data: bytes, job: Job) -> bytes:
    text = Text.of_markup(data)
    return text.saved(Page(job).rewritten(text.content))


class Page:
    """Follows the open elements, through a page or through the pieces of HTML in a Markdown file."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._open: list[_Open] = []
        self._language = job.source_language

    @property
    def is_kept(self) -> bool:
        return bool(self._open) and self._open[-1].is_kept

    @contextmanager
    def paragraph(self) -> Iterator[None]:
        """What it leaves open ends with it."""
        depth = len(self._open)
        yield
        del self._open[depth:]

    def rewritten(self, text: str) -> str:
        return written(translated(list(self.spans(text)), self._job), escaped)

    def spans(self, text: str) -> Iterator[Span]:
        starts, tokens = zip((0, _Token("other")), *_Tokens(text).found, strict=True)
        for token, start, end in zip(tokens, starts, (*starts[1:], len(text)), strict=True):
            raw = text[start:end]
            if token.kind in ("start", "empty"):
                yield self._started(token, raw)
            elif token.kind == "end":
                yield self._ended(token.tag, raw)
            elif token.kind == "text" and not self.is_kept:
                yield from (span for span in _text_spans(raw) if span.raw)
            elif raw:
                yield Span("alone" if self.is_kept else "between" if raw.startswith("<!--") else "wall", raw)

    def _started(self, token: _Token, raw: str) -> Span:
        tag, attributes = token.tag, token.attributes
        while self._open and _ends(tag, self._open[-1].tag):
            self._open.pop()
        was_kept, language = self.is_kept, attributes.get("lang")
        is_root = tag in ("html", "body")
        if is_root and language and not self._language and is_same_language(language, language):
            self._language = language
        is_foreign = bool(language and self._language and not is_same_language(language, self._language))
        wish = attributes.get("translate", "").lower()
        is_refused = not self._job.takes_all and (
            wish == "no" or "notranslate" in attributes.get("class", "").split() or (is_foreign and not is_root)
        )
        is_sent = tag == "option" and "value" not in attributes  # a form sends its text to the server
        is_kept = is_refused or (wish != "yes" and (was_kept or is_sent or tag in _CODE))
        if not is_refused and (wish == "yes" or not was_kept) and "<?" not in raw:
            raw = self._with_language(self._with_attributes_translated(raw, token), token)
        if token.kind == "start":
            self._open.append(_Open(tag, is_kept))
            if len(self._open) > MAX_DEPTH:
                del self._open[0]
        if (was_kept and is_kept) or (tag in _INLINE and (is_kept or token.kind == "empty")):
            return Span("between" if tag == "wbr" else "alone", raw)
        if tag in _INLINE and not was_kept:
            return Span("opens", raw, name=tag)
        return Span("break" if tag == "br" else "wall", raw)

    def _ended(self, tag: str, raw: str) -> Span:
        depth = next((depth for depth in reversed(range(len(self._open))) if self._open[depth].tag == tag), None)
        if depth is None:
            return Span("wall", raw)
        was_kept = self._open[depth].is_kept
        del self._open[depth:]
        if (was_kept and self.is_kept) or (tag in _INLINE and was_kept):
            return Span("alone", raw)
        return Span("closes" if tag in _INLINE else "wall", raw, name=tag)

    def _with_attributes_translated(self, raw: str, token: _Token) -> str:
        tag, attributes = token.tag, token.attributes
        names = set(_WORDED_ATTRIBUTES)
        if tag == "meta" and _WORDED_META.fullmatch(attributes.get("name") or attributes.get("property", "")):
            names.add("content")
        is_button = tag == "input" and attributes.get("type", "").lower() in ("button", "reset", "submit")
        if is_button and "name" not in attributes:
            names.add("value")  # with a name, it would be sent to the server
        if tag in ("option", "optgroup", "track"):
            names.add("label")
        for name in sorted(names & attributes.keys()):
            spans = list(string_spans(attributes[name], _TEMPLATE.pattern))
            if (value := written(translated(spans, self._job), str)) != attributes[name]:
                raw = _with_attribute(raw, name, value)
        return raw

    def _with_language(self, raw: str, token: _Token) -> str:
        attributes, language = token.attributes, self._job.target_language
        if not self._job.changes_language:
            return raw
        for name in ("lang", "xml:lang"):
            if attributes.get(name) or (token.tag, name) == ("html", "lang"):
                raw = _with_attribute(raw, name, language)
        is_stated = attributes.get("dir", "auto") != "auto" and (token.tag in ("html", "body") or "lang" in attributes)
        if is_stated or (token.tag == "html" and is_right_to_left(language)):
            raw = _with_attribute(raw, "dir", "rtl" if is_right_to_left(language) else "ltr")
        return raw


def _text_spans(raw: str) -> Iterator[Span]:
    end = 0
    for match in _TEMPLATE.finditer(raw):
        yield Span("text", raw[end : match.start()], unescape(raw[end : match.start()]))
        yield Span("wall" if match["statement"] else "alone", match[0])
        end = match.end()
    yield Span("text", raw[end:], unescape(raw[end:]))


def _ends(tag: str, open_tag: str) -> bool:
    return tag not in _INSIDE_PARAGRAPHS if open_tag == "p" else tag in _ENDED_BY.get(open_tag, ())


def _with_attribute(raw: str, name: str, value: str) -> str:
    spelled = f'"{escape(value)}"'
    for match in _ATTRIBUTE.finditer(raw):
        if match[1].lower() == name:
            return raw[: match.start(2)] + spelled + raw[match.end(2) :]
    end = len(raw.rstrip("/>").rstrip())
    return f"{raw[:end]} {name}={spelled}{raw[end:]}"
