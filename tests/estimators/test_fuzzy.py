import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from covey import FuzzyCMeans
from tests.estimators.contract import check_estimator
from tests.naive import kmeans as naive


@pytest.mark.filterwarnings("ignore")
def test_keeps_scikit_learns_contract():
    excused = {"check_sample_weight_equivalence_on_dense_data": "the start is random"}
    results = check_estimator(FuzzyCMeans(3), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("shift", [0, 1.7e12])
def test_predicting_the_fitted_rows_repeats_the_fit(four_groups, shift):
    rows = four_groups * 100 + shift
    model = FuzzyCMeans(4, m=1.7, random_state=0).fit(rows)
    assert_array_equal(model.predict(rows), model.labels_)
    assert_array_equal(model.memberships_.argmax(axis=1), model.labels_)
    assert_allclose(model.predict_proba(rows), model.memberships_, atol=1e-14)
    assert_allclose(model.memberships_.sum(axis=1), 1)
    assert model.converged_


def test_float32_rows_are_labelled_by_the_published_centres():
    rows = (np.random.default_rng(0).normal(size=(3000, 2)) * 1e-3 + 52).astype(np.float32)
    model = FuzzyCMeans(12, random_state=0).fit(rows)
    assert_array_equal(model.labels_, naive.distances(rows, model.cluster_centers_).argmin(axis=1))


def test_works_in_a_pipeline(four_groups):
    pipeline = make_pipeline(StandardScaler(), FuzzyCMeans(4, random_state=0))
    assert sorted(np.bincount(pipeline.fit_predict(four_groups))) == [25, 48, 50, 52]
    assert pipeline.predict_proba(four_groups[:3]).shape == (3, 4)
