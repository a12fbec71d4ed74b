import numpy as np
import pytest
from scipy.spatial import KDTree

from covey import CoveyError, linkage
from covey.geometry.neighbours import (
    TreeIndex,
    brute_force_up_to,
    label_by_nearest,
    nearest_neighbours,
    open_index,
)
from covey.geometry.neighbours.distinct import distinct_rows
from covey.geometry.precomputed import check_distances
from tests.awkward import KINDS, clumps, rows_for, structure, table  # noqa: F401
from tests.naive import density as naive


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("kind", KINDS)
def test_finds_the_nearest_rows_to_the_bit(kind, metric):
    X = table(kind)
    for queries in (None, table(kind, 70, seed=1)):
        D = naive.distances(X if queries is None else queries, X, metric)
        distances, rows = nearest_neighbours(X, 6, queries, metric)
        assert (distances == np.sort(D)[:, :6]).all()
        assert (np.take_along_axis(D, rows, axis=1) == distances).all()
        assert (np.diff(np.sort(rows)) > 0).all()


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("k", [1, 2, 16, 17, 90, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_core_distances_count_every_repeat(kind, k):
    X = table(kind)
    index = open_index(X, "euclidean")
    found = np.sqrt(index.core_distances(k))[index.inverse]
    assert (found == np.sort(naive.distances(X))[:, k - 1]).all()


@pytest.mark.usefixtures("structure")
def test_ties_go_to_the_lesser_coordinates():
    corners = np.random.default_rng(0).permutation(np.indices((15, 15)).reshape(2, -1).T * 1.0)
    inner = corners[(corners < 14).all(axis=1)]
    assert (corners[nearest_neighbours(corners, 1, inner + 0.5).rows[:, 0]] == inner).all()


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("code", [1e10, 9.97e36])
def test_a_query_as_far_from_every_row_finds_the_least_coordinates(code):
    X = np.round(clumps(900, 3)) * [1, 1, 0]
    queries = np.round(clumps(50, 3, 1)) * [0.1, 0.1, 0] + [0, 0, code * 100]
    rows = nearest_neighbours(X, 3, queries).rows
    assert (X[rows] == X[np.lexsort(X.T[::-1])[:3]]).all()


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("metric", ["cosine", "haversine", "precomputed"])
def test_distances_come_in_the_metrics_own_units(metric):
    X = rows_for(metric)
    D = naive.distances(X, metric=metric)
    found = nearest_neighbours(D if metric == "precomputed" else X, 4, metric=metric)
    assert found.distances == pytest.approx(np.sort(D)[:, :4], abs=1e-12)


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.parametrize("distance", [1e3, 1e15, 1e150])
def test_queries_far_outside_the_rows(distance, columns):
    X, queries = clumps(300, columns) * 1e-3, clumps(40, columns, 1) * distance / 100
    distances, _ = TreeIndex(X, 2).nearest_rows(queries, 2)
    assert (np.sqrt(distances) == np.sort(naive.distances(queries, X))[:, :2]).all()


@pytest.mark.parametrize("columns", [2, 5])
def test_a_tree_of_many_tasks_agrees_with_scipy(columns):
    X = clumps(40_000, columns)
    assert np.allclose(nearest_neighbours(X, 3).distances, KDTree(X).query(X, 3)[0], rtol=1e-12)


def test_the_screen_widens_only_where_float32_lacks_the_digits():
    for kind, dtype in [("plane", np.float32), ("tiny", np.float32), ("two far groups", float)]:
        assert TreeIndex(table(kind), 2).tree.tiles.dtype == dtype


def test_distinct_rows_take_both_zeros_as_one():
    firsts, inverse = distinct_rows(np.array([[0.0, 1], [1, 0], [-0.0, 1], [1, 0], [1, 1]]))
    assert (firsts.tolist(), inverse.tolist()) == ([0, 1, 4], [0, 1, 0, 1, 2])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0, 1, 2], [1, 0, 3]], r"square matrix.*\(2, 3\)"),
        ([[0, -1], [-1, 0]], r"X\[0, 1\] is -1"),
        ([[0, 1], [2, 0]], r"X\[1, 0\] is 2 and X\[0, 1\] is 1"),
        ([[1, 0.2], [0.2, 1]], "similarities"),
    ],
)
def test_a_matrix_that_cannot_be_distances_is_refused(matrix, message):
    with pytest.raises(CoveyError, match=message):
        check_distances(matrix)


def test_rounding_in_a_matrix_is_corrected_on_a_copy():
    matrix = np.array([[1e-9, 1 + 1e-12], [1, 0]])
    assert check_distances(matrix).tolist() == [[0, 1], [1, 0]]
    assert matrix[0, 0] == 1e-9


@pytest.mark.parametrize(
    ("reach", "expected"), [(None, [1, 0, 1]), (1.95, [1, 0, -1]), ([99, 0, 1, 2], [-1, 0, 1])]
)
def test_a_new_row_takes_the_label_of_its_nearest_row_within_reach(reach, expected):
    rows, labels = np.array([[0.0], [5], [10], [14]]), np.array([1, 1, 1, 0])
    queries = np.array([[11.9], [12.1], [-50]])
    assert label_by_nearest(queries, rows, labels, reach).tolist() == expected
    assert label_by_nearest(queries, rows[:0], labels[:0]).tolist() == [-1] * 3
    assert label_by_nearest(queries[:0], rows, labels, reach).tolist() == []


def test_brute_force_on_request_builds_no_tree_and_finds_the_same(monkeypatch):
    X = np.random.default_rng(0).normal(size=(1200, 2))
    by_tree = nearest_neighbours(X, 5), linkage(X, "single"), linkage(X[:, :1], "ward")
    monkeypatch.delattr("covey.geometry.neighbours.TreeIndex")
    monkeypatch.delattr("covey.methods.hierarchy.build._merge_many")
    with brute_force_up_to(1200):
        np.testing.assert_array_equal(nearest_neighbours(X, 5), by_tree[0])
        np.testing.assert_array_equal(linkage(X, "single"), by_tree[1])
        np.testing.assert_allclose(linkage(X[:, :1], "ward"), by_tree[2], rtol=1e-6)
    with pytest.raises(NameError):
        nearest_neighbours(X, 5)
