"""Which sentences a model was trained on, as hashes that hold none of their text. Nothing here imports torch."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from mlpt.support.errors import UserError
from mlpt.support.storage import Description, Record, whole
from mlpt.text.languages import plain, tag_among
from mlpt.text.normalize import matching_keys
from mlpt.text.tokenizer import Tokenizer

HASHES = "trained-on.hashes"
MOST_HASHES = 1 << 24  # 64 MiB. Of the 2^40 values that a hash can take, one in 65,536 is then a false match.
_WORD = np.dtype("<u4")
_BUCKETS = 256  # a hash's first byte is stored only as a count for each value
# It need not find true sentences, only cut a sentence alike wherever it stands.
_SENTENCE_END = re.compile(r"""[.!?…؟۔।։።។။]["'”’»)]{0,2} |[。！？]""")


class Parent(Record):
    name: str  # as a command takes it
    fingerprint: str | None = None  # of its weights then, unless it is an `hf:` model


class Coverage(Description):
    FILE = "trained-on.json"
    format: str = "mlpt training record"
    version: int = 1
    has_unrecorded_model: bool = False  # this one, a parent or a teacher
    public_models: tuple[str, ...] = ()  # that it descends or learned from, whose training text is unknown
    omitted_languages: tuple[str, ...] = ()  # with a corpus for which there was no room
    columns: tuple[str, ...] = ()  # of shards that are in it whole, so that replaying them takes no more room
    parent: Parent | None = None  # so that an export or a copy can be compared with it
    checksum: str = ""  # of the hashes


@dataclass(frozen=True)
class TrainedOn:
    """By default, the record of a model that has none."""

    coverage: Coverage = field(default_factory=lambda: Coverage(has_unrecorded_model=True))
    packed: bytes = field(default=bytes(_BUCKETS * _WORD.itemsize), repr=False)
    vocabulary: Tokenizer | None = field(default=None, compare=False)  # the model's

    @classmethod
    def public(cls, name: str) -> Self:
        return cls(Coverage(public_models=(name,)))

    @classmethod
    def read(cls, folder: Path, vocabulary: Tokenizer | None = None) -> Self:
        """From the folder of a model or an export."""
        if not (folder / Coverage.FILE).exists():
            return cls()
        coverage, path = Coverage.read(folder), folder / HASHES
        packed = path.read_bytes() if path.exists() else b""
        if xxh3_64_hexdigest(packed) != coverage.checksum:
            raise UserError(
                f"{path} is missing or damaged. Restore it from a copy, or delete {Coverage.FILE} to do without it."
            )
        return cls(coverage.model_copy(update={"checksum": ""}), packed, vocabulary)

    def save(self, folder: Path) -> None:
        if self != TrainedOn():
            with whole(folder / HASHES) as draft:
                draft.write_bytes(self.packed)
            self.coverage.model_copy(update={"checksum": xxh3_64_hexdigest(self.packed)}).write(folder)

    def __len__(self) -> int:
        return len(self.packed) // _WORD.itemsize - _BUCKETS

    def has(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether it was trained on, whole or sentence by sentence, in whatever language."""
        if not len(self) or not texts:
            return np.zeros(len(texts), bool)
        found = self._has(texts)
        if self.vocabulary is not None:  # a public model's tokeniser may alter text, and the record is of what it gave
            read = map(self.vocabulary.decode, self.vocabulary.encode(texts))
            # What is left of a text that it can hardly spell would match by chance.
            found |= self._has([new if 2 * len(new) > len(old) else old for new, old in zip(read, texts, strict=True)])
        return found

    def doubts(self, languages: Iterable[str]) -> list[str]:
        """Why a text in these languages may have been trained on although `has` denies it, in plain sentences."""
        found = [f"What {name} was trained on is unknown." for name in self.coverage.public_models]
        if self.coverage.has_unrecorded_model:
            which = "A model that this one learned from" if len(self) else "This model"
            found.append(f"{which} has no record of what it was trained on.")
        omitted = {*map(plain, self.coverage.omitted_languages)}
        if asked := [code for code in dict.fromkeys(languages) if omitted and tag_among(code, omitted) in omitted]:
            found.append(f"This model was trained on more text in {', '.join(asked)} than its record has room for.")
        return found

    def extended(self, hashes: np.ndarray, coverage: Coverage) -> Self:
        """With these hashes too, for which the caller has checked that there is room."""
        merged = distinct(np.concatenate([self.hashes, hashes]))
        counts = np.bincount((merged >> 32).astype(np.int64), minlength=_BUCKETS)
        lists = {
            name: tuple(sorted({*getattr(self.coverage, name), *getattr(coverage, name)}))
            for name in ("public_models", "omitted_languages", "columns")
        }
        has_gap = self.coverage.has_unrecorded_model or coverage.has_unrecorded_model
        packed = counts.astype(_WORD).tobytes() + merged.astype(_WORD).tobytes()
        both = self.coverage.model_copy(update=lists | {"has_unrecorded_model": has_gap})
        return replace(self, coverage=both, packed=packed)

    def with_parent(self, parent: Parent | None) -> Self:
        return replace(self, coverage=self.coverage.model_copy(update={"parent": parent}))

    @cached_property
    def hashes(self) -> np.ndarray:
        """In rising order."""
        counts, low = np.split(np.frombuffer(self.packed, _WORD), [_BUCKETS])
        return np.repeat(np.arange(_BUCKETS, dtype=np.uint64) << 32, counts) | low

    def _has(self, texts: Sequence[str]) -> np.ndarray:
        parts = list(map(_whole_and_sentences, texts))
        asked = _hashes(chain.from_iterable(parts))
        found = self.hashes[np.searchsorted(self.hashes, asked) % len(self)] == asked
        answers = np.split(found, np.cumsum([len(own) for own in parts])[:-1])
        return np.array([own[0] or (len(own) > 1 and own[1:].all()) for own in answers])


def sentence_hashes(texts: Iterable[str]) -> np.ndarray:
    """One for each text, and one for each of its sentences if it has several."""
    return _hashes(chain.from_iterable(map(_whole_and_sentences, filter(None, texts))))


def distinct(hashes: np.ndarray) -> np.ndarray:
    """Sorted, as by `np.unique`, whose hash table is far slower."""
    hashes = np.sort(hashes)
    return hashes[np.r_[True, hashes[1:] != hashes[:-1]][: len(hashes)]]


def _whole_and_sentences(text: str) -> list[str]:
    sentences = [*filter(None, _SENTENCE_END.split(text))]
    return [text, *sentences] if len(sentences) > 1 else [text]


def _hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((xxh3_64_intdigest(key.encode()) for key in matching_keys(texts)), np.uint64) >> 24
