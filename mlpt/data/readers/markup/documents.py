"""Markdown, HTML and Word files as paragraphs, and XLIFF and PO files as pairs."""

__lazy_modules__ = ["mlpt.documents.formats"]

from codecs import BOM_UTF8
from contextlib import suppress

from mlpt.data.readers.files import File
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import Records, Segments
from mlpt.documents.files import MAX_FILE_BYTES, declared_encoding
from mlpt.documents.formats import passages
from mlpt.documents.spans import Passage, plain_text, stated_language
from mlpt.support.errors import UserError
from mlpt.text.language_names import language_of_name, language_of_title
from mlpt.text.languages import canonical


def file_passages(file: File, takes_all: bool = False) -> list[Passage]:
    """A document's text, in the corpus's encoding unless the file states its own."""
    content = bytearray()
    for block in file.blocks():
        content += block
        if len(content) > MAX_FILE_BYTES:
            raise UserError(f"{file} is over the limit of {MAX_FILE_BYTES:,} bytes for a document. Split it.")
    if file.suffix not in (".docx", ".po") and not declared_encoding(content):
        content[:] = BOM_UTF8 + "\n".join(file_lines(file)).encode()
    return passages(str(file.path.with_name(file.name)), bytes(content), takes_all=takes_all)


def paragraphs(file: File) -> Segments:
    return (("", plain_text(passage.source)) for passage in file_passages(file))


def catalogue_records(file: File) -> Records:
    """An entry with no finished translation has an empty one. A language that is not stated is left to the user."""
    titles: dict[tuple[str, str], tuple[str, str]] = {}
    for number, passage in enumerate(file_passages(file), 1):
        if passage.languages not in titles:
            titles[passage.languages] = _titles(file, *passage.languages)
        source, target = titles[passage.languages]
        yield number, {source: plain_text(passage.source), target: plain_text(passage.target or ())}


def _titles(file: File, source: str, target: str) -> tuple[str, str]:
    varieties, folders = file.reading.varieties, file.path.absolute().parents
    named = language_of_name(file.stem, varieties)
    if folders[0].name == "LC_MESSAGES":  # where gettext looks, the file is named after its program
        named = language_of_title(folders[1].name, varieties)
    with suppress(UserError):
        titles = (
            canonical(stated_language(source), varieties),
            canonical(stated_language(target) or named or "", varieties),
        )
        if titles[0] == titles[1]:
            return source, target or "target"
        return titles
    return "source", "target"
