"""TMX translation memories and WMT's XML test sets."""

from collections import defaultdict
from collections.abc import Iterator

from lxml import etree

from mlpt.corpus.files import File
from mlpt.corpus.readers.records import Records
from mlpt.errors import UserError
from mlpt.text.languages import canonical

MAX_UNIT_BYTES = 8_000_000
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING = ("{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut")  # TMX keeps the original file's markup in these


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
    etree.strip_elements(unit, *_FORMATTING, with_tail=False)
    record: dict[str, str] = {}
    for variant in unit.iterfind("{*}tuv"):
        language = canonical(variant.get(_XML_LANG) or variant.get("lang", ""))
        record.setdefault(language, "".join(text for seg in variant.iterfind("{*}seg") for text in seg.itertext()))
    return record


def _wmt_document(document: etree._Element) -> list[dict[str, str]]:
    """Segments are matched by id, since a document may lack its reference. A language's first reference is read."""
    records: dict[str, dict[str, str]] = defaultdict(dict)
    for side in [*document.iterfind("src"), *document.iterfind("ref")]:
        language = canonical(side.get("lang", ""))
        for place, segment in enumerate(side.iter("seg"), 1):
            records[segment.get("id", str(place))].setdefault(language, "".join(segment.itertext()))
    return list(records.values())
