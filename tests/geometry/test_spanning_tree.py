import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from covey import limit_threads
from covey.geometry.neighbours import TreeIndex
from covey.geometry.neighbours.traversal import block_queries
from covey.geometry.spanning_tree import merge_matrix, spanning_tree
from covey.geometry.union_find import connected_groups
from tests.awkward import KINDS, clumps, rows_for, structure, table  # noqa: F401
from tests.naive import density as naive


def assert_minimum_tree(X, min_samples, metric="euclidean"):
    weights, core = naive.reachability(naive.distances(X, metric=metric), min_samples)
    tree = spanning_tree(X, metric, min_samples)
    assert (tree.core_distances == core).all()
    assert (tree.lengths == naive.tree_lengths(weights)).all()
    assert (tree.lengths == weights[tuple(tree.edges.T)]).all()
    assert not connected_groups(tree.edges, len(X)).any()


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("min_samples", [1, 5, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_is_the_minimum_tree_to_the_bit(kind, min_samples):
    assert_minimum_tree(table(kind), min_samples)
    assert_minimum_tree(table(kind, 150), min_samples, "manhattan")
    assert_minimum_tree(table(kind, 150), min_samples, "chebyshev")


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("n", [1, 2, 3, 31, 32, 33, 63, 64, 65, 97])
def test_sizes_round_a_tile(n):
    for columns in (1, 2, 130):
        assert_minimum_tree(clumps(n, columns), min(n, 3))
        assert_minimum_tree(clumps(n, columns), n)


@given(st.integers(501, 900), st.integers(1, 4), st.integers(2, 40), st.integers(1, 20))
def test_ties_close_no_cycle(n, columns, levels, min_samples):
    X = np.random.default_rng(n).integers(levels, size=(n, columns)) * 0.1
    assert_minimum_tree(X, min_samples)


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("alpha", [1, 0.7, 1.6])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine", "precomputed"])
def test_alpha_divides_distances_in_every_metric(metric, alpha):
    X = rows_for(metric)
    D = naive.distances(X, metric=metric)
    lengths = spanning_tree(D if metric == "precomputed" else X, metric, 4, alpha).lengths
    expected = naive.tree_lengths(naive.reachability(D, 4, alpha)[0])
    assert lengths == pytest.approx(expected, abs=1e-12)
    assert ((np.diff(lengths) == 0) == (np.diff(expected) == 0)).all()


def test_the_worked_example():
    tree = spanning_tree(np.array([[0.0], [1], [3], [7], [15]]), min_samples=3)
    assert tree.core_distances.tolist() == [3, 2, 3, 6, 12]
    assert tree.lengths.tolist() == [3, 3, 6, 12]


def test_merges_are_scipys_single_linkage():
    X = clumps(6000, 3)
    tree = spanning_tree(X)
    assert np.allclose(merge_matrix(tree.edges, tree.lengths), hierarchy.linkage(X), rtol=1e-12)


@pytest.mark.parametrize("min_samples", [1, 6, 30])
def test_threads_change_no_bit_even_among_ties(min_samples):
    X = np.round(clumps(40_000, 2) * 30)
    trees = []
    for threads in (1, 2, 8):
        with limit_threads(threads):
            trees.append(spanning_tree(X, min_samples=min_samples))
    assert all((a == b).all() for tree in trees for a, b in zip(trees[0], tree, strict=True))


@pytest.mark.parametrize(("columns", "min_samples"), [(8, 1), (8, 30), (40, 5)])
def test_many_tasks_agree_with_one_matrix(columns, min_samples):
    X = clumps(2500, columns)
    assert_minimum_tree(X, min_samples)
    assert block_queries(TreeIndex(X, 2).tree) < len(X) / 3
