"""Prepared data: a manifest, the vocabulary and memory-mapped shards of tokens.

A shard is a table with a row for each example and a column for each language; monolingual text has one column.
Its cells lie row after row in NAME.tokens, and NAME.offsets holds where each starts, then the end of the last.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from mlpt.errors import UserError
from mlpt.storage import Description, Record
from mlpt.text.vocabulary import Vocabulary

Split = Literal["train", "valid"]
_OFFSET = np.dtype("<i8")


class Column(Record):
    language: str
    sentences: int  # fewer than the rows where a multi-way corpus has empty cells
    tokens: int
    words: int = 0
    byte_tokens: int = 0  # tokens that spell a character outside the vocabulary


class Shard(Record):
    name: str
    split: Split
    rows: int
    columns: tuple[Column, ...]
    longest: int  # tokens in the longest cell
    checksum: str
    one_way: bool = False  # translate only from the first column
    weight: float = 1.0  # sampled as if it were this many times as large
    sources: tuple[str, ...] = ()

    @property
    def languages(self) -> list[str]:
        return [column.language for column in self.columns]

    @property
    def directions(self) -> list[tuple[int, int]]:
        """The source and target columns to translate between."""
        columns = range(len(self.columns))
        sources = columns[:1] if self.one_way else columns
        return [(source, target) for source in sources for target in columns if source != target]


class Manifest(Description):
    FILE = "manifest.json"
    format: str = "mlpt data"
    version: int = 1
    languages: tuple[str, ...]
    shards: tuple[Shard, ...]
    dropped: dict[str, dict[str, int]] = {}  # language -> reason -> sentences
    notes: tuple[str, ...] = ()  # what the user should look at, such as misaligned stretches
    request: str = ""  # a digest of the inputs and options, by which the same request is recognised


def token_type(vocabulary: Vocabulary) -> np.dtype:
    return np.dtype("<u2" if vocabulary.piece_count <= 1 << 16 else "<u4")


class ShardWriter:
    """Appends rows to a new shard, holding none of them in memory."""

    def __init__(self, folder: Path, name: str, languages: Sequence[str], vocabulary: Vocabulary) -> None:
        self._name, self._languages, self._type = name, languages, token_type(vocabulary)
        self._tokens_path, self._offsets_path = _shard_paths(folder, name)
        self._tokens_path.parent.mkdir(parents=True, exist_ok=True)
        self._tokens_path.write_bytes(b"")
        self._offsets_path.write_bytes(np.zeros(1, _OFFSET).tobytes())
        self._sentences, self._tokens = np.zeros((2, len(languages)), np.int64)
        self._token_digest, self._length_digest = hashlib.sha256(), hashlib.sha256()
        self._longest = 0
        self.rows = 0

    def append(self, rows: Sequence[Sequence[Sequence[int]]]) -> None:
        cells = list(chain.from_iterable(rows))
        lengths = np.fromiter(map(len, cells), _OFFSET, len(cells))
        tokens = np.fromiter(chain.from_iterable(cells), self._type, lengths.sum())
        with self._tokens_path.open("ab") as token_file, self._offsets_path.open("ab") as offset_file:
            token_file.write(tokens.data)
            offset_file.write((self._tokens.sum() + lengths.cumsum()).astype(_OFFSET).data)
        self._token_digest.update(tokens.data)
        self._length_digest.update(lengths.data)
        table = lengths.reshape(-1, len(self._languages))
        self._sentences += (table > 0).sum(0)
        self._tokens += table.sum(0)
        self._longest = max(self._longest, int(lengths.max(initial=0)))
        self.rows += len(table)

    def finish(self, split: Split, sources: Sequence[str] = (), one_way: bool = False, weight: float = 1.0) -> Shard:
        counts = zip(self._languages, self._sentences.tolist(), self._tokens.tolist(), strict=True)
        return Shard(
            name=self._name,
            split=split,
            rows=self.rows,
            columns=tuple(Column(language=code, sentences=lines, tokens=tokens) for code, lines, tokens in counts),
            longest=self._longest,
            checksum=hashlib.sha256(self._token_digest.digest() + self._length_digest.digest()).hexdigest(),
            one_way=one_way,
            weight=weight,
            sources=tuple(sources),
        )


class Store:
    """Reads prepared data. A cell is addressed by its shard's index and `row * columns + column`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest.read(folder)
        self.shards = self.manifest.shards
        self.vocabulary = Vocabulary.load(folder, self.manifest.languages)
        self._type = token_type(self.vocabulary)
        self._mapped: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for shard in self.shards:
            self._check_size(shard)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two stores that train alike, wherever they and their sources lie."""
        shards = (shard.model_dump_json(exclude={"name", "sources"}) for shard in self.shards)
        return hashlib.sha256("".join([*self.vocabulary.pieces, *shards]).encode()).hexdigest()

    def split(self, split: Split) -> dict[int, Shard]:
        return {index: shard for index, shard in enumerate(self.shards) if shard.split == split and shard.rows}

    def lengths(self, shards: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Tokens in each cell. `cells` has a row, or one value, for each entry of `shards`."""
        lengths = np.empty(cells.shape, np.int64)
        order = np.argsort(shards, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(shards[order])) + 1) if len(order) else ():
            offsets = self._map(int(shards[members[0]]))[1]
            lengths[members] = offsets[cells[members] + 1] - offsets[cells[members]]
        return lengths

    def cell(self, shard: int, cell: int) -> np.ndarray:
        tokens, offsets = self._map(shard)
        return tokens[offsets[cell] : offsets[cell + 1]]

    def examples(self, split: Split) -> Iterator[dict[str, str]]:
        """Each stored row as text, keyed by language."""
        for index, shard in self.split(split).items():
            languages = shard.languages
            for row in range(shard.rows):
                cells = (self.cell(index, row * len(languages) + column) for column in range(len(languages)))
                yield {
                    language: self.vocabulary.decode(ids.tolist())
                    for language, ids in zip(languages, cells, strict=True)
                    if len(ids)
                }

    def _map(self, shard: int) -> tuple[np.ndarray, np.ndarray]:
        if shard not in self._mapped:
            tokens, offsets = _shard_paths(self.folder, self.shards[shard].name)
            # Plain views index several times as fast as np.memmap objects do.
            self._mapped[shard] = (
                np.asarray(np.memmap(tokens, self._type, "r")),
                np.asarray(np.memmap(offsets, _OFFSET, "r")),
            )
        return self._mapped[shard]

    def _check_size(self, shard: Shard) -> None:
        token_bytes = sum(column.tokens for column in shard.columns) * self._type.itemsize
        offset_bytes = (shard.rows * len(shard.columns) + 1) * _OFFSET.itemsize
        for path, size in zip(_shard_paths(self.folder, shard.name), (token_bytes, offset_bytes), strict=True):
            if not path.is_file() or path.stat().st_size != size:
                raise UserError(f"{path} is missing or is not {size:,} bytes long. Copy or prepare the data again.")


def _shard_paths(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / "shards" / f"{name}.tokens", folder / "shards" / f"{name}.offsets"
