"""Records as a table, whose header is the names of their fields."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from mlpt.data.readers.files import File
from mlpt.data.readers.grids.columns import Sample, choose_columns, ignored_columns_note, no_columns_error
from mlpt.data.readers.table import SAMPLE_ROWS, Records, Row, Sheet, Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError

_Record = tuple[int, dict[str, Any]]
_SAMPLE_RECORDS, _SAMPLE_CHARACTERS = 1000, 200
_MOST_FIELDS = 10_000


def read_records(corpus: Corpus, open_records: Callable[[], Records], fields_vary: bool) -> Table:
    """The fields are the header. Those under `translation` count as fields."""
    records = map(_flat, open_records())
    head = list(islice(records, _SAMPLE_RECORDS))
    # In a merged file a language may first appear anywhere, so it is read through once for its fields.
    has_more = fields_vary and len(head) == _SAMPLE_RECORDS
    surveyed = map(_flat, islice(open_records(), corpus.treatment.max_examples)) if has_more else ()
    spellings, sample = _fields_of(corpus, chain(head, surveyed))
    titles = [names[0] for names in spellings]
    if not (choice := choose_columns(corpus, titles, sample)):
        raise no_columns_error(corpus, titles, sample)
    chosen = [spellings[index] for _, index in choice]

    def rows() -> Iterator[Row]:
        for number, record in chain(head, records):
            yield number, [_text(_field_of(record, names), corpus, number) for names in chosen]

    return Table([language for language, _ in choice], rows(), ignored_columns_note(corpus, titles, choice))


def records_sheet(file: File, records: list[_Record]) -> Sheet:
    """Every field, below a header on line 0."""
    fields, _ = _fields_of(file, records)
    rows = ((number, [_field_text(_field_of(record, names)) for names in fields]) for number, record in records)
    return Sheet.of(file, chain([(0, [names[0] for names in fields])], rows))


def _field_of(record: dict[str, Any], spellings: list[str]) -> Any:
    for name in spellings:
        if (value := record.get(name)) is not None:
            return value
    return None


def _fields_of(source: object, records: Iterable[_Record]) -> tuple[list[list[str]], Sample]:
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
                columns[name].append(_field_text(value)[:_SAMPLE_CHARACTERS])
    return [*spellings.values()], [*zip_longest(*(columns[names[0]] for names in spellings.values()), fillvalue="")]


def _field_text(value: object) -> str:
    return "" if value is None or value != value else str(value)  # pandas writes a missing cell as NaN


def _flat(numbered: _Record) -> _Record:
    number, record = numbered
    translation = record.get("translation")
    if not isinstance(translation, dict):
        return numbered
    return number, {title: value for title, value in record.items() if title != "translation"} | translation


def _text(value: object, corpus: Corpus, number: int) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{corpus}, record {number}: found a {type(value).__name__}, not text. Name another column.")
    return _field_text(value)
