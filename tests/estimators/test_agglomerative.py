import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from covey import AgglomerativeClustering, CoveyError

X = np.random.default_rng(0).normal(size=(120, 3))


def test_scikit_learn_contract():
    results = check_estimator(AgglomerativeClustering())
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_clusters": 1},
        {"n_clusters": 120},
        {"n_clusters": 7, "linkage": "complete", "metric": "l1"},
        {"n_clusters": 9, "linkage": "average", "metric": "cosine"},
        {"n_clusters": 5, "linkage": "single"},
        {"n_clusters": None, "distance_threshold": 3.0},
        {"n_clusters": 6, "linkage": "average", "metric": "precomputed"},
    ],
)
def test_matches_scikit_learn_down_to_the_label_numbers(options):
    data = cdist(X, X) if options.get("metric") == "precomputed" else X
    ours = AgglomerativeClustering(**options).fit(data)
    theirs = cluster.AgglomerativeClustering(compute_distances=True, **options).fit(data)
    for name in ("labels_", "n_clusters_", "n_leaves_", "n_connected_components_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)
    np.testing.assert_array_equal(ours.predict(data), ours.labels_)


@pytest.mark.parametrize("full_tree", ["auto", True, False])
@pytest.mark.parametrize("k", [4, 110])
def test_with_connectivity_the_attributes_are_as_complete_as_scikit_learns(k, full_tree):
    options = {"connectivity": kneighbors_graph(X, 8), "compute_full_tree": full_tree}
    ours = AgglomerativeClustering(k, compute_distances=True, **options).fit(X)
    theirs = cluster.AgglomerativeClustering(k, compute_distances=True, **options).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)
    assert not hasattr(ours.set_params(compute_distances=False).fit(X), "distances_")
    assert len(ours.linkage_matrix_) == len(X) - 1


@pytest.mark.parametrize(("threshold", "count"), [(1.0, 3), (1.01, 2), (np.inf, 1)])
def test_clusters_at_the_threshold_stay_apart(threshold, count):
    model = AgglomerativeClustering(None, distance_threshold=threshold).fit([[0], [1], [5]])
    assert model.n_clusters_ == len(set(model.labels_)) == count


def test_a_low_centroid_merge_needs_the_high_one_beneath_it():
    model = AgglomerativeClustering(None, linkage="centroid", distance_threshold=1.9)
    assert model.fit([[0, 0], [2, 0], [1, 1.8]]).n_clusters_ == 3


def test_predict_in_a_pipeline_takes_the_nearest_row():
    pipeline = make_pipeline(StandardScaler(), AgglomerativeClustering(4)).fit(X)
    new = np.random.default_rng(1).normal(size=(50, 3))
    nearest = cdist(pipeline[0].transform(new), pipeline[0].transform(X)).argmin(axis=1)
    np.testing.assert_array_equal(pipeline.predict(new), pipeline[1].labels_[nearest])


def test_predict_survives_a_change_to_the_fitted_array():
    rows = X.copy()
    model = AgglomerativeClustering(4).fit(rows)
    rows[:] = 0
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connectivity": np.ones((4, 4))}, r"connectivity has shape \(4, 4\)"),
        ({"distance_threshold": 1.0}, "Exactly one"),
        ({"n_clusters": None}, "Exactly one"),
        ({"n_clusters": 121}, "n_clusters=121"),
        ({"n_clusters": None, "distance_threshold": -1}, "not -1"),
        ({"linkage": "mode"}, "not 'mode'"),
        ({"metric": "cosine"}, "needs Euclidean"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(CoveyError, match=message):
        AgglomerativeClustering(**options).fit(X)
