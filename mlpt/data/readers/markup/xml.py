"""TMX translation memories, and WMT's test sets in XML."""

__lazy_modules__ = ["lxml"]

import re
from collections import defaultdict
from collections.abc import Iterator

from lxml import etree

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_text
from mlpt.data.readers.markup.sgml import WmtSegment
from mlpt.data.readers.table import Records
from mlpt.documents.files import declared_encoding
from mlpt.documents.spans import is_word_edge
from mlpt.documents.xml import without_controls
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical

MAX_UNIT_BYTES = 8_000_000
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")  # TMX keeps the original file's markup in these
# The types that TMX and XLIFF give to breaks, and the breaks of HTML, Word, RTF and program strings.
_BREAK_TYPES = re.compile(r"(?:x-)?(?:lb|pb|cb|br|tab|nbsp|(?:line|page)-?break)", re.IGNORECASE)
_BREAK_CODES = re.compile(
    r"</?(?:\w+:)?(?:br|cr|lb|tab|p|div|li|td|th|tr|h[1-6]|line-?break)\b|\\(?:[nrt]|line|par|tab)\b|&(?:nbsp|#160);"
    r"|\A\s+\Z",
    re.IGNORECASE,
)
_INSIDE_WORD = re.compile(r"hyphen|&shy;|\\-|wbr|bookmark|proofErr", re.IGNORECASE)
_LONGEST_REFERENCE = 12  # to a character, such as &#x000B;


def xml_records(file: File) -> Records:
    number, varieties = 0, file.reading.varieties
    for element in _units(file):
        try:
            is_tmx = etree.QName(element).localname == "tu"
            records = [_tmx_unit(element, varieties)] if is_tmx else _wmt_document(element, varieties)
        except UserError as error:
            raise UserError(f"{file}, line {element.sourceline}: {error}") from None
        yield from enumerate(records, number + 1)
        number += len(records)
    if not number:
        raise UserError(f"{file} holds no TMX <tu> and no WMT <doc> with segments. Convert it to text or a table.")


def xml_segments(file: File) -> Iterator[WmtSegment]:
    """Those of every side of a WMT test set."""
    for document in _units(file):
        for side in document.iterchildren("src", "ref", "hyp"):
            about = (
                side.tag,
                side.get("translator") or side.get("system", ""),
                side.get("lang", ""),
                document.get("id", ""),
            )
            yield from (WmtSegment(*about, *each, "testsuite" in document.attrib) for each in _segments(side).items())


def _units(file: File) -> Iterator[etree._Element]:
    parser = etree.XMLPullParser(
        tag=("{*}tu", "{*}doc"), encoding="utf-8", resolve_entities=False, remove_comments=True
    )
    pending_bytes = 0
    try:
        for block in _blocks(file):
            pending_bytes += len(block)
            if pending_bytes > MAX_UNIT_BYTES:
                raise UserError(
                    f"{file} passes the limit of {MAX_UNIT_BYTES:,} bytes with no end of a <tu> or <doc>. "
                    "Check that it is TMX or WMT XML."
                )
            parser.feed(block)
            for _, element in parser.read_events():
                pending_bytes = 0
                if next(element.iter(etree.Entity), None) is not None:
                    raise UserError(
                        f"{file}, line {element.sourceline}: mlpt expands no entities beyond XML's own five, "
                        "since they can grow without limit. Replace them with their text."
                    )
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{file} is not well-formed XML, or passes the limit on entity expansion: "
            f"{error.msg}. Mend it or export it again."
        ) from None


def _blocks(file: File) -> Iterator[bytes]:
    """In UTF-8, and without control characters."""
    rest = ""
    for text in file_text(file, declared_encoding(next(file.blocks(), b""))):
        text = rest + text
        cut = text.rfind("&", max(0, len(text) - _LONGEST_REFERENCE))
        text, rest = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield without_controls(text).encode()
    yield rest.encode()


def _tmx_unit(unit: etree._Element, varieties: tuple[str, ...]) -> dict[str, str]:
    for code in unit.iter(*_FORMATTING):
        if _parts_words(code):
            code.tail = f" {code.tail or ''}"
    etree.strip_elements(unit, *_FORMATTING, with_tail=False)
    record: dict[str, str] = {}
    for variant in unit.iterfind("{*}tuv"):
        language = canonical(variant.get(_XML_LANG) or variant.get("lang", ""), varieties)
        record.setdefault(language, "".join(text for seg in variant.iterfind("{*}seg") for text in seg.itertext()))
    return record


def _parts_words(code: etree._Element) -> bool:
    """Whether a code is a break. A placeholder that stands alone before a word is one too, whatever it stood for."""
    content = "".join(code.itertext())
    if _BREAK_TYPES.fullmatch(code.get("type", "")) or _BREAK_CODES.search(content):
        return True
    previous = code.getprevious()
    before = (code.getparent().text if previous is None else previous.tail) or ""
    is_placeholder = etree.QName(code).localname == "ph" and not _INSIDE_WORD.search(content)
    return is_placeholder and is_word_edge(before, code.tail or "")


def _wmt_document(document: etree._Element, varieties: tuple[str, ...]) -> list[dict[str, str]]:
    """Segments are matched by id, since a document may lack its reference. A language's first reference is read."""
    records: dict[str, dict[str, str]] = defaultdict(dict)
    for side in [*document.iterfind("src"), *document.iterfind("ref")]:
        language = canonical(side.get("lang", ""), varieties)
        for key, text in _segments(side).items():
            records[key].setdefault(language, text)
    return list(records.values())


def _segments(side: etree._Element) -> dict[str, str]:
    for line_break in side.iter("br"):
        line_break.text = " "
    return {
        segment.get("id", str(place)): "".join(segment.itertext()) for place, segment in enumerate(side.iter("seg"), 1)
    }
