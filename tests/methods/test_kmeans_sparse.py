import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans as PeerKMeans
from sklearn.metrics import adjusted_rand_score

from covey import KMeans
from covey.core.errors import CoveyError
from covey.core.threads import limit_threads
from covey.methods.kmeans import kmeans, nearest_centres
from tests.naive import kmeans as naive

seeds = st.integers(0, 2**31)


def mostly_zeros(rng, n, d):
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.3)


def documents(n, words, topics):
    """Unit rows of word counts. Half of a row's words come from its topic's own 40."""
    rng = np.random.default_rng(0)
    truth = rng.integers(topics, size=n)
    drawn = np.c_[
        truth[:, None] * 40 + rng.integers(40, size=(n, 15)), rng.integers(words, size=(n, 15))
    ]
    cells = rng.uniform(0.1, 0.25, drawn.size), (np.arange(n).repeat(30), drawn.ravel())
    rows = sparse.csr_matrix(cells, shape=(n, words))
    return rows, truth


@given(seeds, st.sampled_from([1, 3, 40]), st.integers(1, 70), st.sampled_from(["f4", "f8"]))
def test_matches_the_naive_loop_through_empty_clusters(seed, d, k, dtype):
    rng = np.random.default_rng(seed)
    rows, k = mostly_zeros(rng, 120, d).astype(dtype), min(k, 5 * d)
    start = rng.normal(size=(k, d))
    labels, centres = naive.lloyd(rows, start)
    fit = kmeans(sparse.csr_array(rows), k, init=start)
    assert (fit.labels == labels).all()
    np.testing.assert_allclose(fit.centres, centres, atol=1e-12)
    assert fit.inertia == pytest.approx(np.square(rows - centres[labels]).sum())


@pytest.mark.parametrize(
    "distort",
    [
        lambda rows, centres: (np.round(rows), np.round(centres)),
        lambda rows, centres: (np.round(rows), np.round(centres) + centres * 1e-9),
        lambda rows, centres: (rows * 1e149, centres * 1e149),
        lambda rows, centres: (rows * 1e-150, centres * 1e-150),
        lambda rows, centres: (rows, np.r_[centres[:1] * 1e60, centres]),
        lambda rows, centres: (np.r_[rows[:1] * 0 + 1e60, rows], centres),
        lambda rows, centres: (rows + np.eye(12)[3] * 1.7e9, centres + np.eye(12)[3] * 1.7e9),
        lambda rows, centres: (rows * 0, centres),
    ],
    ids=["ties", "near ties", "huge", "tiny", "far centre", "far row", "timestamps", "empty"],
)
def test_labels_and_distances_are_exact_at_any_magnitude(distort):
    rng = np.random.default_rng(0)
    rows, centres = distort(mostly_zeros(rng, 300, 12), mostly_zeros(rng, 40, 12))
    table, stored = naive.distances(rows, centres), sparse.csr_array(rows)
    assert (nearest_centres(stored, centres) == table.argmin(axis=1)).all()
    model = KMeans(1).fit(rows)
    model.cluster_centers_ = centres
    np.testing.assert_allclose(model.transform(stored), np.sqrt(table), rtol=1e-10)
    assert -model.score(stored) == pytest.approx(table.min(axis=1).sum(), rel=1e-10, abs=0)


def test_an_empty_cluster_takes_the_same_of_tied_rows_as_when_dense():
    rows = np.r_[np.eye(6), -np.eye(6), -np.eye(6)[2:], np.zeros((1, 6))]
    start = np.r_[np.zeros((1, 6)), np.full((8, 6), 50.0)]
    dense, stored = (kmeans(X, 9, init=start, max_iter=1) for X in (rows, sparse.csr_array(rows)))
    assert (stored.centres == dense.centres).all()


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_matches_scikit_learn_from_the_same_centres(container):
    rows, _ = documents(1500, 2000, 6)
    rng = np.random.default_rng(0)
    start, weights = rng.random((6, 2000)) * 1e-3, rng.random(1500)
    ours, peer = (
        library(6, init=start, n_init=1, tol=1e-4).fit(container(rows), sample_weight=weights)
        for library in (KMeans, PeerKMeans)
    )
    assert (ours.labels_ == peer.labels_).all()
    assert (ours.predict(rows) == peer.labels_).all()
    assert (ours.n_iter_, ours.inertia_) == (peer.n_iter_, pytest.approx(peer.inertia_))
    np.testing.assert_allclose(ours.transform(rows), peer.transform(rows))
    np.testing.assert_allclose(ours.fitted(rows) + ours.residuals(rows), rows.toarray(), atol=1e-15)


def test_the_default_fit_finds_the_topics_in_little_memory_on_any_threads():
    rows, truth = documents(12_000, 30_000, 8)
    with limit_threads(1):
        alone = kmeans(rows, 8)
    tracemalloc.start()
    with limit_threads(3):
        fit = kmeans(rows, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, fit.labels) > 0.99
    assert (fit.centres == alone.centres).all()
    assert peak < 50e6  # the dense rows would take 2,880 MB


@pytest.mark.parametrize("center", ["median", "medoid"])
def test_robust_centres_are_refused(center):
    with pytest.raises(CoveyError, match="dense rows"):
        kmeans(sparse.eye_array(5), 2, center=center)
