from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlpt.data.parallel.corners import find_corners
from mlpt.data.parallel.links import LONG_GAP, Band, Gap, find_links

SHAPES = {(1, 1): 0.0, (1, 2): -1.0, (2, 1): -1.5, (2, 2): -2.0}
GAP = Gap(-2.0, -0.5)


def evidence_from(scores):
    return lambda sources, targets, shapes: scores[:, sources.start : sources.stop, targets.start : targets.stop]


def every_path(scores, band, row=0, column=0, last="link"):
    """Each path's log odds and links, by brute force."""
    _, rows, columns = scores.shape
    if row > rows or not band.starts[row] <= column < band.stops[row]:
        return
    if (row, column) == (rows, columns):
        yield 0.0, ()
    runs = [(0, 1, gap) for gap in (GAP, LONG_GAP)] + [(1, 0, gap) for gap in (GAP, LONG_GAP)]
    steps = [(*run[:2], run, run[2].opening) for run in runs if last == "link" or last[0] > run[0]]
    if last != "link":
        steps.append((*last[:2], last, last[2].going_on))
    if row < rows and column < columns:
        steps += [(*shape, "link", SHAPES[shape] + scores[kind, row, column]) for kind, shape in enumerate(SHAPES)]
    for height, width, kind, odds in steps:
        own = ((range(row, row + height), range(column, column + width)),) * (kind == "link")
        for rest, links in every_path(scores, band, row + height, column + width, kind):
            yield odds + rest, own + links


@pytest.mark.parametrize("seed", range(6))
def test_probabilities_are_those_of_all_paths_in_the_band(seed):
    scores = np.random.default_rng(seed).normal(0, 2, (len(SHAPES), 5, 4))
    band = Band.around([(0, 0), (1, 1), (2, 2), (3, 2), (4, 3), (5, 4)], width=0 if seed % 2 else 9)
    weights, total = Counter(), 0
    for odds, links in every_path(scores, band):
        total += np.exp(odds)
        weights.update(dict.fromkeys(links, np.exp(odds)))
    found = {link[:2]: link.probability for link in find_links(evidence_from(scores), band, SHAPES, GAP) if all(link)}
    assert found
    assert found == pytest.approx({link: weights[link] / total for link in found}, abs=1e-5)
    assert {link for link in weights if weights[link] > total / 2} <= found.keys()


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2, 40]), st.sampled_from([0, 1, 3, 400])), max_size=4), st.integers(0, 3)
)
def test_each_line_is_in_one_link_in_order(steps, width):
    corners = np.cumsum([(0, 0), *steps], axis=0)
    rows, columns = corners[-1]
    scores = np.random.default_rng(0).normal(0, 3, (len(SHAPES), rows, columns))
    links = find_links(evidence_from(scores), Band.around(corners, width), SHAPES, GAP)
    assert [line for link in links for line in link.source] == list(range(rows))
    assert [line for link in links for line in link.target] == list(range(columns))
    assert all(0 <= link.probability < 1.0001 for link in links)


def test_corners_lead_around_a_missing_half_with_work_that_is_nearly_linear():
    def cells_asked(count):
        sources, asked = np.r_[: count // 4, 3 * count // 4 : count], []

        def evidence(rows, columns, shapes):
            asked.append(len(rows) * len(columns))
            same = np.equal.outer(sources[rows], np.array(columns))
            return np.stack([np.where(same & (shape == (1, 1)), 2.0, -3.0) for shape in shapes])

        links = find_links(evidence, Band.around(find_corners(evidence, len(sources), count), 8), SHAPES, GAP)
        assert [link.target.start for link in links if all(link[:2])] == sources.tolist()
        return sum(asked)

    assert cells_asked(8000) < 4 * 1.6 * cells_asked(2000)
