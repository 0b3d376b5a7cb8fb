"""Files that hold one language each, and translate one another line by line or segment by segment."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from xml.sax.saxutils import unescape

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines, read_lines
from mlpt.data.readers.table import Row
from mlpt.support.errors import UserError

_SGML_SUFFIXES = {".sgm", ".sgml"}
# WMT's SGML is not well-formed XML, but it keeps each segment on one line.
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*?)</seg>", re.IGNORECASE)
_DOCUMENT = re.compile(r"""<doc\b[^>]*\bdocid=["']?([^"'>]*)""", re.IGNORECASE)


def aligned_rows(files: Sequence[File]) -> Iterator[Row]:
    if len(files) == 1:
        return enumerate(zip(_sentences(files[0])), 1)
    if all(file.suffix in _SGML_SUFFIXES for file in files):
        _check_documents(files)
    return _zipped(files)


def read_sentences(path: Path) -> Iterator[str]:
    """The lines of a file or a pipe, or the segments of a WMT test set."""
    return _sentences(File(path=path)) if File(path=path).suffix in _SGML_SUFFIXES else read_lines(path)


def _zipped(files: Sequence[File]) -> Iterator[Row]:
    rows = enumerate(zip_longest(*map(_sentences, files)), 1)
    for number, cells in rows:
        if None in cells:
            # Blank lines at the end of one file shift nothing.
            if _has_text(cells) or any(_has_text(later) for _, later in rows):
                counts = ", ".join(f"{file} has {sum(1 for _ in _sentences(file)):,}" for file in files)
                raise UserError(f"Parallel files need the same number of lines, but {counts}. Align them first.")
            return
        yield number, cells


def _has_text(cells: Sequence[str | None]) -> bool:
    return any(cell and not cell.isspace() for cell in cells)


def _sentences(file: File) -> Iterator[str]:
    return (text for _, text in _segments(file)) if file.suffix in _SGML_SUFFIXES else file_lines(file)


def _segments(file: File) -> Iterator[tuple[str, str]]:
    document = ""
    for number, line in enumerate(file_lines(file), 1):
        if start := _DOCUMENT.search(line):
            document = start[1]
        texts = _SEGMENT.findall(line)
        if len(texts) != line.lower().count("</seg>"):
            raise UserError(f"{file}, line {number}: a <seg> spans lines. Put each on one line.")
        yield from ((document, unescape(text, {"&quot;": '"', "&apos;": "'"})) for text in texts)


def _check_documents(files: Sequence[File]) -> None:
    for number, segments in enumerate(zip(*map(_segments, files), strict=False), 1):
        if len({document for document, _ in segments}) > 1:
            places = ", ".join(f"'{document}' in {file}" for file, (document, _) in zip(files, segments, strict=True))
            raise UserError(f"Segment {number} belongs to different documents: {places}. Put them in the same order.")
