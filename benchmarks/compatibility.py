"""The peer is scikit-learn, or SciPy for average linkage in the second table, whose cells are
ratios on 4,000 generated rows. Connectivity joins each pixel of a photograph to its four
neighbours. Ward's merges, the other linkages' heights, DBSCAN's core rows, HDBSCAN's edge lengths
and the silhouette must match. Where distances tie, average linkage's summed heights must agree to
1%.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn import cluster, metrics
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.feature_extraction.text import TfidfTransformer

import covey
from benchmarks.harness import best_time, blobs, header, race_cells, row

SIDE, ROWS = 300, 4000


def race(ours, theirs):
    """The cells "time" and "ratio", and both answers."""
    ours()
    (our_time, our_answer), (their_time, their_answer) = (
        best_time(ours, 0.3),
        best_time(theirs, 0.3),
    )
    return race_cells(our_time, their_time), our_answer, their_answer


def compare_connectivity(linkage, side):
    pixels = load_sample_image("china.jpg")[60 : 60 + side, 170 : 170 + side].reshape(-1, 3) * 1.0
    if linkage != "ward":  # only Ward breaks ties as scikit-learn does
        pixels += np.random.default_rng(0).random(pixels.shape)
    options = {"linkage": linkage, "connectivity": grid_to_graph(side, side)}
    cells, ours, theirs = race(
        lambda: covey.AgglomerativeClustering(27, **options).fit(pixels),
        lambda: cluster.AgglomerativeClustering(27, compute_distances=True, **options).fit(pixels),
    )
    np.testing.assert_allclose(ours.linkage_matrix_[:, 2], theirs.distances_, rtol=1e-9)
    if linkage == "ward":
        np.testing.assert_array_equal(ours.children_, theirs.children_)
        np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    row(linkage, f"{side} x {side}", *cells)


def documents(n, words=20_000, length=60):
    rng = np.random.default_rng(0)
    topics = rng.integers(10, size=n)
    ranks = np.minimum(rng.zipf(1.2, (n, length)), words) - 1
    chosen = np.where(rng.random((n, length)) < 0.5, ranks, (ranks + 997 * topics[:, None]) % words)
    cells = np.arange(n).repeat(length), chosen.ravel()
    counts = sparse.csr_matrix((np.ones(chosen.size), cells), (n, words))
    return TfidfTransformer().fit_transform(counts), topics


def table_for(metric):
    if metric == "cosine":
        return documents(ROWS)
    X, labels = blobs(ROWS, 256 if metric == "jaccard" else 16, 10)
    return {"jaccard": X > 0, "hamming": np.round(X / 2)}.get(metric, X), labels


def compare_metric(metric):
    X, labels = table_for(metric)
    eps = np.quantile(metrics.pairwise_distances(X[:300], metric=metric), 0.01) + 1e-9
    (_, dbscan), ours, theirs = race(
        lambda: covey.DBSCAN(eps, metric=metric).fit(X),
        lambda: cluster.DBSCAN(eps, metric=metric, n_jobs=-1).fit(X),
    )
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    (_, hdbscan), ours, theirs = race(
        lambda: covey.HDBSCAN(20, 5, metric=metric).fit(X).single_linkage_tree_[:, 2],
        lambda: cluster.HDBSCAN(20, 5, metric=metric, n_jobs=-1, copy=False).fit(X),
    )
    np.testing.assert_allclose(ours, theirs._single_linkage_tree_["value"], atol=1e-9)
    (_, silhouette), ours, theirs = race(
        lambda: covey.silhouette_score(X, labels, metric),
        lambda: metrics.silhouette_score(X, labels, metric=metric, n_jobs=-1),
    )
    np.testing.assert_allclose(ours, theirs)
    average = ""  # SciPy needs dense rows
    if not sparse.issparse(X):
        (_, average), ours, theirs = race(
            lambda: covey.linkage(X, "average", metric),
            lambda: hierarchy.linkage(X, "average", metric),
        )
        np.testing.assert_allclose(ours[:, 2].sum(), theirs[:, 2].sum(), rtol=0.01)
    name = "cosine, sparse" if sparse.issparse(X) else metric
    row(name, f"{X.shape[1]:,}", dbscan, hdbscan, silhouette, average)


def main():
    warnings.simplefilter("ignore")
    header("linkage with connectivity", "image", "time", "ratio")
    for linkage, side in (("ward", SIDE), ("complete", SIDE), ("average", 150), ("single", SIDE)):
        compare_connectivity(linkage, side)
    header("metric", "columns", "DBSCAN", "HDBSCAN", "silhouette", "average linkage")
    for metric in ("correlation", "chebyshev", "hamming", "jaccard", "canberra", "cosine"):
        compare_metric(metric)


if __name__ == "__main__":
    main()
