"""The sentences that training must not see, as sorted 64-bit hashes."""

__lazy_modules__ = ["mlpt.text.sentences"]

from collections.abc import Iterable, Sequence
from itertools import cycle

import numpy as np
from xxhash import xxh3_64_intdigest

from mlpt.text.normalize import keys_of_normalized
from mlpt.text.sentences import split_sentences

RESERVED = "reserved.u64"


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def key_hashes(normalized: Iterable[str]) -> np.ndarray:
    """Equal for texts with the same matching key."""
    return np.fromiter(map(xxh3_64_intdigest, keys_of_normalized(normalized)), np.uint64)


def in_languages(hashes: np.ndarray, languages: Iterable[str]) -> np.ndarray:
    """The same letters in another language are another sentence, but in another region or script they are not."""
    return hashes ^ text_hashes(language.partition("-")[0] for language in languages)


def sentence_hashes(cells: Sequence[str], languages: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Of each sentence in these cells, which lie row after row. With the row of each."""
    found = [
        (sentence, language, at // len(languages))
        for at, (cell, language) in enumerate(zip(cells, cycle(languages)))
        for sentence in split_sentences(cell, language)
    ]
    sentences, codes, rows = zip(*found, strict=True) if found else ((), (), ())
    return in_languages(key_hashes(sentences), codes), np.array(rows, np.int64)


def are_reserved(hashes: np.ndarray, reserved: np.ndarray) -> np.ndarray:
    if not len(reserved):
        return np.zeros(hashes.shape, bool)
    return reserved[np.searchsorted(reserved, hashes) % len(reserved)] == hashes
