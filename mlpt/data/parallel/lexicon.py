"""Which stems translate each other, learned from a corpus's own pairs.

This is IBM model 1 in both directions at once: a link counts as far as both agree on it. A pair would vouch for itself,
so whatever it taught is left out whenever one of its sentences is looked up.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlpt.data.parallel.stems import STEM_BITS, STEM_COUNT, Stems, runs

WINDOW = 40  # a translation is sought within so many of the source's stems, which keeps the time linear
_ROUNDS = 3
_RARE = 10  # added to a stem's occurrences while learning, or a rare one would explain its whole sentence
_UNLINKED = 0.5  # the odds that a stem translates nothing
_LEAST_COUNT, _LEAST_LIFT = 0.3, 3.0  # a weaker entry is not kept
_SLOTS = 1 << 20


class Translations(NamedTuple):
    """Positions in two lists of stems, with p(target | source) / p(target) and the same the other way."""

    sources: np.ndarray
    targets: np.ndarray
    forward: np.ndarray
    backward: np.ndarray


@dataclass(frozen=True)
class Lexicon:
    keys: np.ndarray  # of each entry: its source stem, then its target stem
    counts: np.ndarray  # how often the two were linked
    own_keys: np.ndarray  # ascending: a learned pair, then an entry
    own_counts: np.ndarray  # what that pair added to that entry's count
    occurrences: np.ndarray  # [2 sides, STEM_COUNT]
    window: int  # in the target's stems

    @classmethod
    def learn(cls, sources: Stems, targets: Stems) -> Self:
        """Time and memory go by the source's stems, at about 3 µs and 2 kB for each."""
        window = target_window(sources, targets)
        firsts, widths = _windows(sources, targets, window)
        left, right = np.arange(len(widths)).repeat(widths), runs(firsts, widths)
        keys, entries = np.unique((sources.ids << STEM_BITS).take(left) | targets.ids.take(right), return_inverse=True)
        occurrences = np.array([np.bincount(side.ids, minlength=STEM_COUNT) for side in (sources, targets)], np.float32)
        source_counts, target_counts = occurrences[0].take(keys >> STEM_BITS), occurrences[1].take(keys % STEM_COUNT)
        near = nearness(sources.places.take(left), targets.places.take(right))
        priors = [_shares(near, ends, 0) for ends in (right, left)]
        lifts = (
            len(targets.ids) / (source_counts + _RARE) / target_counts,
            len(sources.ids) / (target_counts + _RARE) / source_counts,
        )
        alike = keys >> STEM_BITS == keys % STEM_COUNT
        linked = np.sqrt(priors[0] * priors[1])
        for _ in range(_ROUNDS):
            counts = np.bincount(entries, linked).astype(np.float32) + alike
            forward, backward = (
                _shares((counts * lift).take(entries) * prior, ends, _UNLINKED)
                for lift, prior, ends in zip(lifts, priors, (right, left), strict=True)
            )
            linked = np.sqrt(forward * backward)
        counts = np.bincount(entries, linked).astype(np.float32)
        kept = (counts > _LEAST_COUNT) & (counts * len(sources.ids) > _LEAST_LIFT * source_counts * target_counts)
        links = np.flatnonzero(kept.take(entries))
        own = sources.rows.take(left[links]) << 32 | (kept.cumsum() - 1).take(entries[links])
        own_keys, owners = np.unique(own, return_inverse=True)
        own_counts = np.bincount(owners, linked[links]).astype(np.float32)
        return cls(keys[kept], counts[kept], own_keys, own_counts, occurrences, window)

    def translations(
        self, sources: np.ndarray, targets: np.ndarray, source_owners: np.ndarray, target_owners: np.ndarray
    ) -> Translations:
        """Between all of these stems. An owner is the learned pair that holds a stem's sentence, or -1."""
        slots = _scattered().take(sources)[:, None] - _scattered().take(targets)
        left, right = np.divmod(np.flatnonzero(self._is_taken.take(slots)), max(1, len(targets)))
        return self._weighed(left, right, sources, targets, source_owners, target_owners)

    def translations_in_pairs(
        self, sources: Stems, targets: Stems, source_owners: np.ndarray, target_owners: np.ndarray
    ) -> Translations:
        """Between the two sentences of each row, near the diagonal."""
        firsts, widths = _windows(sources, targets, self.window)
        window = int(widths.max(initial=1))
        slots = sliding_window_view(_scattered().take(np.pad(targets.ids, (0, window))), window)[firsts]
        np.subtract(_scattered().take(sources.ids)[:, None], slots, out=slots)
        found = np.flatnonzero(self._is_taken.take(slots))
        left = found // window
        steps = found - left * window
        inside = np.flatnonzero(steps < widths.take(left))
        left = left.take(inside)
        right = firsts.take(left) + steps.take(inside)
        return self._weighed(left, right, sources.ids, targets.ids, source_owners, target_owners)

    def _weighed(
        self,
        left: np.ndarray,
        right: np.ndarray,
        source_ids: np.ndarray,
        target_ids: np.ndarray,
        source_owners: np.ndarray,
        target_owners: np.ndarray,
    ) -> Translations:
        sources, targets = source_ids.take(left), target_ids.take(right)
        entries = self._entries.take(_scattered().take(sources) - _scattered().take(targets))
        alike = sources == targets
        counts = np.zeros(len(left), np.float32)
        if len(self.keys):
            entries[alike] = np.searchsorted(self.keys[:-1], sources[alike] * (STEM_COUNT + 1))
            counts = self.counts.take(entries) * (self.keys.take(entries) == sources << STEM_BITS | targets)
        first, second = source_owners.take(left), target_owners.take(right)
        for owners in first, np.where(first == second, -1, second):
            owned = np.flatnonzero((owners >= 0) & (counts > 0))
            places = find(self.own_keys, owners[owned] << 32 | entries[owned])
            counts[owned] -= self.own_counts[places] * (places >= 0)
        counts = counts * (counts > _LEAST_COUNT) + alike  # names and numbers need no teaching
        source_counts = self.occurrences[0].take(sources) + (first < 0)
        target_counts = self.occurrences[1].take(targets) + (second < 0)
        source_counts, target_counts = np.maximum(source_counts, 1), np.maximum(target_counts, 1)
        forward = counts * self.totals[1] / ((source_counts + 1) * target_counts)
        backward = counts * self.totals[0] / ((target_counts + 1) * source_counts)
        return Translations(left, right, forward, backward)

    @cached_property
    def totals(self) -> np.ndarray:
        return self.occurrences.sum(1)

    @cached_property
    def _entries(self) -> np.ndarray:
        """A hash table, in which the stronger of two entries takes a slot. Stems that are alike meet in slot 0."""
        order = np.argsort(self.counts, kind="stable")
        entries = np.full(_SLOTS, -1, np.int32)
        entries[_scattered()[self.keys[order] >> STEM_BITS] - _scattered()[self.keys[order] % STEM_COUNT]] = order
        entries[0] = 0
        return entries

    @cached_property
    def _is_taken(self) -> np.ndarray:
        return self._entries >= 0


def target_window(sources: Stems, targets: Stems) -> int:
    """Wider where the target needs more stems to say the same, as scripts without spaces do."""
    return round(WINDOW * np.clip(len(targets.ids) / max(1, len(sources.ids)), 1, 4))


def nearness(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A translation tends to stand at the same place in its sentence. The mean is 1."""
    return 0.4 + 1.2 * np.square(1 - np.abs(places - others))


def find(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each value, or -1."""
    places = np.searchsorted(ascending[:-1], wanted)
    return np.where(ascending[places] == wanted, places, -1) if len(ascending) else places - 1


def _windows(sources: Stems, targets: Stems, window: int) -> tuple[np.ndarray, np.ndarray]:
    """For each source stem, the first of the target stems that lie across from it, and their number."""
    lengths = sources.spread(targets.lengths)
    widths = np.minimum(lengths, window)
    firsts = np.clip((sources.places * lengths).astype(np.intp) - window // 2, 0, lengths - widths)
    return firsts + sources.spread(targets.starts[:-1]), widths


def _shares(values: np.ndarray, groups: np.ndarray, rest: float) -> np.ndarray:
    return values / (np.bincount(groups, values) + rest).astype(np.float32).take(groups)


@cache
def _scattered() -> np.ndarray:
    """A number for each stem. The difference of two is their slot."""
    return np.random.default_rng(0).integers(_SLOTS, size=STEM_COUNT)
