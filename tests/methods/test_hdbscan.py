import hdbscan as hdbscan_package
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from covey.geometry.neighbours import label_by_nearest
from covey.methods.hdbscan import ClusterSelection, hdbscan
from tests.awkward import KINDS, clumps, rows_for, structure, table  # noqa: F401
from tests.naive import density as naive


def column(values):
    return np.array(values, float)[:, None]


def assert_as_defined(X, smallest, min_samples, *choices):
    labels, strengths, scores = naive.hdbscan(naive.distances(X), smallest, min_samples, *choices)
    fit = hdbscan(X, smallest, min_samples, selection=ClusterSelection(*choices))
    assert fit.labels.tolist() == naive.in_order(labels)
    assert fit.strengths == pytest.approx(strengths)
    assert fit.outlier_scores == pytest.approx(scores)
    assert (label_by_nearest(X, X, fit.labels, fit.reach) == fit.labels).all()


@pytest.mark.usefixtures("structure")
@pytest.mark.parametrize("kind", KINDS)
def test_follows_the_definition(kind):
    assert_as_defined(table(kind, 100), 6, 3)


@given(
    seed=st.integers(0, 999),
    smallest=st.integers(2, 12),
    min_samples=st.integers(1, 6),
    method=st.sampled_from(["eom", "leaf"]),
    epsilon=st.sampled_from([0, 0, 2, 3.5, 9, 1000]),
    single=st.booleans(),
    largest=st.sampled_from([None, None, 15]),
)
def test_every_selection_among_ties(seed, smallest, min_samples, method, epsilon, single, largest):
    X = np.round(clumps(90, 2, seed) * 3)
    assert_as_defined(X, smallest, min_samples, method, epsilon, single, largest)


@pytest.mark.parametrize("step", [1, -1])
def test_equal_edges_are_cut_together(step):
    labels = hdbscan(column([0, 1, 2, 6, 10, 11, 12])[::step], 3, 2).labels
    assert labels.tolist() == [0, 0, 0, -1, 1, 1, 1]


def test_repeats_leave_every_score_finite():
    fit = hdbscan(column([0] * 5 + [1] + [20] * 5 + [21, 100]), 4, 3)
    assert fit.labels.tolist() == [0] * 6 + [1] * 6 + [-1]
    assert fit.strengths.tolist() == ([1] * 5 + [0.5]) * 2 + [0]
    assert fit.outlier_scores[-1] > fit.outlier_scores[:-1].max()
    assert np.isfinite(fit.persistence).all()


@pytest.mark.parametrize("epsilon", [0, 0.01])
def test_equal_rows_can_be_a_single_cluster(epsilon):
    selection = ClusterSelection(epsilon=epsilon, allow_single_cluster=True)
    assert hdbscan(column([3] * 6 + [9]), selection=selection).labels.tolist() == [0] * 6 + [-1]


@pytest.mark.parametrize("n", [1, 2, 4])
def test_fewer_rows_than_a_cluster_are_noise(n):
    fit = hdbscan(clumps(n, 2), 5, 1, selection=ClusterSelection(allow_single_cluster=True))
    assert fit.labels.tolist() == [-1] * n
    assert np.isfinite([fit.strengths, fit.outlier_scores, fit.reach]).all()


@pytest.mark.parametrize("kind", ["decimal grid", "repeats", "plane", "wide integers"])
def test_row_order_changes_nothing(kind):
    X, shuffle = table(kind, 3000), np.random.default_rng(0).permutation(3000)
    fit, shuffled = hdbscan(X, 8), hdbscan(X[shuffle], 8)
    assert shuffled.labels.tolist() == naive.in_order(fit.labels[shuffle])
    assert (shuffled.strengths == fit.strengths[shuffle]).all()
    assert (shuffled.outlier_scores == fit.outlier_scores[shuffle]).all()


def test_a_tree_as_deep_as_its_rows():
    gaps = np.tile([1.0, 0], 20_000)
    gaps[1::2] = 2 + np.arange(20_000)
    fit = hdbscan(np.concatenate([[0], gaps.cumsum()[:-1]])[:, None], 2, 1)
    assert (fit.labels == np.arange(40_000) // 2).all()


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine"])
def test_equals_scikit_learn_where_no_edges_tie(metric, method):
    X = rows_for(metric, 800)
    options = {"metric": metric, "cluster_selection_method": method, "copy": True}
    peer = cluster.HDBSCAN(15, 1, **options).fit(X)
    fit = hdbscan(X, 15, 1, metric, ClusterSelection(method))
    assert fit.labels.tolist() == naive.in_order(peer.labels_)
    assert fit.strengths == pytest.approx(peer.probabilities_, abs=1e-6)


def test_scores_and_trees_equal_the_hdbscan_packages():
    X = clumps(800, 3)
    # Its min_samples leaves out the row itself. One neighbour changes no edge, so none tie.
    peer = hdbscan_package.HDBSCAN(15, 1, algorithm="prims_kdtree").fit(X)
    fit = hdbscan(X, 15, 2)
    assert fit.labels.tolist() == naive.in_order(peer.labels_)
    assert fit.outlier_scores == pytest.approx(peer.outlier_scores_)
    assert np.sort(fit.persistence) == pytest.approx(np.sort(peer.cluster_persistence_))
    ours, theirs = fit.condensed.to_records(), peer.condensed_tree_.to_numpy()
    for name in ("child", "lambda_val", "child_size"):
        assert np.sort(ours[name]) == pytest.approx(np.sort(theirs[name]))


def test_differs_from_scikit_learn_only_at_ties():
    X = clumps(2000, 2)
    peer = cluster.HDBSCAN(40, 10, copy=True).fit(X)
    assert adjusted_rand_score(hdbscan(X, 40, 10).labels, peer.labels_) > 0.99


def test_new_rows_join_within_the_distance_at_which_a_cluster_split_off():
    X = column([0, 1, 2, 10, 11, 12])
    fit = hdbscan(X, 3, 2)
    labels = label_by_nearest(column([-8.1, -8, 6, 6.1, 20, 21]), X, fit.labels, fit.reach)
    assert labels.tolist() == [-1, 0, 0, 1, 1, -1]
