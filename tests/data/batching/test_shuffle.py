import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpt.data.batching.shuffle import _WINDOW_ROWS, shuffled_rows, uniform


def epoch_order(size, epoch, key=7, count=None):
    positions = epoch * size + np.arange(count or size)
    return shuffled_rows(positions, np.full(len(positions), size), np.full(len(positions), key, np.uint64))


@settings(max_examples=60)
@given(st.integers(1, 3000), st.integers(0, 10**9), st.integers(0, 2**64 - 1))
def test_each_epoch_reads_every_row_once(size, epoch, key):
    assert np.array_equal(np.sort(epoch_order(size, epoch, key)), np.arange(size))


@pytest.mark.parametrize("size", [_WINDOW_ROWS, _WINDOW_ROWS + 1, 2 * _WINDOW_ROWS + 777])
def test_so_does_a_stream_of_several_windows(size):
    assert np.array_equal(np.sort(epoch_order(size, epoch=3)), np.arange(size))


def test_each_epoch_and_key_has_an_unrelated_order():
    orders = [np.arange(5000), epoch_order(5000, 0), epoch_order(5000, 1), epoch_order(5000, 0, key=8)]
    assert np.abs(np.corrcoef(orders) - np.eye(4)).max() < 0.06
    assert abs(np.corrcoef(orders[1][:-1], orders[1][1:])[0, 1]) < 0.06


def test_the_first_rows_come_from_all_over_a_huge_stream():
    tenths = np.bincount(epoch_order(10**10, 0, count=5000) // 10**9)
    assert len(tenths) == 10 and tenths.min() > 250


def test_streams_that_are_drawn_together_keep_their_own_orders():
    sizes = np.tile([50, _WINDOW_ROWS * 3], 50)
    rows = shuffled_rows(np.arange(100) // 2, sizes, np.full(100, 7, np.uint64))
    for first in (0, 1):
        assert np.array_equal(rows[first::2], epoch_order(sizes[first], 0, count=50))


def test_uniform_is_uniform_on_consecutive_keys():
    counts, _ = np.histogram(uniform(np.arange(100_000), 0), bins=10, range=(0, 1))
    assert counts.tolist() == pytest.approx([10_000] * 10, rel=0.04)
