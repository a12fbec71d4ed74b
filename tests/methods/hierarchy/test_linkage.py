import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from covey import CoveyError, CoveyWarning, cut, limit_threads, linkage
from covey.core import memory
from covey.methods.hierarchy import LINKAGES, build, rounds
from tests.naive.hierarchy import assert_merges_closest_pairs

every_linkage = pytest.mark.parametrize("method", LINKAGES)

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "integers": lambda rng, shape: rng.integers(4, size=shape) * 1.0,
    "tenths": lambda rng, shape: rng.integers(12, size=shape) / 10,
    "one-hot": lambda rng, shape: np.eye(shape[1])[rng.integers(shape[1], size=(2, shape[0]))].sum(
        0
    ),
    "hubs": lambda rng, shape: rng.normal(size=shape) * rng.lognormal(size=(shape[0], 1)),
    "far apart": lambda rng, shape: (
        rng.normal(size=shape) + rng.integers(3, size=(shape[0], 1)) * 1e9
    ),
    "all equal": lambda rng, shape: np.full(shape, 0.1),
}


def make_rows(kind, n, d, seed=0):
    return KINDS[kind](np.random.default_rng(seed), (n, d))


def link_as_if_large(X, method, metric="euclidean", matrix=40, listed=6):
    """With the limits shrunk, so that a few rows meet every stage that a million do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "FEW_ROWS", 1)
        patch.setattr(rounds, "MATRIX_CLUSTERS", matrix)
        patch.setattr(rounds, "_LONGEST_LIST", listed)
        return linkage(X, method, metric)


def assert_same_tree(Z, expected):
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-11)


def test_ward_heights():
    np.testing.assert_allclose(linkage([[0], [2], [10]], "ward")[:, 2], [2, 10.392305])


def test_centroid_heights_can_fall():
    Z = linkage([[0, 0], [2, 0], [1, 1.8]], "centroid")
    np.testing.assert_allclose(Z[:, 2], [2, 1.8])
    assert cut(Z, k=2).tolist() == [0, 0, 1]


def test_a_square_matrix_is_distances_only_when_declared():
    distances = [[0, 1, 5], [1, 0, 4], [5, 4, 0]]
    assert linkage(distances, "complete", "precomputed")[:, 2].tolist() == [1, 5]
    with pytest.warns(CoveyWarning, match="looks like distances"):
        Z = linkage(distances, "complete")
    assert_same_tree(Z, hierarchy.linkage(pdist(distances), "complete"))


@pytest.mark.parametrize("method", ["single", "complete", "average", "centroid", "ward"])
def test_heights_match_r(method, four_groups, r_answers):
    np.testing.assert_allclose(linkage(four_groups, method)[:, 2], r_answers["heights"][method])


@every_linkage
@pytest.mark.parametrize(
    ("kind", "n", "d"),
    [
        ("normal", 300, 3),
        ("normal", 2500, 2),
        ("normal", 1900, 64),
        ("hubs", 1900, 13),
        ("far apart", 1500, 2),
    ],
)
def test_matches_scipy(method, kind, n, d):
    X = make_rows(kind, n, d)
    Z = linkage(X, method)
    assert hierarchy.is_valid_linkage(Z)
    if kind == "far apart":  # its last heights differ by less than SciPy's own rounding
        np.testing.assert_allclose(Z[:, 2], hierarchy.linkage(X, method)[:, 2], rtol=1e-11)
    else:
        assert_same_tree(Z, hierarchy.linkage(X, method))


@every_linkage
@given(
    kind=st.sampled_from(list(KINDS)),
    n=st.sampled_from([2, 3, 15, 16, 17, 31, 32, 33, 65, 129, 200]),
    d=st.sampled_from([1, 2, 5, 12, 35]),
    matrix=st.sampled_from([8, 40]),
    listed=st.sampled_from([1, 3, 12]),
    seed=st.integers(0, 99),
)
def test_every_merge_joins_a_closest_pair(method, kind, n, d, matrix, listed, seed):
    X = make_rows(kind, n, d + (d == n), seed)
    assert_merges_closest_pairs(linkage(X, method), X, method)
    assert_merges_closest_pairs(link_as_if_large(X, method, "euclidean", matrix, listed), X, method)


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward"])
def test_lists_longer_than_the_clusters_that_remain(method):
    X = make_rows("hubs", 178, 12, seed=35)
    assert_merges_closest_pairs(link_as_if_large(X, method, matrix=4, listed=40), X, method)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize(
    ("metric", "d"),
    [
        ("manhattan", 3),
        ("manhattan", 14),
        ("cosine", 3),
        ("cosine", 14),
        ("correlation", 5),
        ("sqeuclidean", 3),
        ("chebyshev", 3),
        ("haversine", 2),
    ],
)
def test_other_metrics(method, metric, d):
    X = np.random.default_rng(1).uniform(-1.5, 1.5, (150, d)) * np.arange(1, d + 1)
    X[:20] = X[-20:]
    for Z in (linkage(X, method, metric), link_as_if_large(X, method, metric)):
        assert_merges_closest_pairs(Z, X, method, metric)


@every_linkage
@pytest.mark.parametrize("n", [2, 33, 300])
def test_given_distances_match_scipy_and_are_left_alone(method, n):
    condensed = pdist(make_rows("normal", n, 4))
    square, expected = squareform(condensed), hierarchy.linkage(condensed, method)
    assert_same_tree(linkage(condensed, method), expected)
    assert_same_tree(linkage(square, method, "precomputed"), expected)
    np.testing.assert_array_equal(condensed, pdist(make_rows("normal", n, 4)))
    np.testing.assert_array_equal(square, squareform(condensed))


@every_linkage
@pytest.mark.parametrize("n", [100, 3000])
def test_storage_shift_and_threads_change_nothing_even_in_ties(method, n):
    X = np.random.default_rng(2).integers(30, size=(n, 3))
    with limit_threads(1):
        expected = linkage(X, method)
    with limit_threads(3):
        for same in (X.astype(np.float32), np.asfortranarray(X), X + 1.7e12):
            before = same.copy()
            np.testing.assert_array_equal(linkage(same, method), expected)
            np.testing.assert_array_equal(same, before)


@every_linkage
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_magnitudes(method, scale):
    X = make_rows("normal", 150, 13)
    expected = hierarchy.linkage(X, method) * [1, 1, scale, 1]
    assert_same_tree(linkage(X * scale, method), expected)
    assert_same_tree(link_as_if_large(X * scale, method), expected)
    assert_same_tree(linkage(pdist(X) * scale, method), expected)


@every_linkage
def test_memory_is_far_below_that_of_the_distances(method):
    X = make_rows("normal", 20_000, 2)  # their distances alone take 1,600 MB
    linkage(X[:2000], method)
    tracemalloc.start()
    try:
        linkage(X, method)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_optimal_ordering_matches_scipy():
    X = make_rows("normal", 40, 3)
    expected = hierarchy.linkage(X, "average", "cityblock", optimal_ordering=True)
    distances = pdist(X, "cityblock")
    for y, metric in [
        (X, "cityblock"),
        (distances, "euclidean"),
        (squareform(distances), "precomputed"),
    ]:
        assert_same_tree(linkage(y, "average", metric, optimal_ordering=True), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1.0, 2.0]],), "minimum of 2"),
        (([],), "has 0"),
        (([0, 2, 10, 11],), r"has 4.*reshape\(-1, 1\)"),
        (([1, -2, 3],), r"y\[1\] is -2"),
        (([1, np.nan, 3],), r"y\[1\] is NaN"),
        (([[0], [np.inf]],), r"y\[1, 0\] is inf"),
        (([[0], [1]], "mode"), "not 'mode'"),
        (([[0], [1]], "average", "nearness"), "not 'nearness'"),
        (([[0], [1]], "ward", "manhattan"), "needs Euclidean"),
        (([[0, 1], [2, 0]], "average", "precomputed"), "symmetric"),
        (([[0, 1, 2], [1, 0, 2]], "average", "precomputed"), "square"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(CoveyError, match=message):
        linkage(*arguments)


def test_distances_too_many_to_copy_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "_free_bytes", lambda: 10**8)
    with pytest.raises(CoveyError, match=r"4,200 rows needs 0\.1 GB.*Pass the rows"):
        linkage(np.ones(4200 * 4199 // 2, np.float32), "average")
