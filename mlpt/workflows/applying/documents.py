"""A document in, and the same document out in another language."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mlpt.documents.files import MAX_FILE_BYTES, check_size
from mlpt.documents.formats import check_same_format, naming, rewritten
from mlpt.documents.spans import Job
from mlpt.support.errors import UserError
from mlpt.support.outputs import new_output
from mlpt.text.languages import regional
from mlpt.text.segments import Segment, Translated, TranslateSegments

type Progress = Callable[[int, int], None]  # segments done, and their total


class Summary(NamedTuple):
    segments: int  # a repeated one is translated and counted once
    needs_review: int


def translate_document(
    source: Path,
    output: Path,
    translate: TranslateSegments,
    *,
    target_language: str,
    source_language: str | None = None,
    column: str | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Write `output`, which appears whole or not at all, and replaces no file."""
    with naming(str(source)):
        check_size(source.stat().st_size, MAX_FILE_BYTES)
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name the file to write.")
    check_same_format(source, output)
    with new_output(output) as draft:
        data, summary = translate_upload(
            str(source),
            source.read_bytes(),
            translate,
            target_language=target_language,
            source_language=source_language,
            column=column,
            progress=progress,
        )
        draft.write_bytes(data)
    return summary


def translate_upload(
    name: str,
    data: bytes,
    translate: TranslateSegments,
    *,
    target_language: str,
    source_language: str | None = None,
    column: str | None = None,
    progress: Progress | None = None,
) -> tuple[bytes, Summary]:
    """The ending of `name` gives the format. The whole file is checked before any of it is translated."""
    results: dict[Segment, Translated] = {}

    def result_of(segment: Segment) -> Translated:
        return results.setdefault(segment, Translated(segment))

    job = Job(result_of, regional(target_language), source_language and regional(source_language), column)
    rewritten(name, data, job)
    sources, report = list(results), progress or (lambda done, total: None)
    report(0, len(sources))
    for done, (segment, result) in enumerate(zip(sources, translate(sources), strict=True), 1):
        results[segment] = result
        report(done, len(sources))
    is_changed = any(result.segment != segment for segment, result in results.items())
    output = rewritten(name, data, replace(job, ask=results.__getitem__, changes_language=is_changed))
    return output, Summary(len(sources), sum(result.needs_review for result in results.values()))
