import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster

from covey import limit_threads
from covey.geometry.metrics import EARTH_RADIUS_KM
from covey.geometry.neighbours import label_by_nearest
from covey.methods.dbscan import choose_eps, core_reach, dbscan
from tests.awkward import KINDS, clumps, rows_for, structure, table  # noqa: F401
from tests.naive import density as naive

both_structures = pytest.mark.usefixtures("structure")


def column(values):
    return np.array(values, float)[:, None]


def assert_as_defined(X, eps, min_samples, weights=None, metric="euclidean"):
    labels, core = naive.dbscan(X, eps, min_samples, weights, metric)
    fit = dbscan(X, eps, min_samples, weights=weights, metric=metric)
    assert (fit.core == core).all()
    assert (fit.labels == labels).all()
    reach = core_reach(eps, metric)
    assert (label_by_nearest(X, X[core], labels[core], reach, metric) == labels).all()


@both_structures
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("kind", KINDS)
def test_follows_the_definition_with_eps_on_a_boundary(kind, metric):
    X = table(kind)
    fifth = np.sort(naive.distances(X, metric=metric))[:, 4]
    for eps in np.quantile(fifth, [0.3, 0.8], method="lower"):
        assert_as_defined(X, eps or 1.0, 5, metric=metric)
        assert_as_defined(X, np.nextafter(eps or 1.0, 0), 5, metric=metric)


@both_structures
@pytest.mark.parametrize("eps", [5e-324, 1e-30, 1e30, 1.7e308])
@pytest.mark.parametrize("kind", ["plane", "repeats", "wide", "two far groups"])
def test_tiny_and_huge_eps(kind, eps):
    for min_samples in (1, 4, 300, 301):
        assert_as_defined(table(kind), eps, min_samples)
    assert_as_defined(table(kind), eps, 4, metric="manhattan")


@both_structures
@pytest.mark.parametrize(("metric", "eps"), [("cosine", 0.004), ("haversine", 0.02)])
def test_metrics_on_the_sphere(metric, eps):
    X = rows_for(metric)
    assert_as_defined(X, eps, 5, metric=metric)
    assert_as_defined(X, 4, len(X), metric=metric)
    fit = dbscan(naive.distances(X, metric=metric), eps, 5, metric="precomputed")
    assert (fit.labels == dbscan(X, eps, 5, metric=metric).labels).all()


@both_structures
def test_right_angles_are_on_the_boundary_of_cosine_1():
    for rows in ([[1.0, 0], [0, 1]], [[1.0, 1], [1, -1]], [[3.0, 7, 1], [7, -3, 0]]):
        assert dbscan(np.array(rows), 1, 2, metric="cosine").core.all()


@both_structures
def test_weights_count_as_repeated_rows():
    X, weights = table("plane"), np.random.default_rng(0).integers(4, size=300) * 1.0
    assert_as_defined(X, 0.5, 7, weights)
    counts = weights.astype(int)
    repeated = dbscan(X.repeat(counts, axis=0), 0.5, 7)
    assert (dbscan(X, 0.5, 7, weights=weights).core.repeat(counts) == repeated.core).all()
    assert dbscan(column(range(10)), 10, 1, weights=np.full(10, 0.1)).core.all()


@both_structures
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("sixth", [27, 26])
def test_a_border_row_joins_the_nearest_core_row_or_the_lesser(sixth, step):
    labels = dbscan(column([0, 2, 4, 10, 18, sixth, 33, 35, 37])[::step], 10, 4).labels[::step]
    assert naive.in_order(labels) == [0, 0, 0, 0, 0, 1, 1, 1, 1]


@both_structures
def test_rows_far_from_zero():
    fit = dbscan(column([0, 1, 2, 50, 51, 52]) + 1.7e12, 1.5, 2)
    assert fit.labels.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("km", "labels"),
    [(25, [0, 0, 1, 1]), (22.2391, [0, 0, 1, 1]), (22.2389, [0, 0, -1, -1]), (19.3085, [-1] * 4)],
)
def test_places_near_the_pole_and_across_the_date_line(km, labels):
    places = np.radians([[80, 0], [80, 1], [0, 179.9], [0, -179.9]])
    assert dbscan(places, km / EARTH_RADIUS_KM, 2, metric="haversine").labels.tolist() == labels


def test_dense_squares_need_no_neighbour_lists():
    X = np.random.default_rng(0).random((60_000, 2))
    X[30_000:] += 100
    dbscan(X, 2, 5)  # so that loading the kernels is not counted
    tracemalloc.start()
    labels = dbscan(X, 2, 5).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (labels == np.repeat([0, 1], 30_000)).all()
    assert peak < 10e6


def test_agrees_with_r(four_groups, r_answers):
    answer = r_answers["dbscan"]
    fit = dbscan(four_groups, answer["eps"], answer["min_samples"])
    labels, core = np.array(answer["labels"]), answer["core_rows"]
    assert fit.core.nonzero()[0].tolist() == core
    assert naive.in_order(fit.labels[core]) == naive.in_order(labels[core])
    assert ((fit.labels < 0) == (labels < 0)).all()


@pytest.mark.parametrize(
    ("X", "eps"),
    [
        (clumps(30_000, 2), 0.05),
        (clumps(8000, 5), 0.6),
        (clumps(3000, 30), 5.5),
        (np.round(clumps(20_000, 2) * 3, 1), 0.1),
        (np.round(clumps(20_000, 3), 1), 0.2),
    ],
)
def test_agrees_with_scikit_learn_but_for_shared_borders(X, eps):
    peer = cluster.DBSCAN(eps, algorithm="kd_tree").fit(X)
    with limit_threads(1):
        alone = dbscan(X, eps)
    with limit_threads(8):
        fit = dbscan(X, eps)
    assert (fit.labels == alone.labels).all()
    assert (fit.core.nonzero()[0] == peer.core_sample_indices_).all()
    assert (fit.labels[fit.core] == peer.labels_[fit.core]).all()
    assert ((fit.labels < 0) == (peer.labels_ < 0)).all()


@given(st.integers(20, 1500), st.floats(0.05, 1), st.integers(2, 12))
def test_order_changes_nothing_and_parameters_act_monotonically(n, eps, min_samples):
    X, shuffle = np.round(clumps(n, 2, n), 1), np.random.default_rng(n).permutation(n)
    fit = dbscan(X, eps, min_samples)
    shuffled = dbscan(X[shuffle], eps, min_samples)
    assert naive.in_order(shuffled.labels) == naive.in_order(fit.labels[shuffle])
    for looser in (dbscan(X, eps * 1.3, min_samples), dbscan(X, eps, min_samples - 1)):
        assert (looser.labels[fit.labels >= 0] >= 0).all()
        pairs = set(zip(fit.labels[fit.core], looser.labels[fit.core], strict=True))
        assert len(pairs) == fit.labels.max() + 1


@pytest.mark.parametrize("stray", [0, 1e6])
def test_the_chosen_eps_parts_clusters_from_noise(stray):
    rng = np.random.default_rng(0)
    dense = rng.random((1500, 2)) + np.repeat([[0, 0], [4, 0], [0, 4]], 500, axis=0)
    X = np.vstack([dense, rng.uniform(-3, 8, (60, 2)), [[stray, stray]]])
    choice = choose_eps(X)
    assert (choice.curve == np.sort(np.sort(naive.distances(X))[:, 4])).all()
    labels = dbscan(X, choice.eps).labels
    assert (labels[:1500] == np.repeat([0, 1, 2], 500)).mean() > 0.99
    assert (labels[1500:] < 0).mean() > 0.85


def test_the_chosen_eps_is_positive_however_many_rows_repeat():
    assert choose_eps(column([0, 3, 10] * 9)).eps == 1.5
    assert choose_eps(column([0] * 50 + [2])).eps == 2
    assert choose_eps(column([7] * 9)).eps > 0
    assert choose_eps(column([7]), 1).eps > 0
