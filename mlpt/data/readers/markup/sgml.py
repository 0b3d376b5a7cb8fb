"""The files of WMT and IWSLT that hold one language each. They look like XML, but few are well-formed."""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import Segments
from mlpt.support.errors import UserError

_SIDES = {"srcset": "src", "refset": "ref", "tstset": "hyp"}
_OPENING = re.compile(r"<seg\b[^<>]*(?<!/)>", re.IGNORECASE)
_TAG = re.compile(
    rf"<(?P<name>doc|{'|'.join(_SIDES)})\b(?P<stated>[^<>]*)>|<seg\b(?P<own>[^<>]*?)(?:/>|>(?P<text>.*?)</seg>)",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});")
_ABOUT_A_TALK = re.compile(
    r"\s*<(?:talkid>(?P<talk>[^<]*)|/?(?:doc|url|keywords|speaker|title|description|reviewer|translator|transcript)\b)"
)


class WmtSegment(NamedTuple):
    side: str  # src, ref or hyp, or empty if the file does not say
    author: str  # the translator or the system
    language: str  # as WMT's XML writes it
    document: str
    id: str
    text: str
    is_suite: bool  # of a test suite, which is no part of the test set proper


def sgml_segments(file: File) -> Segments:
    """Of a document's references, the first."""
    authors: dict[str, str] = {}
    for segment in tagged_segments(file):
        if authors.setdefault(segment.document, segment.author) == segment.author:
            yield segment.document, segment.text


def tagged_segments(file: File) -> Iterator[WmtSegment]:
    side, reference, document, place = "", "", dict[str, str](), 0
    for number, line in enumerate(file_lines(file), 1):
        # Checked first, since the search for an end that is not there would take quadratic time.
        if len(_OPENING.findall(line)) != line.lower().count("</seg>"):
            raise UserError(f"{file}, line {number}: a <seg> spans lines. Put each on one line.")
        for tag in _TAG.finditer(line):
            stated = {
                key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag["stated"] or tag["own"] or "")
            }
            if (name := (tag["name"] or "").lower()) in _SIDES:
                side, reference = _SIDES[name], stated.get("refid", "")
            elif name:
                document, place = stated, 0
            else:
                author, key = document.get("sysid", reference), stated.get("id", str(place := place + 1))
                text = _ENTITY.sub(lambda entity: unescape(entity[0]), tag["text"] or "")
                yield WmtSegment(side, author, "", document.get("docid", ""), key, text, "testsuite" in document)


def talk_segments(file: File) -> Segments:
    """IWSLT's `train.tags` files are plain lines, with tagged ones about each talk among them."""
    talk = ""
    for line in file_lines(file):
        if about := _ABOUT_A_TALK.match(line):
            talk = about["talk"] or talk
        else:
            yield talk, line
