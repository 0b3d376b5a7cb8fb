"""Turns many texts into one array of tokens."""

__lazy_modules__ = ["pyarrow"]

from collections.abc import Sequence
from itertools import chain, compress

import numpy as np
import pyarrow

from mlpt.text.tokenizer import Tokenizer

_BATCH_TEXTS = 1000  # small enough for the lists of ids to stay in the processor's cache


def encode_flat(vocabulary: Tokenizer, texts: list[str], are_targets: list[bool]) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of the texts end to end, and each one's count. `are_targets` may be empty if none is."""
    if vocabulary.cuts_each_word_alone and texts:
        return _by_words(vocabulary, texts)
    return _by_texts(vocabulary, texts, are_targets)


def _by_texts(
    vocabulary: Tokenizer, texts: list[str], are_targets: Sequence[bool] = ()
) -> tuple[np.ndarray, np.ndarray]:
    tokens = [np.empty(0, np.uint32)]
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
        tokens.append(np.fromiter(chain.from_iterable(ids), np.uint32))
    return np.concatenate(tokens), np.array(lengths, np.int64)


def _by_words(vocabulary: Tokenizer, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Most words are repeats, and only the distinct ones are cut."""
    encoded = [*map(str.encode, texts), b""]
    spaced = b" ".join(encoded)
    word_ends = (np.flatnonzero(np.frombuffer(spaced, np.uint8) == ord(" ")) + 1).astype(np.int32)
    text_ends = (np.fromiter(map(len, encoded), np.int32, len(texts)) + 1).cumsum(dtype=np.int32)
    buffers = map(pyarrow.py_buffer, (np.insert(word_ends, 0, 0), spaced))
    words = pyarrow.StringArray.from_buffers(len(word_ends), *buffers).dictionary_encode()
    pieces, counts = _by_texts(vocabulary, [word[:-1] for word in words.dictionary.to_pylist()])
    offsets = _arrow(np.append(0, counts.cumsum()).astype(np.int32))
    cut = pyarrow.ListArray.from_arrays(offsets, _arrow(pieces)).take(words.indices)
    ends = np.from_dlpack(cut.offsets)[word_ends.searchsorted(text_ends) + 1]
    return np.from_dlpack(cut.values), np.diff(ends, prepend=0)


def _arrow(values: np.ndarray) -> pyarrow.Array:
    """`pyarrow.array` would import pandas, which takes longer than a small corpus does."""
    kind = pyarrow.from_numpy_dtype(values.dtype)
    return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])
