"""Opens a corpus as a table, with the reader for its format. The header of records is the names of their fields."""

__lazy_modules__ = ["mlpt.data.parallel.aligner.pairs"]

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

from mlpt.data.parallel.aligner.pairs import paired_table
from mlpt.data.readers.aligned import aligned_rows
from mlpt.data.readers.data_sets import dataset_records
from mlpt.data.readers.files import File
from mlpt.data.readers.grids.cells import without_marks
from mlpt.data.readers.grids.columns import Sample, choose_columns, ignored_columns_note, no_columns_error
from mlpt.data.readers.grids.sheets import read_sheets
from mlpt.data.readers.lines import file_lines
from mlpt.data.readers.suffixes import Fields, counted_in, reader_of
from mlpt.data.readers.table import GROUP_STRIDE, SAMPLE_ROWS, Records, Row, Sheet, Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError

_Record = tuple[int, dict[str, Any]]
_SAMPLE_RECORDS, _SAMPLE_CHARACTERS = 1000, 200
_MOST_FIELDS = 10_000
_LINES_OF_A_DOCUMENT = 5000


def open_table(corpus: Corpus) -> Table:
    table = _read(corpus)
    if corpus.role == "mono" and len(table.languages) > 1:
        raise UserError(f"{corpus} holds {', '.join(table.languages)}. Give it to --parallel, or pick one: LANG=FILE.")
    repeated = [language for language, count in Counter(table.languages).items() if count > 1]
    languages = list(dict.fromkeys(table.languages))
    if 2 * len(repeated) >= len(languages):
        raise UserError(
            f"{corpus} holds {repeated[0]} more than once. Give each corpus its own --{corpus.role}, "
            f"or keep a language's regions apart, as in --varieties pt-BR pt-PT."
        )
    if corpus.role == "parallel" and len(languages) < 2:
        raise UserError(f"{corpus} was given one language. Name two, as in en,de=FILE, or give it to --mono.")
    if repeated:
        firsts = [table.languages.index(language) for language in languages]
        table.notes.append(
            f"{corpus} has several variants of {', '.join(repeated)}. The first of each was read. "
            "--varieties keeps regions apart."
        )
        table = replace(table, rows=((number, [cells[i] for i in firsts]) for number, cells in table.rows))
    return replace(table, languages=languages, rows=without_marks(table.rows))


def _read(corpus: Corpus) -> Table:
    if corpus.dataset:
        return _records_table(corpus, partial(dataset_records, corpus.dataset, corpus.first_group), fields_vary=False)
    for file in corpus.files:
        file.probe()
    if corpus.paired:
        return paired_table(corpus)
    if not corpus.is_table:
        languages = [language for language, _ in corpus.columns]
        return Table(languages, _rows_of_groups(corpus), [], counted_in(corpus.files[0]), _document_gap(corpus))
    if isinstance(reader := reader_of(corpus.files[0]), Fields):
        return _records_table(corpus, partial(reader.read, corpus.files[0]), reader.vary, reader.counted)
    return read_sheets(corpus)


def _rows_of_groups(corpus: Corpus) -> Iterator[Row]:
    for index, group in enumerate(corpus.groups, corpus.first_group):
        rows, before = aligned_rows(group), index * GROUP_STRIDE
        yield from ((before + number, cells) for number, cells in rows) if before else rows


def _document_gap(corpus: Corpus) -> int:
    """Lines with no blank one among them may well be shuffled sentences, so each stands alone."""
    if corpus.files_are_documents:
        return GROUP_STRIDE // 2
    if corpus.role != "mono" or reader_of(corpus.files[0]):
        return 1
    head = islice(file_lines(corpus.files[0].whole), _LINES_OF_A_DOCUMENT)
    has_blanks = " " in "".join("x" if line.strip() else " " for line in head).strip()
    return 2 if has_blanks or corpus.treatment.join_lines else 1


def _records_table(
    corpus: Corpus, open_records: Callable[[], Records], fields_vary: bool, counted: str = "record"
) -> Table:
    """The fields are the header. Those under `translation` count as fields."""
    records = map(_flat, open_records())
    head = list(islice(records, _SAMPLE_RECORDS))
    if corpus.dataset and corpus.columns and not head:  # one of a data set's files may be empty
        return Table([language for language, _ in corpus.columns], iter(()), counted=counted)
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

    return Table([language for language, _ in choice], rows(), ignored_columns_note(corpus, titles, choice), counted)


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
    if not isinstance(translation := record.get("translation"), dict):
        return numbered
    return number, {title: value for title, value in record.items() if title != "translation"} | translation


def _text(value: object, corpus: Corpus, number: int) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(
            f"{corpus}, record {number % GROUP_STRIDE}: found a {type(value).__name__}, not text. Name another column."
        )
    return _field_text(value)
