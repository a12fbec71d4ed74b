"""Fuzzy c-means, the silhouette and the neighbour searches on the GPU."""

import numpy as np
import pytest

import covey
from benchmarks.harness import blobs
from covey.engines.choose import choose_device
from covey.engines.neighbours import index_part
from covey.engines.rows import Part
from covey.geometry.spanning_tree import spanning_tree
from covey.methods.dbscan import dbscan
from tests.engines.card import MARKS, on_device, sized
from tests.naive import density, fuzzy, silhouette

pytestmark = MARKS


@pytest.mark.parametrize(("k", "m"), [(3, 2.0), (5, 1.3), (sized(20, 300), 1.5)])
def test_fuzzy_matches_the_naive_loop(k, m, monkeypatch):
    monkeypatch.setattr("covey.engines.gpu.distances.TABLE_VALUES", 128 * k)
    X, _ = blobs(sized(300, 5000), 3, k)
    centres, memberships, _ = fuzzy.cmeans(X, X[:k] + 0.1, m, 2)
    fit = covey.FuzzyCMeans(k, m, init=X[:k] + 0.1, max_iter=2, engine="gpu").fit(X)
    np.testing.assert_allclose(fit.cluster_centers_, centres, atol=1e-10)
    np.testing.assert_allclose(fit.memberships_, memberships, atol=1e-10)


def test_fuzzy_stops_and_scores_as_the_local_engine_does():
    X, _ = blobs(sized(200, 50_000), 4, 3, dtype=np.float32)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    local, one, other = (
        covey.FuzzyCMeans(3, 1.7, init=X[:3], engine=engine).fit(X, sample_weight=weights)
        for engine in ("local", "gpu", "gpu")
    )
    for name in ("n_iter_", "objective_", "partition_coefficient_", "partition_entropy_"):
        assert getattr(one, name) == pytest.approx(getattr(local, name), rel=1e-10)
    assert one.memberships_.tobytes() == other.memberships_.tobytes()


def test_a_fuzzifier_near_one_does_not_overflow():
    X = np.array([[0], [0.1], [0.2], [1], [1.1], [1.2]])
    fit = covey.FuzzyCMeans(2, 1.0001, random_state=0, engine="gpu").fit(X)
    np.testing.assert_allclose(np.sort(fit.cluster_centers_.ravel()), [0.1, 1.1])


@pytest.mark.parametrize(
    ("metric", "columns"),
    [
        *[("euclidean", columns) for columns in (1, 16, 21)],
        *[("manhattan", 3), ("cosine", 6), ("haversine", 2)],
    ],
)
def test_silhouette_matches_the_naive_one(metric, columns):
    X, labels = blobs(sized(150, 1500), columns, 4)
    X = np.sin(X) * [1.5, 3] if metric == "haversine" else X
    labels[:3] = -1, -1, 9
    found = covey.silhouette_samples(on_device(X), on_device(labels), metric, engine="gpu")
    np.testing.assert_allclose(found, silhouette.silhouettes(X, labels, metric), atol=1e-10)


@pytest.mark.parametrize(
    "distort",
    [
        lambda X, labels: X * 1e-150,
        lambda X, labels: X * 1e149,
        lambda X, labels: X + 1e9 * (labels % 2)[:, None],
        lambda X, labels: np.round(X / 4),
        lambda X, labels: X * 0,
    ],
    ids=["tiny", "huge", "tight clusters far apart", "repeats", "equal"],
)
def test_silhouette_keeps_its_digits(distort):
    X, labels = blobs(sized(200, 20_000), 6, 4)
    X = distort(X[np.argsort(labels)], labels := np.sort(labels))
    found = covey.silhouette_samples(X, labels, engine="gpu")
    np.testing.assert_allclose(found, covey.silhouette_samples(X, labels), atol=1e-10)


@pytest.mark.parametrize(
    ("columns", "separation", "scale"),
    [(2, 3, 1e30), (16, 0, 1), (16, 10, 1e-30), (16, 40, 1), (16, 1e4, 1), (300, 10, 1)],
)
@pytest.mark.parametrize("outlier", [1, 1e5])
def test_silhouette_of_float32_rows_has_five_digits(columns, separation, scale, outlier):
    X, labels = blobs(sized(140 if columns < 99 else 30, 20_000), columns, 3, separation)
    X[0] *= outlier
    X[2], labels[1:3] = X[1], 3
    X = (X * scale).astype(np.float32)
    found = covey.silhouette_samples(X, labels, engine="gpu")
    np.testing.assert_allclose(found, covey.silhouette_samples(X, labels), rtol=0, atol=5e-6)


@pytest.fixture
def always_on_gpu(monkeypatch):
    """Sends narrow tables to the card too, with shortlists that often have to grow."""
    monkeypatch.setattr("covey.engines.gpu.neighbours._LEAST_COLUMNS", 1)
    monkeypatch.setattr("covey.engines.gpu.neighbours._SPARE_BLOCKS", 0)


def wide_rows(kind, n_rows):
    X, _ = blobs(n_rows, 12, 3, separation=8)
    if kind == "far":
        X[::2] += 1e6
        X[0] = 1e40
    return np.round(X / 3) if kind == "ties" else X


@pytest.mark.parametrize(
    ("kind", "metric", "eps"),
    [("smooth", "euclidean", 3.0), ("smooth", "cosine", 0.17), ("ties", "manhattan", 1.0)],
)
def test_dbscan_matches_the_naive_one(kind, metric, eps, always_on_gpu):
    X = wide_rows(kind, sized(150, 600))
    weights = np.random.default_rng(0).integers(1, 3, len(X)) * 1.0
    labels, core = density.dbscan(X, eps, 6, weights, metric)
    assert core.any() and (labels[~core] >= 0).any() and (labels < 0).any()
    fit = dbscan(X, eps, 6, weights=weights, metric=metric, device=choose_device(X, "gpu"))
    np.testing.assert_array_equal(fit.core, core)
    assert density.in_order(fit.labels) == density.in_order(labels)


@pytest.mark.parametrize(
    ("kind", "min_samples"), [("smooth", 1), ("smooth", 70), ("ties", 4), ("far", 2)]
)
def test_the_spanning_tree_matches_the_naive_one(kind, min_samples, always_on_gpu):
    X = wide_rows(kind, sized(140, 900))
    reach, core = density.reachability(density.distances(X), min_samples)
    index = index_part(Part(X, device=choose_device(X, "gpu")), "euclidean")
    tree = spanning_tree(X, "euclidean", min_samples, index=index)
    np.testing.assert_allclose(tree.core_distances, core, rtol=1e-14)
    np.testing.assert_allclose(tree.lengths, density.tree_lengths(reach), rtol=1e-14)
    np.testing.assert_allclose(tree.lengths, reach[tuple(tree.edges.T)], rtol=1e-14)
