"""Sentences as arrays of word stems, in any script and with no dictionary."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex

from mlpt.text.scripts import UNSPACED_LETTERS

STEM_BITS = 18
STEM_COUNT = 1 << STEM_BITS
_MIXER = np.uint64(0x9E3779B97F4A7C15)

# A character's kind holds these flags, and in its lowest bits the length of a stem that starts with it.
_REACH, _IN_WORD, _UNSEEN, _KNOWN = 7, 8, 16, 32
_KINDS = {
    r"\s": 0,
    r"[\p{Cf}\u0300-\u036f[\p{Mn}&&[\u0591-\u06ff]]]": _UNSEEN,  # accents and vowel points, which writers often omit
    "[\u0f0b\u0f0c]": 0,  # Tibetan's dot between syllables
    r"[[\p{L}\p{M}]&&\p{Tibetan}]": _IN_WORD | 4,
    r"\p{Han}": 1,
    r"[\p{Hiragana}\p{Katakana}ー]": 2,
    rf"[\p{{M}}&&[{UNSPACED_LETTERS}]]": 0,
    rf"[\p{{L}}&&[{UNSPACED_LETTERS}]]": 3,  # a word may start at any letter
    r"\p{Hangul}": _IN_WORD | 2,
    r"[\p{L}&&\p{Ethiopic}]": _IN_WORD | 3,
    r"[\p{L}\p{M}\p{N}]": _IN_WORD | 4,
    r".": 1,
}
_KIND = regex.compile("|".join(f"({pattern})" for pattern in _KINDS), regex.VERSION1)
_LONGEST_STEM = 4
_CHARACTERS_AT_ONCE = 65_536
_MASKS = np.array([(1 << 16 * length) - 1 for length in range(_LONGEST_STEM + 1)], np.uint64)
_kinds, _folded = np.zeros(0x110000, np.uint8), np.zeros(0x110000, np.uint16)  # filled as characters are met


@dataclass(frozen=True)
class Stems:
    """A stem is a sign, or the start of a word without its case and accents. Its id is a hash of its spelling."""

    ids: np.ndarray  # of all the sentences, end to end
    starts: np.ndarray  # of each sentence, then the end of the last
    sizes: np.ndarray  # of each sentence, in characters

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Stems":
        sizes = np.fromiter(map(len, texts), np.intp, len(texts))
        cuts = batches(sizes + 1, _CHARACTERS_AT_ONCE)
        return cls.joined([cls._of(texts[start:stop], sizes[start:stop]) for start, stop in cuts])

    @classmethod
    def joined(cls, parts: Sequence["Stems"]) -> "Stems":
        ids, sizes = np.concatenate([part.ids for part in parts]), np.concatenate([part.sizes for part in parts])
        return cls(ids, offsets(np.concatenate([part.lengths for part in parts])), sizes)

    @classmethod
    def _of(cls, texts: Sequence[str], sizes: np.ndarray) -> "Stems":
        joined = " ".join(["", *texts, " " * _LONGEST_STEM])
        codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.intp)
        bounds = offsets(sizes + 1)
        kinds, letters = _kinds_of(codes), _folded.take(codes)
        if len(unseen := np.flatnonzero(kinds >= _KNOWN | _UNSEEN)):
            kinds, letters = np.delete(kinds, unseen), np.delete(letters, unseen)
            bounds -= np.searchsorted(unseen, bounds)
        in_word = (kinds & _IN_WORD) > 0
        begins = (kinds[1:] & _REACH) > 0
        goes_on = in_word[1:] & in_word[:-1]
        firsts = np.flatnonzero(begins & ~goes_on) + 1
        lengths = np.flatnonzero(begins[:-1] & ~goes_on[1:]) + 2 - firsts
        reach = kinds.take(firsts) & _REACH
        lengths = np.where(in_word.take(firsts), np.minimum(lengths, reach), reach)
        fours = np.ndarray(len(letters) - 3, "<u8", letters, strides=2)  # the four characters from each place on
        ids = ((fours[firsts] & _MASKS.take(lengths)) * _MIXER) >> np.uint64(64 - STEM_BITS)
        return cls(ids.view(np.intp), np.searchsorted(firsts, bounds), sizes)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: np.ndarray) -> "Stems":
        lengths = self.lengths[rows]
        return Stems(self.ids.take(runs(self.starts[rows], lengths)), offsets(lengths), self.sizes[rows])

    def cut(self, start: int, stop: int) -> "Stems":
        """These sentences, without a copy."""
        starts = self.starts[start : stop + 1]
        return Stems(self.ids[starts[0] : starts[-1]], starts - starts[0], self.sizes[start:stop])

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def rows(self) -> np.ndarray:
        """The sentence of each stem."""
        return self.spread(np.arange(len(self)))

    @cached_property
    def places(self) -> np.ndarray:
        """Where each stem stands in its sentence, between 0 and 1."""
        before = (np.arange(len(self.ids)) - self.spread(self.starts[:-1])).astype(np.float32)
        return (before + 0.5) / self.spread(self.lengths.astype(np.float32))

    @cached_property
    def hashes(self) -> np.ndarray:
        """Equal for two sentences with the same stems."""
        mixed = self.ids.view(np.uint64) * _MIXER
        return self.sums(mixed ^ mixed >> np.uint64(29))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each sentence's value, for each of its stems."""
        return values.repeat(self.lengths)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of the stems' values, for each sentence."""
        sums, filled = np.zeros(len(self), values.dtype), self.lengths > 0
        sums[filled] = np.add.reduceat(values, self.starts[:-1][filled])
        return sums


def offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], lengths.cumsum(dtype=np.intp)])


def batches(costs: np.ndarray, most: int) -> Iterator[tuple[int, int]]:
    """Starts and stops that divide a list, each with about this cost. Arrays that fit the cache are quicker."""
    cuts = np.flatnonzero(np.diff(costs.cumsum() // most)) + 1
    return pairwise([0, *cuts.tolist(), len(costs)])


def runs(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The numbers from each of `firsts` on, end to end."""
    starts = offsets(lengths)
    return np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths)


def _kinds_of(codes: np.ndarray) -> np.ndarray:
    if (kinds := _kinds.take(codes)).all():
        return kinds
    for code in np.unique(codes[kinds == 0]).tolist():
        character = chr(code)
        kind = [*_KINDS.values()][_KIND.match(character).lastindex - 1]
        is_syllable = kind == _IN_WORD | 2  # which would fall apart into its letters
        plain = character if is_syllable else unicodedata.normalize("NFKD", character).casefold()[0]
        _folded[code] = ord(str(unicodedata.decimal(character, plain))) & 0xFFFF
        _kinds[code] = kind | _KNOWN
    return _kinds.take(codes)
