"""scikit-learn's checks of an estimator that takes only dense rows."""

import sklearn
from sklearn.utils import estimator_checks


def check_estimator(estimator, expected_failed_checks=None):
    excused = dict(expected_failed_checks or {})
    if sklearn.__version__.startswith("1.6."):
        excused["check_sample_weight_equivalence_on_sparse_data"] = "1.6 ignores the sparse tag"
    return estimator_checks.check_estimator(estimator, expected_failed_checks=excused)
