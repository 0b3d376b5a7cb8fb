"""Sources whose rows name their own fields: JSON Lines, Parquet and `datasets`."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mlpt.corpus.files import File, check_expansion, refusing_damage
from mlpt.corpus.lines import file_lines
from mlpt.corpus.readers.columns import choose_columns, ignored_columns_note, no_columns_error
from mlpt.corpus.readers.table import Row, Table
from mlpt.corpus.sources import Corpus, Dataset
from mlpt.errors import UserError
from mlpt.text.language_names import language_of_title

Records = Iterator[tuple[int, dict[str, Any]]]
_SAMPLE_RECORDS = 1000


def read_records(corpus: Corpus, records: Records) -> Table:
    """The fields of the first records are the header. Those under `translation` count as fields."""
    records = ((number, _flat(record)) for number, record in records)
    head = list(islice(records, _SAMPLE_RECORDS))
    titles = list(dict.fromkeys(title for _, record in head for title in record))
    choice = choose_columns(corpus, titles, [[str(record.get(title) or "") for title in titles] for _, record in head])
    if not choice:
        raise no_columns_error(corpus, titles)
    notes = ignored_columns_note(corpus, titles, choice)

    def rows() -> Iterator[Row]:
        known, chosen = set(titles), [titles[index] for _, index in choice]
        for number, record in chain(head, records):
            for title in sorted(record.keys() - known):
                known.add(title)
                if language_of_title(title) and not corpus.columns:
                    notes.append(f"{corpus}: '{title}' first appears in record {number} and was not read. Name it.")
            yield number, [_text(record.get(title), corpus, number) for title in chosen]

    return Table([language for language, _ in choice], rows(), notes)


def json_records(file: File) -> Records:
    for number, line in enumerate(file_lines(file), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(
                f"{file}, line {number}: not a whole JSON object. JSON Lines has one on each line; "
                "`jq -c '.[]'` makes that from an array."
            )
        yield number, record


def parquet_records(file: File) -> Records:
    from pyarrow import ArrowException, parquet

    with refusing_damage(file, ArrowException), parquet.ParquetFile(file.path) as source:
        groups = (source.metadata.row_group(index) for index in range(source.num_row_groups))
        check_expansion(file, sum(group.total_byte_size for group in groups), file.path.stat().st_size)
        batches = source.iter_batches(batch_size=256, use_threads=False)
        yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)


def dataset_records(dataset: Dataset) -> Records:
    import datasets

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


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    translation = record.get("translation")
    if not isinstance(translation, dict):
        return record
    return {title: value for title, value in record.items() if title != "translation"} | translation


def _text(value: object, corpus: Corpus, number: int) -> str:
    if isinstance(value, list | dict | bytes):
        raise UserError(f"{corpus}, record {number}: found a {type(value).__name__}, not text. Name another column.")
    return field_text(value)
