"""Other metrics, sparse rows and neighbour graphs, in every method that measures distances."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster, metrics
from sklearn.exceptions import DataConversionWarning
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import covey
from covey import DBSCAN, HDBSCAN, AgglomerativeClustering, CoveyError, CoveyWarning
from covey.geometry import neighbours, pairwise
from covey.measures.silhouette import reference_sample
from tests.awkward import clumps, structure  # noqa: F401
from tests.naive import density as naive


@pytest.fixture(params=["matrix", "blocks"])
def storage(request, monkeypatch):
    """A few rows are enough to need many blocks of distances."""
    if request.param == "blocks":
        for name in ("_KEPT_PAIRS", "_KEPT_EXTERNAL_PAIRS", "MATRIX_PAIRS"):
            monkeypatch.setattr(neighbours, name, 0)
        monkeypatch.setattr(pairwise.blocks, "_BLOCK_VALUES", 1)


def rows_for(metric, n=160):
    X = clumps(n, 12)
    if metric in ("jaccard", "dice", "russellrao"):
        return (X > 0) * 1.0
    return np.round(X / 3) if metric == "hamming" else X


def mostly_zeros(n=160):
    return np.where(np.abs(X := clumps(n, 30)) > 4, X, 0)


METRICS = [
    "correlation",
    "sqeuclidean",
    "chebyshev",
    "hamming",
    "jaccard",
    "canberra",
    "russellrao",
]


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("metric", METRICS)
def test_density_methods_under_each_metric(metric):
    X = rows_for(metric)
    D = squareform(pdist(X, metric))
    eps = np.quantile(D, 0.08) + 1e-9
    ours, theirs = (
        DBSCAN(eps, metric=metric).fit(X),
        cluster.DBSCAN(eps, metric="precomputed").fit(D),
    )
    assert_array_equal(core := ours.core_sample_indices_, theirs.core_sample_indices_)
    assert_array_equal(ours.labels_[core], theirs.labels_[core])
    assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    shuffle = np.random.default_rng(0).permutation(len(X))
    shuffled = DBSCAN(eps, metric=metric).fit_predict(X[shuffle])
    assert naive.in_order(shuffled) == naive.in_order(ours.labels_[shuffle])
    model = HDBSCAN(6, 3, metric=metric).fit(X)
    assert model.labels_.tolist() == naive.in_order(naive.hdbscan(D, 6, 3)[0])
    if metric != "russellrao":  # which puts a new row apart from its equal
        assert_array_equal(ours.predict(X), ours.labels_)
        assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("metric", METRICS)
def test_silhouettes_and_linkage_under_each_metric(metric):
    X, labels = rows_for(metric), np.arange(160) % 7
    D = squareform(pdist(X, metric))
    expected = metrics.silhouette_samples(D, labels, metric="precomputed")
    assert_allclose(covey.silhouette_samples(X, labels, metric), expected, atol=1e-12)
    has_ties = len(np.unique(D)) < 160 * 159 / 2
    for method in ["single"] if has_ties else ["single", "complete", "average", "weighted"]:
        expected = hierarchy.linkage(X, method, metric)[:, 2]
        assert_allclose(covey.linkage(X, method, metric)[:, 2], expected, atol=1e-12)


def test_average_linkage_counts_duplicate_rows_under_hamming():
    X = np.repeat([[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 1]], [3, 1, 2], axis=0)
    assert covey.linkage(X, "average", "hamming")[:, 2].tolist() == [0, 0, 0, 0.25, 3.75 / 4]


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_rows_give_the_dense_answers(metric):
    X = mostly_zeros()
    stored, eps = (
        sparse.csc_matrix(X),
        np.quantile(metrics.pairwise_distances(X, None, metric), 0.1),
    )
    for model in (
        DBSCAN(eps, metric=metric),
        HDBSCAN(metric=metric, store_centers="both"),
        AgglomerativeClustering(5, metric=metric, linkage="average"),
        AgglomerativeClustering(5),
    ):
        dense = pickle.loads(pickle.dumps(model.fit(X)))
        assert dense.labels_.max() > 1
        assert_array_equal(model.fit_predict(stored), dense.labels_)
        for fitted, new in ((model, X), (model, stored), (dense, stored)):
            assert_array_equal(fitted.predict(new), dense.labels_)
        for name in ("centroids_", "medoids_", "distances_"):
            assert_allclose(getattr(model, name, 0), getattr(dense, name, 0), atol=1e-12)
    for options in ({}, {"sample_size": 20, "random_state": 0}):
        found, expected = (
            covey.silhouette_samples(rows, np.arange(160) % 2, metric, **options)
            for rows in (stored, X)
        )
        assert_allclose(found, expected, atol=1e-12)


def test_sparse_rows_stay_sparse_and_their_distances_are_not_kept():
    rng, n = np.random.default_rng(0), 3000
    cells = np.arange(n).repeat(5), rng.integers(200_000, size=5 * n)
    X = sparse.csr_array((rng.random(5 * n), cells), (n, 200_000))  # 4,800 MB if dense
    calls = [
        lambda X: DBSCAN(1.2).fit(X),
        lambda X: HDBSCAN(metric="cosine").fit(X),
        lambda X: covey.silhouette_score(X, np.arange(X.shape[0]) % 3),
    ]
    for call in calls:
        call(X[:1100])  # loads the kernels
        tracemalloc.start()
        with covey.limit_threads(1):
            call(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 15e6  # the distances take 72 MB


@pytest.mark.parametrize("tree", ["kd_tree", "ball_tree"])
def test_hdbscan_refuses_a_tree_that_cannot_search_the_input(tree):
    X = clumps(60, 3)
    with pytest.raises(CoveyError, match="metric='correlation'"):
        HDBSCAN(metric="correlation", algorithm=tree).fit(X)
    with pytest.raises(CoveyError, match="sparse rows"):
        HDBSCAN(algorithm=tree).fit(sparse.csr_array(X))
    for metric, given in (("manhattan", X), ("cosine", X), ("precomputed", cdist(X, X))):
        expected = HDBSCAN(metric=metric).fit_predict(given)
        assert_array_equal(HDBSCAN(metric=metric, algorithm=tree).fit_predict(given), expected)


def test_a_metric_without_a_sparse_form_is_refused():
    with pytest.raises(CoveyError, match=r"this correlation metric, pass X\.toarray"):
        DBSCAN(metric="correlation").fit(sparse.eye(5))


def test_callables_get_their_parameters():
    X, labels = clumps(60, 2), np.arange(60) % 3

    def stretched(a, b, factor):
        return factor * np.abs(a - b).sum()

    expected = DBSCAN(1, metric="manhattan").fit_predict(X)
    model = DBSCAN(2, metric=stretched, metric_params={"factor": 2})
    assert_array_equal(model.fit_predict(X), expected)
    assert_array_equal(model.fit_predict(sparse.csr_array(X[:12])), model.fit_predict(X[:12]))
    score = covey.silhouette_score(X, labels, stretched, factor=2)
    assert score == pytest.approx(metrics.silhouette_score(X, labels, metric="manhattan"))


def test_the_agglomerative_callable_maps_rows_to_a_matrix():
    X, options = (
        clumps(60, 2),
        {"metric": metrics.pairwise.manhattan_distances, "linkage": "average"},
    )
    model = AgglomerativeClustering(4, **options).fit(X)
    assert_array_equal(model.labels_, cluster.AgglomerativeClustering(4, **options).fit_predict(X))
    assert_array_equal(model.predict(X[:9]), model.labels_[:9])


def test_an_infinite_distance_is_refused_where_it_has_no_meaning():
    X, options = clumps(8, 2), {"metric": lambda a, b: np.inf if a[0] * b[0] < 0 else 1.0}
    X[:, 0] = [1, -1] * 4
    assert DBSCAN(1, min_samples=2, **options).fit_predict(X).tolist() == [0, 1] * 4
    for method in ("single", "average"):
        with pytest.raises(CoveyError, match="infinite distance"):
            covey.linkage(X, method, **options)
    with pytest.raises(CoveyError, match="infinite distance"):
        covey.silhouette_score(X, [0, 1] * 4, **options)


def test_new_rows_use_the_variances_of_the_whole_fitted_table():
    X, new = clumps(200, 2) * [1, 50], clumps(90, 2, 1) * [1, 50]
    scale = X.std(axis=0, ddof=1)
    expected = DBSCAN(0.2).fit(X / scale).predict(new / scale)
    assert_array_equal(DBSCAN(0.2, metric="seuclidean").fit(X).predict(new), expected)


def test_warnings_match_the_filters_for_scikit_learn_and_scipy():
    with pytest.warns(DataConversionWarning, match="converted to boolean"):
        DBSCAN(metric="jaccard").fit(clumps(9, 3))
    with pytest.warns(hierarchy.ClusterWarning):
        covey.linkage(squareform([1.0, 5, 4]))


def test_a_neighbour_graph_without_core_rows_is_all_noise():
    graph = kneighbors_graph(clumps(20, 2), 2, mode="distance")
    model = DBSCAN(100, min_samples=15, metric="precomputed").fit(graph)
    assert model.labels_.max() == model.predict(graph).max() == -1


def test_a_neighbour_graph_gives_the_answer_of_its_rows():
    X, new, weights = clumps(300, 2), clumps(40, 2, 1), np.arange(300) % 3
    X[:9] = X[9]
    graph = radius_neighbors_graph(X, 0.9, mode="distance")
    for given in (graph, sparse.triu(graph)):
        model = DBSCAN(0.5, metric="precomputed").fit(given, sample_weight=weights)
        plain = DBSCAN(0.5).fit(X, sample_weight=weights)
        assert_array_equal(model.labels_, plain.labels_)
    D = cdist(queries := np.vstack([new, X[:20]]), X)
    to_rows = sparse.coo_array((D[D < 0.9], np.nonzero(D < 0.9)), D.shape)
    assert_array_equal(model.predict(to_rows), plain.predict(queries))
    for alpha in (1, 0.8):
        model = HDBSCAN(10, 4, metric="precomputed", alpha=alpha)
        model.fit(kneighbors_graph(X, 150, mode="distance"))
        assert_array_equal(model.labels_, HDBSCAN(10, 4, alpha=alpha).fit_predict(X))


@pytest.mark.parametrize("form", ["dense", "graph"])
@pytest.mark.parametrize("single", [False, True])
def test_unknown_distances_separate_clusters(form, single):
    D = cdist(X := np.array([[0.0, 1, 2, 3, 50, 51, 52, 53, 99]]).T, X)
    given = np.where(D < 9, D, np.inf) if form == "dense" else sparse.csr_array(D * (D < 9))
    model = HDBSCAN(3, metric="precomputed", allow_single_cluster=single)
    if form == "dense":
        with pytest.warns(CoveyWarning, match="3 separate groups"):
            model.fit(given)
    else:
        with pytest.raises(CoveyError, match=r"3 separate groups.*1 row.*max_distance"):
            model.fit(given)
        model.set_params(metric_params={"max_distance": np.inf}).fit(given)
    assert model.labels_.tolist() == [0] * 4 + [1] * 4 + [-1]
    assert np.isfinite([model.probabilities_, model.outlier_scores_]).all()
    assert model.predict(np.full((1, 9), np.inf)).tolist() == [-1]
    assert_array_equal(
        DBSCAN(2, min_samples=3, metric="precomputed").fit_predict(given), model.labels_
    )
    model.set_params(metric_params={"max_distance": 40}).fit(given)
    assert model.single_linkage_tree_[-2:, 2].tolist() == [40, 40]
    model.set_params(metric_params={"max_distance": np.inf})
    assert model.fit(sparse.csr_array((9, 9))).labels_.max() == -1


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, partial(pd.DataFrame, dtype="Float64")]
)
def test_hdbscan_labels_rows_that_are_not_finite(form):
    X = clumps(200, 2)
    X[[0, 7, 9]] = [[np.inf, 1], [0, np.nan], [-np.inf, np.nan]]
    finite = np.isfinite(X).all(axis=1)
    model, clean = (HDBSCAN(store_centers="both").fit(rows) for rows in (form(X), X[finite]))
    assert model.labels_[~finite].tolist() == [-2, -3, -3]
    assert_array_equal(model.probabilities_[~finite], [0, np.nan, np.nan])
    for name in ("labels_", "probabilities_", "outlier_scores_"):
        assert_allclose(getattr(model, name)[finite], getattr(clean, name), atol=1e-9)
    assert_allclose(model.centroids_, clean.centroids_)
    assert_array_equal(model.predict(form(X)), model.labels_)
    assert model.dbscan_clustering(0.5)[~finite].tolist() == [-2, -3, -3]
    assert hierarchy.is_valid_linkage(model.single_linkage_tree_)


@pytest.mark.usefixtures("structure")
def test_negative_weights_count_against_a_core_row():
    X, weights = clumps(400, 2), np.random.default_rng(0).integers(-2, 4, 400)
    ours, theirs = (each.DBSCAN(1).fit(X, sample_weight=weights) for each in (covey, cluster))
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
def test_a_reference_sample_estimates_the_silhouettes_of_other_rows(metric):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=1200)
    X = np.round(rng.normal(size=(1200, 8)) + 2 * labels[:, None])
    options = {"sample_size": 300, "random_state": 0, "cluster_sizes": np.bincount(labels)}
    reference = pickle.loads(
        pickle.dumps(reference_sample(X[:600], labels[:600], metric, **options))
    )
    expected = covey.silhouette_samples(X, labels, metric)[600:]
    errors = reference.silhouettes(X[600:], labels[600:]) - expected
    assert np.abs(errors).mean() < expected.std() / 3
