"""Sources whose rows name their own fields: JSON Lines, Parquet and `datasets`."""

__lazy_modules__ = ["pyarrow", "pyarrow.parquet"]

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from pyarrow import ArrowException
from pyarrow.parquet import ParquetFile

from mlpt.data.readers.files import File, check_expansion, refusing_damage
from mlpt.data.readers.grids.columns import Sample, choose_columns, ignored_columns_note, no_columns_error
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.table import SAMPLE_ROWS, Row, Table
from mlpt.data.sources import Corpus, Dataset
from mlpt.support.errors import UserError

Record = tuple[int, dict[str, Any]]
Records = Iterator[Record]
_SAMPLE_RECORDS, _SAMPLE_CHARACTERS = 1000, 200
_MOST_FIELDS = 10_000


def read_records(corpus: Corpus, open_records: Callable[[], Records], fields_vary: bool) -> Table:
    """The fields are the header. Those under `translation` count as fields."""
    records = map(_flat, open_records())
    head = list(islice(records, _SAMPLE_RECORDS))
    # In a merged file a language may first appear anywhere, so it is read through once for its fields.
    has_more = fields_vary and len(head) == _SAMPLE_RECORDS
    surveyed = map(_flat, islice(open_records(), corpus.treatment.max_examples)) if has_more else ()
    spellings, sample = fields_of(corpus, chain(head, surveyed))
    titles = [names[0] for names in spellings]
    if not (choice := choose_columns(corpus, titles, sample)):
        raise no_columns_error(corpus, titles, sample)
    chosen = [spellings[index] for _, index in choice]

    def rows() -> Iterator[Row]:
        for number, record in chain(head, records):
            yield number, [_text(field_of(record, names), corpus, number) for names in chosen]

    return Table([language for language, _ in choice], rows(), ignored_columns_note(corpus, titles, choice))


def field_of(record: dict[str, Any], spellings: list[str]) -> Any:
    for name in spellings:
        if (value := record.get(name)) is not None:
            return value
    return None


def fields_of(source: object, records: Iterable[Record]) -> tuple[list[list[str]], Sample]:
    """The spellings of each field's name, which may differ in case and spaces, and the first values of each."""
    columns: dict[str, list[str]] = {}
    spellings: dict[str, list[str]] = {}
    for number, record in records:
        for name, value in record.items():
            if name not in columns:
                if len(columns) == _MOST_FIELDS:
                    raise UserError(f"{source}, record {number}: over the limit of {_MOST_FIELDS:,} field names.")
                columns[name] = []
                spellings.setdefault(name.strip().casefold(), []).append(name)
            if value and len(columns[name]) < SAMPLE_ROWS:
                columns[name].append(field_text(value)[:_SAMPLE_CHARACTERS])
    return [*spellings.values()], [*zip_longest(*(columns[names[0]] for names in spellings.values()), fillvalue="")]


def json_records(file: File) -> Records:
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
                f"{file}, line {number}: not a whole JSON object. JSON Lines has one on each line; "
                "`jq -c '.[]'` makes that from an array."
            )
        yield number, record


def parquet_records(file: File) -> Records:
    with refusing_damage(file, ArrowException), ParquetFile(file.path) as source:
        groups = (source.metadata.row_group(index) for index in range(source.num_row_groups))
        check_expansion(file, sum(group.total_byte_size for group in groups), file.path.stat().st_size)
        batches = source.iter_batches(batch_size=256, use_threads=False)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)


def dataset_records(dataset: Dataset) -> Records:
    datasets = import_module("datasets")  # seconds to load, and no other input needs it
    datasets.disable_progress_bars()
    folder = Path(dataset.name)
    try:
        if (folder / "dataset_dict.json").exists():
            rows = datasets.load_from_disk(folder)[dataset.split]
        elif (folder / "state.json").exists():
            rows = datasets.load_from_disk(folder)
        else:
            options = {"split": dataset.split, "revision": dataset.revision}
            rows = datasets.load_dataset(dataset.name, dataset.config, streaming=True, **options)
        yield from enumerate(rows, 1)
    except Exception as error:  # the library lets those of its network and file readers through
        raise UserError(
            f"The data set {dataset} could not be read: {' '.join(str(error).split())[:400]} "
            "Check its name, config and split and the connection, then run the same command to continue."
        ) from None


def field_text(value: object) -> str:
    return "" if value is None or value != value else str(value)  # pandas writes a missing cell as NaN


def _json_object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(fields)) < len(fields):
        ((name, _),) = Counter(name for name, _ in fields).most_common(1)
        raise UserError(f"the key '{name}' is given twice. Keep one, or give each a line of its own.")
    return record


_JSON = json.JSONDecoder(strict=False, object_pairs_hook=_json_object)


def _flat(numbered: Record) -> Record:
    number, record = numbered
    translation = record.get("translation")
    if not isinstance(translation, dict):
        return numbered
    return number, {title: value for title, value in record.items() if title != "translation"} | translation


def _text(value: object, corpus: Corpus, number: int) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{corpus}, record {number}: found a {type(value).__name__}, not text. Name another column.")
    return field_text(value)
