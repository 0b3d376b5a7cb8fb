"""XML that keeps its spelling. Expat checks the whole; then only one unit at a time is built into a tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from xml.parsers import expat

from mlpt.support.errors import UserError

MAX_DEPTH = 120
_TOKEN = re.compile(
    r"""[^<]+|<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<!(?:[^>\["']++|"[^"]*"|'[^']*')*+[>\[]"""
    r"""|</(?P<ends>[^>]*)>|<(?P<starts>[^\s/>]+)(?:[^>"']++|"[^"]*"|'[^']*')*+>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_REFERENCE = re.compile(r"&(?:#x(\w+)|#(\d+)|lt|gt|amp|quot|apos);")
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0{0,4}(?:[0-8]|1[124-9]|2\d|3[01]);|&#x0{0,4}(?i:[0-8bcef]|1[0-9a-f]|fff[ef]);"
)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&apos;": "'"}


@dataclass(slots=True)
class Element:
    tag: str  # with its prefix
    start: str
    children: list["Element | str"] = field(default_factory=list)  # strings are as the file spells them
    end: str = ""

    def __str__(self) -> str:
        return f"{self.start}{self.inside}{self.end}"

    def __getitem__(self, name: str) -> str:
        """An attribute, whatever its prefix. One that is absent is empty."""
        values = (value for key, value in _ATTRIBUTE.findall(self.start) if name in (key, key.partition(":")[2]))
        return text_of(next(values, "")[1:-1])

    def __setitem__(self, name: str, value: str) -> None:
        end = len(self.start.rstrip("/>").rstrip())
        places = (match.span() for match in _ATTRIBUTE.finditer(self.start) if match[1] == name)
        start, end = next(places, (end, end))
        self.start = f'{self.start[:start]} {name}="{escape(value)}"{self.start[end:]}'

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        return self.tag.removesuffix(self.name)

    @property
    def inside(self) -> str:
        return "".join(map(str, self.children))

    @property
    def text(self) -> str:
        return "".join(text_of(child) if isinstance(child, str) else child.text for child in self.children)

    def all(self, *names: str) -> list["Element"]:
        """The child elements with any of these names, or all of them."""
        return [child for child in self.children if isinstance(child, Element) and (not names or child.name in names)]

    def find(self, name: str) -> "Element | None":
        return next(iter(self.all(name)), None)

    def fill(self, children: "list[Element | str]") -> None:
        if not self.end:
            self.start, self.end = self.start.removesuffix("/>") + ">", f"</{self.tag}>"
        self.children = children


def new_element(tag: str, attributes: str = "") -> Element:
    return Element(tag, f"<{tag}{attributes}/>")


def escaped(text: str) -> str:
    return escape(text, quote=False)


def without_controls(text: str) -> str:
    """XML cannot hold control characters, but translation tools write Word's line breaks as such."""
    return _CONTROL.sub(" ", text)


def text_of(raw: str) -> str:
    if raw.startswith("<"):
        return raw[len("<![CDATA[") : -len("]]>")] if raw.startswith("<![") else ""
    return _REFERENCE.sub(lambda at: _ENTITIES.get(at[0]) or chr(int(at[1], 16) if at[1] else int(at[2])), raw)


def elements(text: str, *names: str) -> Iterator[Element]:
    return (piece for piece, _ in walk(text, *names) if isinstance(piece, Element) and piece.name in names)


def walk(text: str, *units: str) -> Iterator[tuple[Element | str, list[Element]]]:
    """The text in pieces, each with the elements around it. A unit comes whole, and another element as its start."""
    _check(text)
    around: list[Element] = []
    unit_depth = None
    for match in _TOKEN.finditer(text):
        piece = Element(match["starts"], match[0]) if match["starts"] else match[0]
        if match["ends"]:
            ended = around.pop()
            if unit_depth is None:
                yield piece, around
                continue
            ended.end = match[0]
            if len(around) == unit_depth:
                unit_depth = None
                yield ended, around
            continue
        opens = isinstance(piece, Element) and not match[0].endswith("/>")
        if unit_depth is not None:
            around[-1].children.append(piece)
        elif opens and isinstance(piece, Element) and piece.name in units:
            unit_depth = len(around)
        else:
            yield piece, around
        if opens and isinstance(piece, Element):
            around.append(piece)
            if len(around) > MAX_DEPTH:
                raise UserError(f"its XML is nested more than {MAX_DEPTH} deep, which is the limit.")


def _check(text: str) -> None:
    def refuse_entity(*_: object) -> None:
        raise UserError(
            "it has entities beyond XML's own five, which mlpt does not expand, since they can grow without limit. "
            "Replace them with their text."
        )

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise UserError(f"its XML is not well-formed ({error}). Mend it or export it again.") from None
