"""Batches of similar lengths, which waste little on padding."""

from collections.abc import Iterator, Sequence


def longest_first(lengths: Sequence[int], tokens: int, least_length: int = 1) -> Iterator[list[int]]:
    """Places in `lengths`. Padded to its longest, a batch holds at most `tokens`, or else a single sequence."""
    order, start = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while start < len(order):
        size = max(1, tokens // max(least_length, lengths[order[start]]))
        yield order[start : start + size]
        start += size
