import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

from covey import CoveyError
from covey.geometry.metrics import _ALIASES, check_metric, from_reduced
from covey.geometry.neighbours.block_index import tie_coordinates
from covey.geometry.pairwise import open_distances
from covey.geometry.precomputed import check_distances, check_graph

rng = np.random.default_rng(0)
TABLES = {
    "fractions": rng.normal(size=(150, 5)),
    "codes": rng.integers(-3, 9, size=(150, 70)) * 1.0,
    "flags": (rng.random((150, 130)) < 0.1) * 1.0,
    "halves": rng.choice([-0.0, 0.0, 0.5, -2.5], (150, 4)),
}

SCIKIT_LEARN_ONLY = {"infinity", "l1", "l2", "nan_euclidean", "p", "sokalmichener"}


def all_distances(X, metric, queries=None, parameters=None):
    metric = check_metric(metric, parameters)
    blocks = open_distances(X, metric, queries).map(lambda _, block: block)
    return from_reduced(np.vstack(blocks), metric)


@pytest.mark.parametrize(
    "metric", ["cityblock", "chebyshev", "canberra", "hamming", "jaccard", "sqeuclidean"]
)
@pytest.mark.parametrize("kind", TABLES)
def test_kernels_agree_with_scipy(kind, metric):
    X = TABLES[kind]
    given = X != 0 if metric == "jaccard" else X
    expected = cdist(given, given, metric)
    assert_allclose(all_distances(X, metric), expected, rtol=1e-14)
    assert_allclose(all_distances(X[:33], metric, X[100:]), expected[100:, :33], rtol=1e-14)
    matrix = open_distances(X, check_metric(metric)).matrix()
    assert_allclose(matrix[:, : len(X)], expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        ("correlation", {}),
        ("braycurtis", {}),
        ("canberra", {"w": np.arange(5)}),
        ("seuclidean", {}),
        ("mahalanobis", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1, "w": np.arange(5)}),
        ("minkowski", {"p": np.inf}),
        (lambda a, b, power: abs(a[0] - b[0]) ** power, {"power": 2}),
    ],
)
def test_parameters_and_their_defaults_are_scipys(metric, parameters):
    X = TABLES["fractions"][:70]
    expected = squareform(pdist(X, metric, **parameters))
    assert_allclose(all_distances(X, metric, None, parameters), expected, atol=1e-13)
    assert_allclose(all_distances(X, metric, X[:3], parameters), expected[:3], atol=1e-13)


@pytest.mark.parametrize(
    "alias", [*sorted(_ALIASES.keys() - SCIKIT_LEARN_ONLY), "Euclidean", "CityBlock"]
)
def test_scipys_other_names_mean_what_they_do_there(alias):
    X = TABLES["flags"][:9] if alias.startswith("j") else np.abs(TABLES["fractions"][:9])
    assert_allclose(all_distances(X, alias), squareform(pdist(X, alias)), atol=1e-7)


def test_rows_for_which_a_metric_is_undefined():
    constant = np.array([[0.1, 0.1, 0.1], [7, 7, 7], [1, 2, 4]])
    assert_allclose(all_distances(constant, "correlation")[0], [0, 0, 1])
    zeros = np.array([[0.0, 0], [0, 0], [1, 0]])
    assert all_distances(zeros, "dice")[0].tolist() == [0, 0, 1]
    with pytest.raises(CoveyError, match="'seuclidean' gave nan"):
        all_distances(zeros, "seuclidean")
    with pytest.raises(CoveyError, match="cannot invert the covariance"):
        all_distances(zeros, "mahalanobis")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "hamming", "jaccard"])
@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_sparse_rows_give_the_dense_distances(metric, offset):
    X = np.round(rng.normal(size=(90, 40)), 1) * (rng.random((90, 40)) < 0.1)
    X[:2], X[2] = 0, X[3]
    X[10:, 7] += offset
    stored = sparse.csr_array(X)
    stored.data[::9] = 0  # stored zeros
    X = stored.toarray()
    expected, found = all_distances(X, metric), all_distances(stored, metric)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-30)
    assert_array_equal(found, found.T)
    assert_allclose(all_distances(stored, metric, X[:5]), expected[:5], rtol=1e-12, atol=1e-30)


def test_sparse_rows_rank_as_their_dense_coordinates_do():
    X = rng.permutation(np.unique(rng.choice([0, 0, 0, -2.5, -1, 0.5, 3], (300, 4)), axis=0))
    ranks = tie_coordinates(sparse.csr_array(X))[:, 0]
    assert_array_equal(ranks.argsort(), np.lexsort(X.T[::-1]))


@pytest.mark.parametrize("spread", [1e-4, 0.03, 1])
def test_float32_cosine_distances_are_accepted_however_alike_the_rows(spread):
    E = (1 + spread * rng.normal(size=(60, 384))).astype(np.float32)
    E /= np.linalg.norm(E, axis=1, keepdims=True)
    given = 1 - E @ E.T
    checked = check_distances(given)
    assert given.min() < 0 == checked.min() == checked.diagonal().max()
    assert_allclose(checked, given, atol=2e-6)


def test_one_triangle_is_mirrored():
    matrix = squareform([1.0, 5, 4])
    assert_array_equal(check_distances(np.triu(matrix)), matrix)
    assert_array_equal(check_distances(np.tril(matrix)), matrix)


def test_a_graph_keeps_stored_zeros_and_counts_each_distance_both_ways():
    values, rows, columns = [0, 2, 3, 9, np.inf], [0, 1, 2, 2, 3], [1, 2, 1, 2, 0]
    graph = check_graph(sparse.coo_array((values, (rows, columns)), (4, 4))).tocoo()
    entries = list(zip(graph.row, graph.col, graph.data, strict=True))
    assert entries == [(0, 1, 0), (1, 0, 0), (1, 2, 2), (2, 1, 2)]
