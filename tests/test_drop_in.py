"""Scripts written for scikit-learn or SciPy, with only the import changed."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster, metrics, svm
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import covey

X, Y = make_blobs(700, 3, centers=3, random_state=1)
WEIGHTS = np.random.default_rng(0).random(len(X))


def test_kmeans_takes_weights_by_position():
    ours, theirs = (library.KMeans(3, init=X[:3], tol=0) for library in (covey, cluster))
    assert_array_equal(ours.fit_predict(X, None, WEIGHTS), theirs.fit_predict(X, None, WEIGHTS))
    assert_allclose(ours.fit_transform(X, None, WEIGHTS), theirs.fit_transform(X, None, WEIGHTS))


@pytest.mark.filterwarnings("ignore:Memberships ended")
@pytest.mark.parametrize("name", ["KMeans", "FuzzyCMeans", "DBSCAN", "ReducedSVC"])
def test_column_names_are_recorded_and_matched(name):
    check_dataframe_column_names_consistency(name, getattr(covey, name)())


def test_an_init_function_gets_its_random_state_by_name():
    def first_rows(rows, k, *, random_state):
        return rows[:k]

    expected = covey.KMeans(3, init=X[:3]).fit_predict(X)
    assert_array_equal(covey.KMeans(3, init=first_rows).fit_predict(X), expected)


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("encoding", ["triangle", "distance", "one-hot"])
def test_features_follow_the_configured_output(output, encoding):
    model = covey.ClusterFeatures(3, encoding=encoding, random_state=0)
    expected = model.fit_transform(X)
    with sklearn.config_context(transform_output=output):
        frame = model.fit_transform(X)
    assert list(frame.columns) == list(model.get_feature_names_out())
    assert_array_equal(frame.to_numpy(), expected)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.uint64])
@pytest.mark.parametrize(
    "call",
    [
        lambda n: covey.HDBSCAN(n).fit_predict(X),
        lambda n: covey.DBSCAN(1.5, min_samples=n).fit_predict(X),
        lambda n: covey.AgglomerativeClustering(n).fit_predict(X),
        lambda n: covey.KMeans(n, random_state=n).fit_predict(X),
        lambda n: covey.hopkins(X, n).statistic,
    ],
)
def test_numpy_integers_of_any_width_are_counts(kind, call):
    assert_array_equal(call(kind(100)), call(100))


def test_fuzzy_scores_minus_its_objective_and_can_be_searched():
    model = covey.FuzzyCMeans(3, random_state=0)
    model.fit_predict(X, None, WEIGHTS)
    assert model.score(X, sample_weight=WEIGHTS) == pytest.approx(-model.objective_)
    assert GridSearchCV(model, {"n_clusters": [2, 3]}).fit(X).best_params_ == {"n_clusters": 3}


def test_minkowski_without_p_is_euclidean():
    options = {"metric": "minkowski", "n_jobs": 1}
    expected = metrics.silhouette_samples(X, Y, **options)
    assert_allclose(covey.silhouette_samples(X, Y, **options), expected)
    assert covey.silhouette_score(X, Y, **options) == pytest.approx(expected.mean())
    arguments = X, "average", "minkowski"
    assert_allclose(covey.linkage(*arguments), hierarchy.linkage(*arguments))


@pytest.mark.parametrize("method", ["single", "average"])
def test_distances_that_rounding_took_below_zero_are_zero(method):
    distances = 1 - metrics.pairwise.cosine_similarity(np.vstack([X[:100], 3 * X[:100]]))
    condensed = squareform(distances, checks=False)
    assert condensed.min() < 0
    expected = hierarchy.linkage(condensed.clip(0), method)[:, 2]
    for given in (distances, condensed):
        heights = covey.linkage(given, method, "precomputed")[:, 2]
        assert heights.min() == 0
        assert_allclose(heights, expected, atol=1e-15)


@pytest.mark.parametrize("n", [2, 17, 64, 700])
def test_single_linkage_in_short_calls_is_scipys(n, monkeypatch):
    monkeypatch.setattr("covey.geometry.neighbours.prim._VALUES_PER_CALL", 300)
    for given in (X[:n], pdist(X[:n])):
        assert_allclose(covey.linkage(given), hierarchy.linkage(given), rtol=1e-14)


def test_reduced_svc_takes_all_of_svcs_parameters():
    parameters = svm.SVC(class_weight={0: 2}).get_params()
    model = covey.ReducedSVC(**parameters).fit(X, Y)
    assert model.class_weight_.tolist() == [2, 1, 1]
    assert (model.shape_fit_, model.fit_status_, model.n_iter_.shape) == (X.shape, 0, (3,))
    with pytest.raises(covey.CoveyError, match="probability=True"):
        covey.ReducedSVC(probability=True).fit(X, Y)
