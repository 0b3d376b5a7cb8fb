"""The sentences that training must not see, as sorted 64-bit hashes."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from mlpt.text.normalize import keys_of_normalized

RESERVED = "reserved.u64"


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def key_hashes(normalized: Iterable[str]) -> np.ndarray:
    """Equal for texts with the same matching key."""
    return np.fromiter(map(xxh3_64_intdigest, keys_of_normalized(normalized)), np.uint64)


def in_languages(hashes: np.ndarray, languages: Iterable[str]) -> np.ndarray:
    """The same letters in another language are another sentence, but in another region or script they are not."""
    return hashes ^ text_hashes(language.partition("-")[0] for language in languages)


def are_reserved(hashes: np.ndarray, reserved: np.ndarray) -> np.ndarray:
    if not len(reserved):
        return np.zeros(hashes.shape, bool)
    return reserved[np.searchsorted(reserved, hashes) % len(reserved)] == hashes
