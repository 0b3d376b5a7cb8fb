"""Files whose rows name their own fields: JSON and Parquet."""

__lazy_modules__ = ["pyarrow", "pyarrow.parquet"]

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import Any

from pyarrow import ArrowException
from pyarrow.parquet import ParquetFile

from mlpt.data.readers.files import BLOCK_BYTES, File
from mlpt.data.readers.lines import MAX_LINE_CHARACTERS, file_lines, file_text
from mlpt.data.readers.table import Records
from mlpt.support.archives import check_expansion, refusing_damage
from mlpt.support.errors import UserError

_ARRAY = re.compile(r'\s*(?P<wrapper>\{\s*"(?:data|rows|records|items|examples|translations?)"\s*:\s*)?\[')
_SPACE, _AFTER_RECORD = re.compile(r"\s*"), re.compile(r"\s*([],])")


def json_records(file: File) -> Records:
    """An object on each line, or an array of them."""
    texts = file_text(file)
    if opening := _ARRAY.match(head := next(texts)):
        return _array_records(file, head[opening.end() :], texts, "]}" if opening["wrapper"] else "]")
    return _line_records(file)


def _array_records(file: File, text: str, texts: Iterator[str], closing: str) -> Records:
    """Only the objects at hand are kept in memory."""
    place = 0
    if "".join(text.split()) == closing:
        return
    for number in count(1):
        while True:
            try:
                record, end = _JSON.raw_decode(text, _SPACE.match(text, place).end())  # type: ignore[union-attr]
                if after := _AFTER_RECORD.match(text, end):
                    break
            except UserError as error:
                raise UserError(f"{file}, record {number}: {error}") from None
            except (ValueError, RecursionError):
                pass
            # Doubling keeps the time linear in a long record.
            more = "".join(islice(texts, 1 + (len(text) - place) // BLOCK_BYTES))
            if not more or len(text) - place > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"{file}, record {number}: not whole JSON, or over {MAX_LINE_CHARACTERS:,} characters. Mend it."
                )
            text, place = text[place:] + more, 0
        if not isinstance(record, dict):
            raise UserError(f"""{file}, record {number}: not an object such as {{"en": "Water", "sw": "Maji"}}.""")
        yield number, record
        if after[1] == "]":
            break
        place = after.end()
    if "".join((text[end:] + "".join(islice(texts, 2))).split()) != closing:
        raise UserError(f"{file} goes on after its array of records. Keep only the array.")


def _line_records(file: File) -> Records:
    for number, line in enumerate(file_lines(file), 1):
        if not line.strip():
            continue
        try:
            record = _JSON.decode(line)
        except UserError as error:
            raise UserError(f"{file}, line {number}: {error}") from None
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(
                f"{file}, line {number}: not a whole JSON object. Give one on each line, or an array of them."
            )
        yield number, record


def parquet_records(file: File) -> Records:
    with refusing_damage(file, ArrowException), ParquetFile(file.path) as source:
        groups = (source.metadata.row_group(index) for index in range(source.num_row_groups))
        check_expansion(file, sum(group.total_byte_size for group in groups), file.path.stat().st_size)
        batches = source.iter_batches(batch_size=256, use_threads=False)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)


def _json_object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        ((name, _),) = Counter(name for name, _ in fields).most_common(1)
        raise UserError(f"the key '{name}' is given twice. Keep one, or give each a line of its own.")
    return record


_JSON = json.JSONDecoder(strict=False, object_pairs_hook=_json_object)
