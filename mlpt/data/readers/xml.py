"""TMX translation memories, and WMT's test sets in XML and SGML."""

__lazy_modules__ = ["lxml", "xml.sax.saxutils"]

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.sax.saxutils import unescape

import regex
from lxml import etree

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import Records, Segments
from mlpt.support.errors import UserError
from mlpt.text.languages import canonical
from mlpt.text.scripts import UNSPACED_LETTERS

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
_WORD_EDGE = regex.compile(rf"[\w.,;:!?](?<![{UNSPACED_LETTERS}])(?![{UNSPACED_LETTERS}])\w")
# WMT's SGML is not well-formed XML, but it keeps each segment on one line.
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*?)</seg>", re.IGNORECASE)
_DOCUMENT = re.compile(r"""<doc\b[^>]*\bdocid=["']?([^"'>]*)""", re.IGNORECASE)


def xml_records(file: File) -> Records:
    number = 0
    for element in _units(file):
        try:
            records = [_tmx_unit(element)] if etree.QName(element).localname == "tu" else _wmt_document(element)
        except UserError as error:
            raise UserError(f"{file}, line {element.sourceline}: {error}") from None
        yield from enumerate(records, number + 1)
        number += len(records)
    if not number:
        raise UserError(f"{file} holds no TMX <tu> and no WMT <doc> with segments. Convert it to text or a table.")


def sgml_segments(file: File) -> Segments:
    document = ""
    for number, line in enumerate(file_lines(file), 1):
        if start := _DOCUMENT.search(line):
            document = start[1]
        texts = _SEGMENT.findall(line)
        if len(texts) != line.lower().count("</seg>"):
            raise UserError(f"{file}, line {number}: a <seg> spans lines. Put each on one line.")
        yield from ((document, unescape(text, {"&quot;": '"', "&apos;": "'"})) for text in texts)


def _units(file: File) -> Iterator[etree._Element]:
    parser = etree.XMLPullParser(tag=("{*}tu", "{*}doc"), resolve_entities=False, remove_comments=True)
    pending_bytes = 0
    try:
        for block in file.blocks():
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


def _tmx_unit(unit: etree._Element) -> dict[str, str]:
    for code in unit.iter(*_FORMATTING):
        if _parts_words(code):
            code.tail = f" {code.tail or ''}"
    etree.strip_elements(unit, *_FORMATTING, with_tail=False)
    record: dict[str, str] = {}
    for variant in unit.iterfind("{*}tuv"):
        language = canonical(variant.get(_XML_LANG) or variant.get("lang", ""))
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
    return is_placeholder and bool(_WORD_EDGE.fullmatch(before[-1:] + (code.tail or "")[:1]))


def _wmt_document(document: etree._Element) -> list[dict[str, str]]:
    """Segments are matched by id, since a document may lack its reference. A language's first reference is read."""
    records: dict[str, dict[str, str]] = defaultdict(dict)
    for side in [*document.iterfind("src"), *document.iterfind("ref")]:
        language = canonical(side.get("lang", ""))
        for place, segment in enumerate(side.iter("seg"), 1):
            for line_break in segment.iter("br"):
                line_break.text = " "
            records[segment.get("id", str(place))].setdefault(language, "".join(segment.itertext()))
    return list(records.values())
