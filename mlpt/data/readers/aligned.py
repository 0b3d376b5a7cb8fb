"""Files that hold one language each, and translate one another line by line or segment by segment."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines, read_lines
from mlpt.data.readers.markup.sgml import WmtSegment, tagged_segments
from mlpt.data.readers.markup.xml import xml_segments
from mlpt.data.readers.suffixes import READERS, Sentences, counted_in, reader_of
from mlpt.data.readers.table import Row, Segments
from mlpt.support.errors import UserError


def aligned_rows(files: Sequence[File]) -> Iterator[Row]:
    matches = {reader.match if isinstance(reader, Sentences) else None for reader in map(reader_of, files)}
    if len(matches) == 1 and (match := matches.pop()):
        return match(files)
    if len(files) == 1:
        return enumerate(zip(_sentences(files[0])), files[0].first_line)
    if len(segmented := [*filter(None, map(_segments, files))]) == len(files):
        _check_documents(files, segmented)
    return _zipped(files)


def read_sentences(path: Path) -> Iterator[str]:
    """The lines of a file or a pipe, or the segments of a WMT test set."""
    return (text for _, text in segments) if (segments := _segments(File(path=path))) else read_lines(path)


def wmt_segments(file: File) -> Iterator[WmtSegment]:
    """All that a test set of WMT or IWSLT holds, in XML or SGML: its source, each reference and any outputs."""
    return tagged_segments(file) if reader_of(file) is READERS[".sgm"] else xml_segments(file)


def _zipped(files: Sequence[File]) -> Iterator[Row]:
    rows = enumerate(zip_longest(*map(_sentences, files)), files[0].first_line)
    for number, cells in rows:
        if None in cells:
            # Blank lines at the end of one file shift nothing.
            if _has_text(cells) or any(_has_text(later) for _, later in rows):
                counts = ", ".join(f"{file} has {sum(1 for _ in _sentences(file.whole)):,}" for file in files)
                raise UserError(
                    f"Parallel files need the same number of {counted_in(files[0])}s, but {counts}. "
                    "To have their sentences paired, give them to --documents."
                )
            return
        yield number, cells


def _has_text(cells: Sequence[str | None]) -> bool:
    return any(cell and not cell.isspace() for cell in cells)


def _sentences(file: File) -> Iterator[str]:
    return (text for _, text in segments) if (segments := _segments(file)) else file_lines(file)


def _segments(file: File) -> Segments | None:
    """None for plain lines."""
    return reader.read(file) if isinstance(reader := reader_of(file), Sentences) else None


def _check_documents(files: Sequence[File], segmented: list[Segments]) -> None:
    for number, segments in enumerate(zip(*segmented, strict=False), 1):
        if len({document for document, _ in segments if document}) > 1:
            places = ", ".join(f"'{document}' in {file}" for file, (document, _) in zip(files, segments, strict=True))
            raise UserError(f"Segment {number} belongs to different documents: {places}. Put them in the same order.")
