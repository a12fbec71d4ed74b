import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from covey.geometry.approximate import (
    EXACT_ROWS,
    group_means,
    measure_recall,
    nearest_targets,
    other_neighbours,
)


def cloud(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns), np.float32)


@pytest.mark.parametrize(("queries", "targets", "count"), [(1, 1, 1), (37, 5, 9), (300, 203, 10)])
def test_nearest_targets_match_brute_force(queries, targets, count):
    queries, targets = cloud(queries, 7), cloud(targets, 7, seed=1)
    squares = cdist(queries, targets, "sqeuclidean")
    found = nearest_targets(queries, targets, count)
    assert_array_equal(found.targets, squares.argsort()[:, :count])
    assert_allclose(found.squares, np.sort(squares)[:, :count], atol=1e-4)


def test_a_small_graph_is_exact():
    rows = cloud(200, 20)
    assert_array_equal(other_neighbours(rows, 5), cdist(rows, rows).argsort()[:, 1:6])


@pytest.mark.parametrize(("columns", "least", "most"), [(6, 0.97, 1), (64, 0.2, 0.8)])
def test_the_measured_recall_is_near_the_true_one(columns, least, most):
    rows = cloud(EXACT_ROWS + 500, columns)
    found = other_neighbours(rows, 10)
    true = cdist(rows[1::10], rows).argsort()[:, 1:11]
    recall = (true[:, :, None] == found[1::10, None, :]).any(axis=2).mean()
    assert least < recall <= most
    assert measure_recall(rows, found) == pytest.approx(recall, abs=0.04)


@pytest.mark.parametrize("size", [50, EXACT_ROWS + 1])
def test_copies_and_outliers_get_full_lists_of_other_rows(size):
    rows = np.zeros((size, 4), np.float32)
    rows[:20] = 100 * cloud(20, 4)
    found = np.column_stack([other_neighbours(rows, 30), np.arange(size)])
    assert (np.diff(np.sort(found)) > 0).all()


def test_group_means_skip_unused_labels():
    assert_array_equal(group_means(np.array([[1.0], [5], [3]]), np.array([2, 0, 2])), [[5], [2]])
