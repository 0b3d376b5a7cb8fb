"""Files that hold one language each, and translate one another line by line or segment by segment."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines, read_lines
from mlpt.data.readers.suffixes import READERS, Sentences
from mlpt.data.readers.table import Row, Segments
from mlpt.support.errors import UserError


def aligned_rows(files: Sequence[File]) -> Iterator[Row]:
    if len(files) == 1:
        return enumerate(zip(_sentences(files[0])), files[0].first_line)
    if len(segmented := [*filter(None, map(_segments, files))]) == len(files):
        _check_documents(files, segmented)
    return _zipped(files)


def read_sentences(path: Path) -> Iterator[str]:
    """The lines of a file or a pipe, or the segments of a WMT test set."""
    return (text for _, text in segments) if (segments := _segments(File(path=path))) else read_lines(path)


def _zipped(files: Sequence[File]) -> Iterator[Row]:
    rows = enumerate(zip_longest(*map(_sentences, files)), files[0].first_line)
    for number, cells in rows:
        if None in cells:
            # Blank lines at the end of one file shift nothing.
            if _has_text(cells) or any(_has_text(later) for _, later in rows):
                counts = ", ".join(f"{file} has {sum(1 for _ in _sentences(file.whole)):,}" for file in files)
                raise UserError(f"Parallel files need the same number of lines, but {counts}. Align them first.")
            return
        yield number, cells


def _has_text(cells: Sequence[str | None]) -> bool:
    return any(cell and not cell.isspace() for cell in cells)


def _sentences(file: File) -> Iterator[str]:
    return (text for _, text in segments) if (segments := _segments(file)) else file_lines(file)


def _segments(file: File) -> Segments | None:
    """None for plain lines."""
    return reader.read(file) if isinstance(reader := READERS.get(file.suffix), Sentences) else None


def _check_documents(files: Sequence[File], segmented: list[Segments]) -> None:
    for number, segments in enumerate(zip(*segmented, strict=False), 1):
        if len({document for document, _ in segments}) > 1:
            places = ", ".join(f"'{document}' in {file}" for file, (document, _) in zip(files, segments, strict=True))
            raise UserError(f"Segment {number} belongs to different documents: {places}. Put them in the same order.")
