"""Tells the languages of a test set apart. It learns from that set, so it knows any language that has references."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlpt.text.words import words

_LONGEST_GRAM = 4
_BUCKETS = 131071  # a prime
_MULTIPLIER = np.uint64(1_000_003)
_SHARED_WEIGHT = 0.05


class LanguageIdentifier:
    """Naive Bayes over hashed character n-grams."""

    def __init__(self, texts: Mapping[str, Sequence[str]]) -> None:
        self.languages = list(texts)
        counts = np.array([np.bincount(_grams(" ".join(lines)), minlength=_BUCKETS) for lines in texts.values()])
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        # Smoothing towards all languages together favours neither those with much text nor those with little.
        self._log_probabilities = np.log(shares + _SHARED_WEIGHT * shares.mean(0) + 1e-9).astype(np.float32).T.copy()

    def identify(self, text: str) -> str | None:
        """None for a text without letters."""
        grams = _grams(text)
        return self.languages[int(self._log_probabilities[grams].sum(0).argmax())] if len(grams) else None

    def are_wrong(self, hypotheses: Sequence[str], references: Sequence[str], language: str) -> np.ndarray:
        """Whether each hypothesis is in another language, or has no letters where its reference has some."""
        found = zip(map(self.identify, hypotheses), references, strict=True)
        return np.array([own != language if own else any(map(str.isalpha, reference)) for own, reference in found])


def _grams(text: str) -> np.ndarray:
    lettered = " ".join(word for word in words(text.casefold()) if any(map(str.isalpha, word)))
    if not lettered:
        return np.empty(0, np.int64)
    codes = np.frombuffer(f" {lettered} ".encode("utf-32-le"), "<u4").astype(np.uint64)
    hashes = [codes]
    for length in range(2, _LONGEST_GRAM + 1):
        hashes.append(hashes[-1][:-1] * _MULTIPLIER + codes[length - 1 :])
    return (np.concatenate(hashes) % np.uint64(_BUCKETS)).astype(np.int64)
