"""Opens a corpus with the reader for its format."""

from collections import Counter
from functools import partial

from mlpt.data.readers.aligned import aligned_rows
from mlpt.data.readers.grids.cells import unescaped, without_marks
from mlpt.data.readers.grids.fields import read_records
from mlpt.data.readers.grids.sheets import read_sheets
from mlpt.data.readers.records import dataset_records
from mlpt.data.readers.suffixes import READERS, Fields
from mlpt.data.readers.table import Table
from mlpt.data.sources import Corpus
from mlpt.support.errors import UserError


def open_table(corpus: Corpus) -> Table:
    table = _read(corpus)
    if corpus.role == "mono" and len(table.languages) > 1:
        raise UserError(f"{corpus} holds {', '.join(table.languages)}. Give it to --parallel, or pick one: LANG=FILE.")
    repeated = [language for language, count in Counter(table.languages).items() if count > 1]
    languages = list(dict.fromkeys(table.languages))
    if 2 * len(repeated) >= len(languages):
        raise UserError(f"{corpus} holds {repeated[0]} more than once. Give each corpus its own --{corpus.role}.")
    if corpus.role == "parallel" and len(languages) < 2:
        raise UserError(f"{corpus} was given one language. Name two, as in en,de=FILE, or give it to --mono.")
    if repeated:
        firsts = [table.languages.index(language) for language in languages]
        table.notes.append(f"{corpus} has several variants of {', '.join(repeated)}. The first of each was read.")
        table = Table(languages, ((number, [cells[i] for i in firsts]) for number, cells in table.rows), table.notes)
    rows = ((number, [*map(unescaped, cells)]) for number, cells in table.rows)
    return Table(languages, without_marks(rows), table.notes)


def _read(corpus: Corpus) -> Table:
    if corpus.dataset:
        return read_records(corpus, partial(dataset_records, corpus.dataset), fields_vary=False)
    for file in corpus.files:
        file.probe()
    if not corpus.is_table:
        return Table([language for language, _ in corpus.columns], aligned_rows(corpus.files))
    file = corpus.files[0]
    if isinstance(reader := READERS.get(file.suffix), Fields):
        return read_records(corpus, partial(reader.read, file), reader.vary)
    return read_sheets(corpus)
