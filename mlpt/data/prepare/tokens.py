"""Turns many texts into their tokens end to end, and the length of each."""

__lazy_modules__ = ["pyarrow"]

from collections.abc import Sequence
from itertools import chain, compress, pairwise
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from mlpt.data.store import token_type
from mlpt.text.tokenizer import Tokenizer

_BATCH_TEXTS = 1000  # small enough for the lists of ids to stay in the processor's cache
_MOST_KNOWN_WORDS, _LONGEST_KNOWN_WORD = 300_000, 64
_known_words = WeakKeyDictionary[Tokenizer, dict[bytes, bytes]]()  # from earlier parts


def encode_texts(
    vocabulary: Tokenizer, texts: list[str], are_targets: Sequence[bool] = ()
) -> tuple[np.ndarray, np.ndarray]:
    tokens = [np.empty(0, token_type(vocabulary))]
    lengths: list[int] = []
    for start in range(0, len(texts), _BATCH_TEXTS):
        batch = slice(start, start + _BATCH_TEXTS)
        ids = vocabulary.encode_normalized(texts[batch])
        targets = list(compress(range(len(ids)), are_targets[batch]))
        for at, own in zip(
            targets, vocabulary.encode_normalized([texts[start + at] for at in targets], True), strict=True
        ):
            ids[at] = own
        lengths += map(len, ids)
        tokens.append(np.fromiter(chain.from_iterable(ids), tokens[0].dtype))
    return np.concatenate(tokens), np.array(lengths, np.int64)


def encode_by_words(vocabulary: Tokenizer, lines: bytes, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the `chosen` lines of normalised text. Most words are repeats, and only the distinct ones are cut."""
    spaced = np.frombuffer(bytearray().join([b"\n", lines, b"\n"]), np.uint8)
    gaps = np.flatnonzero((spaced == ord(" ")) | (spaced == ord("\n")))
    line_gaps = np.flatnonzero(spaced[gaps] == ord("\n"))
    spaced[gaps[line_gaps]] = ord(" ")
    buffers = map(pa.py_buffer, (gaps.astype(np.int32), spaced))
    words = pa.Array.from_buffers(pa.binary(), len(gaps) - 1, [None, *buffers]).dictionary_encode()
    of_lines = _lists(line_gaps, words.indices).take(_arrow(chosen))
    is_used = np.zeros(len(words.dictionary), bool)
    is_used[np.from_dlpack(of_lines.values)] = True
    pieces = _pieces_of(words.dictionary.take(_arrow(np.flatnonzero(is_used))).to_pylist(), vocabulary)
    kind, sizes = token_type(vocabulary), np.zeros(len(is_used) + 1, np.int64)
    sizes[1:][is_used] = np.fromiter(map(len, pieces), np.int64, len(pieces))
    cut = _lists(sizes.cumsum() // kind.itemsize, _arrow(np.frombuffer(b"".join(pieces), kind))).take(of_lines.values)
    return np.from_dlpack(cut.values), np.diff(np.from_dlpack(cut.offsets)[np.from_dlpack(of_lines.offsets)])


def _pieces_of(words: list[bytes], vocabulary: Tokenizer) -> list[bytes]:
    """The bytes of each one's tokens. A word comes with the space before it."""
    known = _known_words.setdefault(vocabulary, {})
    pieces = [*map(known.get, words)]
    new = [at for at, own in enumerate(pieces) if own is None]
    tokens, lengths = encode_texts(vocabulary, [words[at][1:].decode() for at in new])
    content, bounds = tokens.tobytes(), pairwise([0, *(lengths.cumsum() * tokens.itemsize).tolist()])
    if len(known) > _MOST_KNOWN_WORDS:
        known.clear()
    for at, (start, end) in zip(new, bounds, strict=True):
        pieces[at] = content[start:end]
        if len(words[at]) <= _LONGEST_KNOWN_WORD:
            known[words[at]] = content[start:end]
    return cast(list[bytes], pieces)


def _lists(offsets: np.ndarray, values: pa.Array) -> pa.ListArray:
    return pa.ListArray.from_arrays(_arrow(offsets.astype(np.int32)), values)


def _arrow(values: np.ndarray) -> pa.Array:
    """`pa.array` would import pandas, which takes longer than a small corpus does."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])
