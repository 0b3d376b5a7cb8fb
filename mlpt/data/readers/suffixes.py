"""The formats of corpora. A new one is a function in a file of this folder, and an entry in READERS."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mlpt.data.readers.files import File
from mlpt.data.readers.grids.workbooks import workbook_sheets
from mlpt.data.readers.markup.documents import catalogue_records, paragraphs
from mlpt.data.readers.markup.sgml import sgml_segments, talk_segments
from mlpt.data.readers.markup.subtitles import subtitle_rows, subtitle_segments
from mlpt.data.readers.markup.treebanks import treebank_sentences
from mlpt.data.readers.markup.xml import xml_records
from mlpt.data.readers.records import json_records, parquet_records
from mlpt.data.readers.table import Records, Row, Segments, Sheet
from mlpt.text.language_names import is_well_known, language_of_name, language_of_path


class Fields(NamedTuple):
    """Numbered records such as `(1, {"en": "Water", "sw": "Maji"})`. The keys are treated as a table's header."""

    read: Callable[[File], Records]
    vary: bool = True  # a key may first appear in any record, so a long file is read twice
    counted: str = "record"


class Sentences(NamedTuple):
    """One language a file, as `(document, sentence)`. Files that translate one another must agree on documents."""

    read: Callable[[File], Segments]
    counted: str = "segment"
    is_document: bool = False  # the file is one running text
    match: Callable[[Sequence[File]], Iterator[Row]] | None = None  # pairs the files otherwise than in their order


class Sheets(NamedTuple):
    """Rows of cells, among which the header is looked for."""

    read: Callable[[File], list[Sheet]]


class Separated(NamedTuple):
    """Lines of cells. The header shows their separator."""

    usual: str


# A file with any other suffix is plain lines.
READERS: dict[str, Fields | Sentences | Sheets | Separated] = {
    ".csv": Separated(","),
    ".tsv": Separated("\t"),
    ".xlsx": Sheets(workbook_sheets),
    ".json": Fields(json_records),
    **dict.fromkeys((".jsonl", ".ndjson"), Fields(json_records, counted="line")),
    ".parquet": Fields(parquet_records, vary=False),
    ".tmx": Fields(xml_records),
    ".xml": Fields(xml_records),
    **dict.fromkeys((".xlf", ".xliff"), Fields(catalogue_records)),
    ".po": Fields(catalogue_records, vary=False),
    **dict.fromkeys((".sgm", ".sgml"), Sentences(sgml_segments)),
    ".conllu": Sentences(treebank_sentences, "sentence"),
    **dict.fromkeys((".srt", ".vtt"), Sentences(subtitle_segments, "second", True, subtitle_rows)),
    **dict.fromkeys((".md", ".markdown", ".html", ".htm", ".docx"), Sentences(paragraphs, "paragraph", True)),
}
_ONE_LANGUAGE_XML = re.compile(rb"<(?:mteval|srcset|refset|tstset)\b")
_TREEBANK = re.compile(r"([a-z]{2,3})_\w+-ud-")
# Media players read flags after the language. `hi` then means for the hard of hearing, and not Hindi.
_FLAGGED_SUBTITLES = re.compile(r".+?\.(?P<code>[a-z][\w-]+)(?:\.(?i:hi|sdh|cc|forced|default))+\.(?i:srt|vtt)")


def reader_of(file: File) -> Fields | Sentences | Sheets | Separated | None:
    """IWSLT's files have no suffixes of their own."""
    if file.name.startswith("train.tags."):
        return Sentences(talk_segments)
    if file.suffix == ".xml" and _ONE_LANGUAGE_XML.search(next(file.blocks(), b"").replace(b"\0", b"")):
        return READERS[".sgm"]
    return READERS.get(file.suffix)


def counted_in(file: File) -> str:
    """What the numbers of its rows count."""
    if isinstance(reader := reader_of(file), Fields | Sentences):
        return reader.counted
    return "row" if isinstance(reader, Sheets) else "line"


def is_table(file: File) -> bool:
    return isinstance(reader_of(file), Fields | Sheets | Separated)


def is_document(file: File) -> bool:
    return isinstance(reader := READERS.get(file.suffix), Sentences) and reader.is_document


def language_of_file(file: File) -> str | None:
    """The one that its name states. A format's suffix is none, though most are also the code of one."""
    varieties = file.reading.varieties
    if file.suffix in READERS:
        treebank, flagged = _TREEBANK.match(file.name), _FLAGGED_SUBTITLES.fullmatch(file.name)
        if flagged and (language := language_of_name(flagged["code"], varieties)) and is_well_known(language):
            return language
        return language_of_name(treebank[1] if treebank else file.stem, varieties)
    return language_of_name(file.name, varieties) if file.member else language_of_path(file.path, varieties)
