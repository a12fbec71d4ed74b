import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from covey import ClusterFeatures, CoveyError
from tests.estimators.contract import check_estimator


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("encoding", ["triangle", "one-hot"])
def test_keeps_scikit_learns_contract(encoding):
    excused = {"check_sample_weight_equivalence_on_dense_data": "the start is random"}
    results = check_estimator(ClusterFeatures(3, encoding=encoding), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("distance", [1, 3, 11]), ("one-hot", [1, 0, 0]), ("triangle", [4, 2, 0])],
)
def test_each_encoding(encoding, expected):
    model = ClusterFeatures(3, encoding=encoding).fit([[0], [4], [12]])
    order = model.cluster_centers_.ravel().argsort()
    assert_allclose(model.transform([[1]])[0, order], expected)


def test_lets_a_linear_classifier_separate_rings():
    rows, classes = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    lifted = make_pipeline(ClusterFeatures(20, random_state=0), LogisticRegression())
    assert LogisticRegression().fit(rows, classes).score(rows, classes) < 0.6
    assert lifted.fit(rows, classes).score(rows, classes) > 0.98


def test_frames_come_out_named(four_groups):
    model = ClusterFeatures(2).set_output(transform="pandas")
    features = model.fit_transform(pd.DataFrame(four_groups, columns=["a", "b"]))
    assert list(features) == ["clusterfeatures0", "clusterfeatures1"]


def test_an_unknown_encoding_is_refused():
    with pytest.raises(CoveyError, match="'square'"):
        ClusterFeatures(1, encoding="square").fit(np.ones((2, 1)))
