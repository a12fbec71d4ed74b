import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn import cluster
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from covey import DBSCAN, HDBSCAN, CoveyError
from tests.awkward import clumps
from tests.naive import density as naive

both_estimators = pytest.mark.parametrize("Estimator", [DBSCAN, HDBSCAN])


@pytest.mark.filterwarnings("ignore")
@both_estimators
def test_keeps_scikit_learns_contract(Estimator):
    assert sum(result["status"] == "passed" for result in check_estimator(Estimator())) > 35


@both_estimators
def test_takes_scikit_learns_parameters_in_their_order(Estimator):
    theirs = inspect.signature(getattr(cluster, Estimator.__name__)).parameters
    ours = inspect.signature(Estimator).parameters
    assert list(ours) == [*theirs, "engine"]
    assert all(ours[name].default == theirs[name].default for name in set(theirs) - {"copy"})


@both_estimators
def test_predicts_in_a_pipeline_and_after_pickling(Estimator):
    frame = pd.DataFrame(clumps(700, 2), columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), Estimator())
    labels = pipeline.fit_predict(frame)
    assert (pickle.loads(pickle.dumps(pipeline)).predict(frame) == labels).all()
    assert pipeline.predict(frame + 1000).tolist() == [-1] * 700


@both_estimators
def test_layout_changes_nothing_and_the_callers_rows_stay_theirs(Estimator):
    X = clumps(700, 2).astype(np.float32).astype(np.float64)
    kept, read_only = X.copy(), X.copy()
    read_only.flags.writeable = False
    model = Estimator().fit(X)
    assert (kept == X).all()
    for form in (np.asfortranarray(X), X.astype(np.float32), X.tolist(), read_only):
        assert (Estimator().fit_predict(form) == model.labels_).all()
    X[:] = 0
    assert (model.predict(kept) == model.labels_).all()


@both_estimators
def test_precomputed_distances_fit_and_predict_alike(Estimator):
    X, new = clumps(300, 2), clumps(400, 2)
    plain, given = Estimator().fit(X), Estimator(metric="precomputed").fit(naive.distances(X))
    assert (given.labels_ == plain.labels_).all()
    assert (given.predict(naive.distances(new, X)) == plain.predict(new)).all()


def test_dbscan_has_scikit_learns_attributes():
    X, weights = clumps(900, 3), np.arange(900) % 3
    options = {"eps": 0.9, "metric": "minkowski", "p": 1}
    ours = DBSCAN(**options).fit(X, sample_weight=weights)
    theirs = cluster.DBSCAN(**options).fit(X, sample_weight=weights)
    assert (ours.core_sample_indices_ == theirs.core_sample_indices_).all()
    assert (ours.components_ == theirs.components_).all()
    assert (DBSCAN(**options).fit_predict(X, sample_weight=weights) == ours.labels_).all()


@pytest.mark.parametrize("name", ["Minkowski", "p", "pnorm", "mi", "m"])
def test_dbscan_uses_p_under_every_name_of_the_minkowski_metric(name):
    X = [[0, 0], [1, 1]]  # 2 apart at p=1, and 1.26 at p=3
    assert DBSCAN(1.5, min_samples=2, metric=name, p=1).fit_predict(X).tolist() == [-1, -1]
    assert DBSCAN(1.3, min_samples=2, metric=name, p=3).fit_predict(X).tolist() == [0, 0]


def test_dbscan_without_core_rows():
    model = DBSCAN(1e-9).fit(clumps(50, 3))
    assert model.components_.shape == (0, 3)
    assert model.predict(clumps(2, 3)).tolist() == [-1, -1]


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "manhattan"}, {"max_cluster_size": 60}, {"alpha": 0.8}],
    ids=str,
)
def test_hdbscan_has_scikit_learns_attributes(options):
    X = clumps(600, 2)
    ours = HDBSCAN(20, 1, store_centers="both", **options).fit(X)
    theirs = cluster.HDBSCAN(20, 1, store_centers="both", copy=True, **options).fit(X)
    assert ours.labels_.tolist() == naive.in_order(theirs.labels_)
    order = [theirs.labels_[ours.labels_ == label][0] for label in range(len(ours.medoids_))]
    assert ours.centroids_ == pytest.approx(theirs.centroids_[order])
    assert (ours.medoids_ == theirs.medoids_[order]).all()
    cuts = (model.dbscan_clustering(0.4, 7) for model in (ours, theirs))
    assert next(cuts).tolist() == naive.in_order(next(cuts))
    assert hierarchy.is_valid_linkage(ours.single_linkage_tree_)


def test_hdbscan_without_clusters_has_no_centres():
    model = HDBSCAN(30, 2, store_centers="both").fit(clumps(40, 3))
    assert model.centroids_.shape == model.medoids_.shape == (0, 3)
    with pytest.raises(NotFittedError):
        HDBSCAN().dbscan_clustering(1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (DBSCAN(0), "eps must be a number above 0, not 0"),
        (DBSCAN(min_samples=2.5), "min_samples.*2.5"),
        (DBSCAN(metric="nearness"), "'nearness'"),
        (DBSCAN(metric="minkowski", p=-3), "p=-3"),
        (DBSCAN(metric_params={"w": [1, 2, 3]}), "cannot use the parameters.*'w'"),
        (DBSCAN(metric="haversine"), "can only be degrees"),
        (DBSCAN(metric="precomputed"), "square"),
        (HDBSCAN(1), "min_cluster_size.*at least 2, not 1"),
        (HDBSCAN(min_samples=21), "min_samples=21 is more than"),
        (HDBSCAN(alpha=0), "alpha"),
        (HDBSCAN(cluster_selection_method="best"), "'best'"),
        (HDBSCAN(cluster_selection_epsilon=-1), "epsilon.*-1"),
        (HDBSCAN(allow_single_cluster="no"), "'no'"),
        (HDBSCAN(max_cluster_size=0), "max_cluster_size"),
        (HDBSCAN(store_centers="mean"), "'mean'"),
        (HDBSCAN(store_centers="both", metric="precomputed"), "no centres"),
    ],
)
def test_bad_parameters_are_refused_by_name(model, message):
    with pytest.raises(CoveyError, match=message):
        model.fit(clumps(20, 2) + 50)
