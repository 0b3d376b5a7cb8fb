"""The formats of documents, by the endings of their files' names."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from mlpt.documents.docx import rewrite_docx
from mlpt.documents.files import MAX_FILE_BYTES, check_size
from mlpt.documents.html import rewrite_html
from mlpt.documents.markdown import rewrite_markdown
from mlpt.documents.po import po_passages, rewrite_po
from mlpt.documents.spans import Job, Passage
from mlpt.documents.subtitles import rewrite_subtitles, subtitle_passages
from mlpt.documents.tables.delimited import rewrite_delimited
from mlpt.documents.tables.workbook import rewrite_workbook
from mlpt.documents.xliff import rewrite_xliff, xliff_passages
from mlpt.support.errors import UserError
from mlpt.text.segments import Segment, Translated

# A storybook ends with a list of its licence and its makers, which is in English in every translation.
_STORY_CREDITS = re.compile(rb"^\* License: .*+(?:\n\* [A-Z][\w ]+: .*+){1,12}+\s*+\Z", re.MULTILINE)


class Format(NamedTuple):
    rewrite: Callable[[bytes, Job], bytes]
    read: Callable[[bytes], Iterable[Passage]] | None = None  # if it holds more than its segments: times or targets


TABLES = {
    ".csv": Format(partial(rewrite_delimited, delimiters=",;\t|")),
    ".tsv": Format(partial(rewrite_delimited, delimiters="\t")),
    ".xlsx": Format(rewrite_workbook),
}
FORMATS = {
    **dict.fromkeys((".md", ".markdown"), Format(rewrite_markdown)),
    **dict.fromkeys((".html", ".htm"), Format(rewrite_html)),
    ".docx": Format(rewrite_docx),
    ".srt": Format(rewrite_subtitles, subtitle_passages),
    ".vtt": Format(rewrite_subtitles, subtitle_passages),
    **dict.fromkeys((".po", ".pot"), Format(rewrite_po, po_passages)),
    **dict.fromkeys((".xlf", ".xliff"), Format(rewrite_xliff, xliff_passages)),
    **TABLES,
}


def is_document(path: PurePath) -> bool:
    return path.suffix.lower() in FORMATS


def check_same_format(source: PurePath, output: PurePath) -> None:
    """The endings of one format share an entry."""
    endings = [path.suffix.lower() for path in (source, output)]
    if {*endings} <= FORMATS.keys() and FORMATS[endings[0]] is not FORMATS[endings[1]]:
        raise UserError(f"A translation keeps its format, so {output} has the wrong ending. End it in {endings[0]}.")


def rewritten(name: str, data: bytes, job: Job) -> bytes:
    with naming(name):
        check_size(len(data), MAX_FILE_BYTES)
        if job.column and PurePath(name).suffix.lower() not in TABLES:
            raise UserError("it is no table, so it has no column to choose.")
        return _format(name).rewrite(data, job)


def passages(name: str, data: bytes, column: str | None = None, takes_all: bool = False) -> list[Passage]:
    """A document's text, in order. The text of an attribute comes before that of the paragraph around it."""
    found = []

    def note(segment: Segment) -> Translated:
        found.append(Passage(segment))
        return Translated(segment)

    with naming(name):
        if read := _format(name).read:
            return list(read(data))
    if _format(name).rewrite is rewrite_markdown:
        data = _STORY_CREDITS.sub(b"", data)
    rewritten(name, data, Job(note, "en", column=column, takes_all=takes_all))
    return found


@contextmanager
def naming(name: str) -> Iterator[None]:
    """The formats' errors speak of the file as "it"."""
    try:
        yield
    except UserError as error:
        raise UserError(f"Cannot read {name}: {error}") from None
    except RecursionError:
        raise UserError(f"Cannot read {name}: its markup is nested hundreds deep. Simplify it.") from None


def _format(name: str) -> Format:
    if not is_document(PurePath(name)):
        raise UserError(f"its name ends in none of {', '.join(FORMATS)}. Save it in one of those formats.")
    return FORMATS[PurePath(name).suffix.lower()]
