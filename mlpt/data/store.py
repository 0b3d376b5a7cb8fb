"""Prepared data: a manifest, the vocabulary and memory-mapped shards of tokens.

A shard is a table with a row for each example and a column for each language; monolingual text has one column.
Its cells lie row after row in NAME.tokens, and NAME.offsets holds where each starts, then the end of the last.
Where rows of monolingual text continue one another, NAME.documents holds the first row of each document, then `rows`.
"""

import copy
import hashlib
import mmap
import resource
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from mlpt.data.dropped import Line, listed_lines
from mlpt.data.request import Request
from mlpt.data.reserved import RESERVED, are_reserved, in_languages, key_hashes, text_hashes
from mlpt.support.errors import UserError
from mlpt.support.storage import Description, Record, flush
from mlpt.text.languages import is_language, tag_among
from mlpt.text.tokenizer import Tokenizer
from mlpt.text.tokenizer_kinds import load_tokenizer

Split = Literal["train", "valid"]
_OFFSET = np.dtype("<i8")
_MOST_MAPPED_SHARDS = 8192  # Linux allows a process 65,530 mappings
_VERIFIED_AT_OPENING_BYTES = 128_000_000  # takes a fraction of a second
_BLOCK_BYTES = 1 << 24
_COPY_OR_PREPARE = "Copy or prepare the data again."


class Role(StrEnum):
    """What a shard is to a run that reads several stores."""

    OWN = "own"
    REPLAY = "replay"  # what the initial model learned from
    TASK = "task"  # a column of text and one of labels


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
    pairs: tuple[tuple[int, int], ...] = ()  # if any, translate only between these source and target columns
    weight: float = 1.0  # sampled as if it were this many times as large
    sources: tuple[str, ...] = ()
    documents: int = 0  # 0 if each row stands alone

    @property
    def languages(self) -> list[str]:
        return [column.language for column in self.columns]

    @property
    def directions(self) -> list[tuple[int, int]]:
        """The source and target columns to translate between."""
        if self.pairs:
            return list(self.pairs)
        columns = range(len(self.columns))
        sources = columns[:1] if self.one_way else columns
        return [(source, target) for source in sources for target in columns if source != target]


class Manifest(Description):
    FILE = "manifest.json"
    format: str = "mlpt data"
    version: int = 2
    languages: tuple[str, ...]
    shards: tuple[Shard, ...]
    dropped: dict[str, dict[str, int]] = Field(default_factory=dict)  # language -> reason -> sentences
    outcomes: dict[str, int] = Field(default_factory=dict)  # fate -> examples that were read
    notes: tuple[str, ...] = ()  # what the user should look at, such as misaligned stretches
    request: Request = Request()


def token_type(vocabulary: Tokenizer) -> np.dtype:
    return np.dtype("<u2" if vocabulary.piece_count <= 1 << 16 else "<u4")


class ShardWriter:
    """Appends rows to a new shard, holding none of them in memory."""

    def __init__(self, folder: Path, name: str, languages: Sequence[str], vocabulary: Tokenizer) -> None:
        self._name, self._languages, self._type = name, languages, token_type(vocabulary)
        self._vocabulary = vocabulary
        self._tokens_path, self._offsets_path, self._documents_path = _shard_paths(folder, name)
        self._tokens_path.parent.mkdir(parents=True, exist_ok=True)
        self._tokens_path.write_bytes(b"")
        self._documents_path.unlink(missing_ok=True)
        self._offsets_path.write_bytes(np.zeros(1, _OFFSET).tobytes())
        self._sentences, self._tokens, self._words, self._byte_tokens = np.zeros((4, len(languages)), np.int64)
        self._token_digest, self._length_digest = hashlib.sha256(), hashlib.sha256()
        self._longest = self._documents = 0
        self.rows = 0

    def append(self, rows: Sequence[Sequence[Sequence[int]]], starts: Sequence[bool] | None = None) -> None:
        cells = list(chain.from_iterable(rows))
        lengths = np.fromiter(map(len, cells), _OFFSET, len(cells))
        self.append_flat(np.fromiter(chain.from_iterable(cells), self._type, lengths.sum()), lengths, starts)

    def append_flat(
        self, tokens: np.ndarray, lengths: np.ndarray, starts: np.ndarray | Sequence[bool] | None = None
    ) -> None:
        """Append whole rows, given as their cells' tokens end to end and the length of each cell.

        `starts` says of each row whether it starts a document. Give it in every call, or in none.
        """
        if starts is not None:
            self._documents += self._append_documents(self.rows + np.flatnonzero(starts))
        tokens, lengths = tokens.astype(self._type, copy=False), lengths.astype(_OFFSET, copy=False)
        with self._tokens_path.open("ab") as token_file, self._offsets_path.open("ab") as offset_file:
            token_file.write(tokens.data)
            offset_file.write((self._tokens.sum() + lengths.cumsum()).astype(_OFFSET).data)
        self._token_digest.update(tokens.data)
        self._length_digest.update(lengths.data)
        table = lengths.reshape(-1, len(self._languages))
        self._sentences += (table > 0).sum(0)
        self._tokens += table.sum(0)
        filled = np.flatnonzero(lengths)
        firsts = (lengths.cumsum() - lengths)[filled]
        for counts, flags in (
            (self._words, self._vocabulary.starts_word),
            (self._byte_tokens, self._vocabulary.is_byte),
        ):
            np.add.at(counts, filled % len(counts), np.add.reduceat(flags.take(tokens), firsts, dtype=np.int64))
        self._longest = max(self._longest, int(lengths.max(initial=0)))
        self.rows += len(table)

    def _append_documents(self, rows: np.ndarray) -> int:
        with self._documents_path.open("ab") as file:
            file.write(rows.astype(_OFFSET).data)
        return len(rows)

    def finish(
        self,
        split: Split,
        sources: Sequence[str] = (),
        one_way: bool = False,
        weight: float = 1.0,
        pairs: Sequence[tuple[int, int]] = (),
    ) -> Shard:
        paths = [self._tokens_path, self._offsets_path]
        digests = [self._token_digest.digest(), self._length_digest.digest()]
        if documents := self._documents if self._documents < self.rows else 0:
            self._append_documents(np.array([self.rows]))
            paths.append(self._documents_path)
            digests.append(_file_digest(self._documents_path))
        else:
            self._documents_path.unlink(missing_ok=True)
        for path in paths:
            flush(path)
        counts = np.stack([self._sentences, self._tokens, self._words, self._byte_tokens], axis=1).tolist()
        columns = (
            Column(language=language, sentences=sentences, tokens=tokens, words=words, byte_tokens=byte_tokens)
            for language, (sentences, tokens, words, byte_tokens) in zip(self._languages, counts, strict=True)
        )
        return Shard(
            name=self._name,
            split=split,
            rows=self.rows,
            columns=tuple(columns),
            longest=self._longest,
            checksum=_checksum(digests),
            one_way=one_way,
            pairs=tuple(pairs),
            weight=weight,
            sources=tuple(sources),
            documents=documents,
        )


class Store:
    """Reads prepared data. A cell is addressed by its shard's index and `row * columns + column`."""

    def __init__(self, folder: Path, role: Role = Role.OWN) -> None:
        self.folder = folder
        self.manifest = Manifest.read(folder)
        self.shards = self.manifest.shards
        self.vocabulary = load_tokenizer(folder, self.manifest.languages)
        self.roles = (role,) * len(self.shards)
        self._homes = ((folder, token_type(self.vocabulary)),) * len(self.shards)
        self._mapped: dict[int, list[np.ndarray]] = {}
        # A mapped shard holds up to three file descriptors. Half of the process's stay free.
        self._most_mapped = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 6, _MOST_MAPPED_SHARDS)
        sizes = [_checked_size(shard, *home) for shard, home in zip(self.shards, self._homes, strict=True)]
        if sum(sizes) <= _VERIFIED_AT_OPENING_BYTES:
            self.verify()

    def verify(self, share: slice = slice(None)) -> None:
        """Read these shards once, and raise UserError at the first file that is not what was written."""
        for shard, (folder, _) in zip(self.shards[share], self._homes[share], strict=True):
            tokens, *others = _files_of(shard, folder)
            if _stored_checksum(tokens, *others) != shard.checksum:
                names = " or ".join([str(tokens), *(path.name for path in others)])
                raise UserError(f"{names} is damaged: the checksum does not match. {_COPY_OR_PREPARE}")
        if not self._reserved.all() or (self._reserved[1:] <= self._reserved[:-1]).any():
            raise UserError(f"{self.folder / RESERVED} is damaged: its hashes are out of order. {_COPY_OR_PREPARE}")

    def __add__(self, other: "Store") -> "Store":
        """This store followed by the shards of another, whose piece ids must mean the same."""
        joined = copy.copy(self)
        joined.shards, joined.roles = self.shards + other.shards, self.roles + other.roles
        joined._homes, joined._mapped = self._homes + other._homes, {}
        return joined

    @property
    def fingerprint(self) -> str:
        """Equal for two stores that train alike, wherever they and their sources lie."""
        # The checksum covers the documents.
        shards = (shard.model_dump_json(exclude={"name", "sources", "documents"}) for shard in self.shards)
        return hashlib.sha256("".join([*self.vocabulary.pieces, *shards]).encode()).hexdigest()

    def split(self, split: Split) -> dict[int, Shard]:
        return {index: shard for index, shard in enumerate(self.shards) if shard.split == split and shard.rows}

    def lengths(self, shards: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Tokens in each cell. `cells` has a row, or one value, for each entry of `shards`.

        Replayed text that this store keeps out of training counts as missing.
        """
        lengths = np.empty(cells.shape, np.int64)
        order = np.argsort(shards, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(shards[order])) + 1) if len(order) else ():
            shard, own = int(shards[members[0]]), cells[members]
            offsets = self.offsets(shard)
            lengths[members] = offsets[own + 1] - offsets[own]
            if self.roles[shard] is Role.REPLAY and self.shards[shard].split == "train":
                lengths[members] *= ~self._are_reserved(shard, own.ravel()).reshape(own.shape)
        return lengths

    @cached_property
    def _reserved(self) -> np.ndarray:
        path = self.folder / RESERVED  # only `prepare` writes one
        return np.fromfile(path, np.uint64) if path.exists() else np.empty(0, np.uint64)

    def _are_reserved(self, shard: int, cells: np.ndarray) -> np.ndarray:
        own, stored = self.manifest.languages, self.shards[shard].languages
        languages = [tag_among(code, own) if is_language(code) else code for code in stored]
        texts = (self.vocabulary.decode(self.cell(shard, cell).tolist()) for cell in cells)
        codes = (languages[cell % len(languages)] for cell in cells)
        if self.manifest.version == 1:  # it holds the hashes of exact texts and tags
            return are_reserved(text_hashes(texts) ^ text_hashes(codes), self._reserved)
        return are_reserved(in_languages(key_hashes(texts), codes), self._reserved)

    def cell(self, shard: int, cell: int) -> np.ndarray:
        tokens, offsets, *_ = self._map(shard)
        return tokens[offsets[cell] : offsets[cell + 1]].copy()  # a view would keep the file open

    def tokens(self, shard: int) -> np.ndarray:
        """All of its cells, end to end."""
        return self._map(shard)[0]

    def offsets(self, shard: int) -> np.ndarray:
        """Where each cell starts among `tokens`, then where the last one ends."""
        return self._map(shard)[1]

    def document_bounds(self, shard: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first row of its document and the row after its last."""
        if not self.shards[shard].documents:
            return rows, rows + 1
        starts = self._map(shard)[2]
        following = np.searchsorted(starts, rows, side="right")
        return starts[following - 1], starts[following]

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

    def dropped(self) -> Iterator[Line]:
        """Each line that cleaning dropped or mended, corpus by corpus."""
        if not self.manifest.outcomes:
            raise UserError(f"{self.folder} holds no list of dropped lines. To get one, prepare its text again.")
        return listed_lines(self.folder)

    def _map(self, shard: int) -> list[np.ndarray]:
        if (mapped := self._mapped.get(shard)) is None:
            if len(self._mapped) >= self._most_mapped:
                self._mapped.popitem()  # shards are read in cycles, where dropping the oldest would miss every time
            folder, dtype = self._homes[shard]
            tokens, *others = _files_of(self.shards[shard], folder)
            mapped = self._mapped[shard] = [_map_file(tokens, dtype), *(_map_file(path, _OFFSET) for path in others)]
        return mapped


def _checksum(digests: list[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _stored_checksum(tokens_path: Path, offsets_path: Path, *others: Path) -> str:
    """Plain reads, since a mapping is set not to read ahead."""
    with offsets_path.open("rb") as offsets:
        lengths, ends = hashlib.sha256(), np.frombuffer(offsets.read(_OFFSET.itemsize), _OFFSET)
        while block := offsets.read(_BLOCK_BYTES):
            start, ends = ends[-1], np.frombuffer(block, _OFFSET)
            lengths.update(np.diff(ends, prepend=start).data)
    return _checksum([_file_digest(tokens_path), lengths.digest(), *map(_file_digest, others)])


def _checked_size(shard: Shard, folder: Path, dtype: np.dtype) -> int:
    token_bytes = sum(column.tokens for column in shard.columns) * dtype.itemsize
    offset_bytes = (shard.rows * len(shard.columns) + 1) * _OFFSET.itemsize
    sizes = token_bytes, offset_bytes, (shard.documents + 1) * _OFFSET.itemsize
    for path, size in zip(_files_of(shard, folder), sizes, strict=False):
        if not path.is_file() or path.stat().st_size != size:
            raise UserError(f"{path} is missing or is not {size:,} bytes long. {_COPY_OR_PREPARE}")
    return token_bytes + offset_bytes


def _shard_paths(folder: Path, name: str) -> list[Path]:
    return [folder / "shards" / f"{name}.{kind}" for kind in ("tokens", "offsets", "documents")]


def _files_of(shard: Shard, folder: Path) -> list[Path]:
    return _shard_paths(folder, shard.name)[: 3 if shard.documents else 2]


def _map_file(path: Path, dtype: np.dtype) -> np.ndarray:
    # A plain array indexes several times as fast as np.memmap does.
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped.madvise(mmap.MADV_RANDOM)  # rows are read in shuffled order, so reading ahead only fills the cache
    return np.frombuffer(mapped, dtype)
