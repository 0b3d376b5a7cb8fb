"""From raw files to prepared data."""

import hashlib
import random
from collections import defaultdict
from pathlib import Path

from filelock import FileLock

from mlpt.corpus.inputs import Inputs, language_and_path
from mlpt.corpus.lines import read_lines
from mlpt.corpus.store import Manifest, ShardWriter, Split, Store
from mlpt.errors import UserError
from mlpt.storage import whole
from mlpt.text.normalize import normalize
from mlpt.text.vocabulary import Vocabulary
from mlpt.text.vocabulary_training import learn_vocabulary

MAX_TOKENS = 510


def prepare(inputs: Inputs, out: Path, *, vocab_size: int | None = None, vocabulary: Vocabulary | None = None) -> Store:
    """Write `out`, or open it if it already holds this request. Safe to call from several processes at once."""
    request = hashlib.sha256(repr((inputs, vocab_size, vocabulary and vocabulary.proto)).encode()).hexdigest()
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_name(f".{out.name}.lock")):
        if not out.exists():
            with whole(out) as draft:
                _write(inputs, draft, vocab_size, vocabulary, request)
    store = Store(out)
    if store.manifest.request != request:
        raise UserError(f"{out} was prepared from other inputs. Choose another --out.")
    return store


def _write(inputs: Inputs, folder: Path, vocab_size: int | None, vocabulary: Vocabulary | None, request: str) -> None:
    tables: list[tuple[Split, tuple[str, ...], list[str], list[tuple[str, ...]]]] = []
    for files in inputs.valid:
        tables.append(("valid", files, *_read(files)))
    validated = {language for _, _, languages, _ in tables for language in languages}
    for files in [*inputs.parallel, *((file,) for file in inputs.mono)]:
        languages, rows = _read(files)
        if not validated.issuperset(languages):
            held = set(random.Random(0).sample(range(len(rows)), min(len(rows) // 20, 500)))
            tables.append(("valid", files, languages, [rows[index] for index in sorted(held)]))
            rows = [row for index, row in enumerate(rows) if index not in held]
        tables.append(("train", files, languages, rows))
    text = defaultdict(list)
    for split, _, languages, rows in tables:
        for column, language in enumerate(languages):
            text[language] += [row[column] for row in rows] if split == "train" else []
    if vocabulary is None:
        sample = [line for lines in text.values() for line in lines]
        vocabulary = learn_vocabulary(sample, sorted(text), vocab_size or 8000)
    shards = []
    for index, (split, files, languages, rows) in enumerate(tables):
        writer = ShardWriter(folder, f"{index:05}", languages, vocabulary)
        encoded = [vocabulary.encode_normalized(row) for row in rows]
        if len(languages) == 1:
            writer.append([[part] for (ids,) in encoded for part in vocabulary.split(ids, MAX_TOKENS)])
        else:
            writer.append([row for row in encoded if max(map(len, row)) <= MAX_TOKENS])
        shards.append(writer.finish(split, files, inputs.one_way))
    vocabulary.save(folder)
    Manifest(languages=tuple(sorted(text)), shards=tuple(shards), request=request).write(folder)


def _read(files: tuple[str, ...]) -> tuple[list[str], list[tuple[str, ...]]]:
    languages, paths = zip(*map(language_and_path, files), strict=True)
    columns = [[normalize(line) for line in read_lines(path)] for path in paths]
    if len({len(column) for column in columns}) > 1:
        counts = ", ".join(f"{path} has {len(column):,}" for path, column in zip(paths, columns, strict=True))
        raise UserError(f"Parallel files need the same number of lines: {counts}.")
    return list(languages), [row for row in zip(*columns, strict=True) if all(row)]
