import numpy as np
import pytest

from covey.geometry.layout import layout
from covey.geometry.neighbours import nearest_neighbours
from tests.topics import topic_vectors


def test_a_hundred_clusters_can_be_told_apart():
    rows, labels = topic_vectors([15] * 100, columns=96)
    positions = layout(rows)
    nearest = nearest_neighbours(positions, 6).rows
    assert np.mean(labels[nearest] == labels[:, None]) > 0.95
    assert (layout(rows) == positions).all()


@pytest.mark.parametrize("shape", [(1, 5), (2, 1), (13, 3), (40, 100)])
def test_few_or_equal_rows_get_finite_positions(shape):
    for rows in (np.ones(shape), np.random.default_rng(0).normal(size=shape)):
        positions = layout(rows)
        assert positions.shape == (shape[0], 2)
        assert np.isfinite(positions).all()
