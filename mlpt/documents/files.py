"""A document's bytes as text, or as the parts of an Office archive, and back."""

import codecs
import io
import re
import zipfile
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import webencodings

from mlpt.documents.xml import elements
from mlpt.support.archives import check_expansion, refusing_damage
from mlpt.support.errors import UserError

MAX_FILE_BYTES = 500_000_000
MAX_TEXT_BYTES = 100_000_000  # of a text file, or of one unpacked part of an archive
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECLARED = re.compile(
    rb"""(?:<\?xml[^>]*encoding|<meta[^>]*charset)\s*=\s*["']?([\w-]+)""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Text:
    """A file's text, with line feeds for its line ends if they are all alike, and the way in which it was saved."""

    content: str
    encoding: str
    mark: bytes
    line_end: str

    @classmethod
    def of(cls, data: bytes, declared: str = "") -> "Text":
        check_size(len(data), MAX_TEXT_BYTES)
        mark = next(filter(data.startswith, _BYTE_ORDER_MARKS), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark) or _codec(declared)
        try:
            content = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError as error:
            line = 1 + error.object[: error.start].count(b"\n")
            raise UserError(f"line {line} is not in {encoding.upper()}. Save the file as UTF-8.") from None
        if "\0" in content:
            raise UserError("it is binary, or UTF-16 with no byte order mark. Save it as UTF-8 text.")
        line_end = "\r" if "\n" not in content and "\r" in content else "\n"
        if content.count("\r\n") == content.count("\n") > 0:
            line_end = "\r\n"
        return cls(content.replace(line_end, "\n"), encoding, mark, line_end)

    @classmethod
    def of_markup(cls, data: bytes) -> "Text":
        """HTML and XML may name their encoding."""
        return cls.of(data, _declared(data))

    def saved(self, content: str) -> bytes:
        """Only markup is saved in an encoding that lacks some letters, and it has references for those."""
        return self.mark + content.replace("\n", self.line_end).encode(self.encoding, "xmlcharrefreplace")


def declared_encoding(data: bytes | bytearray) -> str:
    """The one that HTML or XML names near its start, if any."""
    return (label := _declared(data)) and _codec(label)


def _declared(data: bytes | bytearray) -> str:
    return declared[1].decode() if (declared := _DECLARED.search(data[:4096])) else ""


def _codec(label: str) -> str:
    known = webencodings.lookup(label)
    return (
        known.codec_info.name if known and not known.name.startswith(("utf-16", "replacement", "x-user")) else "utf-8"
    )


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"it holds {size:,} bytes, and the limit is {limit:,}. Split it.")


class Package:
    """A DOCX or XLSX file: a zip archive of XML parts."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise UserError("it has a password, or is in Office's older format. Save it again without either.")
        with refusing_damage("it", ValueError):
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        check_expansion("it", sum(member.file_size for member in self._archive.infolist()), len(data))
        self._changed: dict[str, bytes] = {}

    def names(self, content_type: str) -> list[str]:
        """The parts whose type matches a pattern."""
        listed = elements(self.text("[Content_Types].xml").content, "Default", "Override")
        types = {(entry["PartName"] or entry["Extension"]).lower(): entry["ContentType"] for entry in listed}
        present = {f"/{name.lower()}": name for name in self._archive.namelist() if name != "[Content_Types].xml"}
        # A part that is listed but absent is named too, so that reading it fails.
        keys = dict.fromkeys([*(key for key in types if key.startswith("/")), *present])
        return [
            present.get(key, key)
            for key in keys
            if re.search(content_type, types.get(key) or types.get(key.rpartition(".")[2], ""))
        ]

    def text(self, name: str) -> Text:
        with refusing_damage("it", KeyError, ValueError):
            check_size(self._archive.getinfo(name).file_size, MAX_TEXT_BYTES)
            return Text.of_markup(self._read(self._archive.getinfo(name)))

    def rewrite(self, name: str, rewritten: Callable[[str], str]) -> None:
        text = self.text(name)
        self._changed[name] = text.saved(rewritten(text.content))

    def saved(self) -> bytes:
        output = io.BytesIO()
        with refusing_damage("it", ValueError), zipfile.ZipFile(output, "w") as archive:
            for member in self._archive.infolist():
                archive.writestr(copy(member), self._changed.get(member.filename) or self._read(member))
        return output.getvalue()

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with self._archive.open(member) as part:
            return part.read(member.file_size + 1)  # a part that understates its size is not unpacked any further
