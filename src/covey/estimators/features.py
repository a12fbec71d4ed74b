"""The ClusterFeatures transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from covey.core.arrays import Floats
from covey.core.checks import check_rows
from covey.core.memory import require_memory
from covey.core.parameters import check_choice
from covey.estimators.base import check_new_rows, record_columns
from covey.estimators.kmeans import KMeans

_ENCODINGS = ("triangle", "distance", "one-hot")


class ClusterFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Describes each row by where it lies among k-means centres, with a feature for each.

    Parameters:
        encoding: "distance" to each centre; "one-hot" for the nearest; or "triangle", which is how
            much nearer a centre is than the row's mean distance to all of them, or 0 if it is not
            (Coates, Lee and Ng, 2011).
        n_jobs: how many threads to use. By default, every core.

    Attributes: `cluster_centers_`, and the fitted `kmeans_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        encoding: str = "triangle",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.encoding = encoding
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_choice(self.encoding, "encoding", _ENCODINGS)
        values = check_rows(X)
        model = KMeans(self.n_clusters, random_state=self.random_state, n_jobs=self.n_jobs)
        model.set_output(transform="default")  # arrays, whatever scikit-learn is configured to give
        self.kmeans_ = model.fit(values, sample_weight=sample_weight)
        self.cluster_centers_ = model.cluster_centers_
        self._n_features_out = len(model.cluster_centers_)
        record_columns(self, X, values.shape[1])
        return self

    def transform(self, X: Any) -> Floats:
        """(rows, n_clusters), in float32 if `X` is."""
        encoding = check_choice(self.encoding, "encoding", _ENCODINGS)
        values = check_new_rows(self, X)
        if encoding == "one-hot":
            return self._one_hot(values)
        features = self.kmeans_.transform(values)
        if encoding == "triangle":
            np.subtract(features.mean(axis=1, keepdims=True), features, out=features)
            np.maximum(features, 0, out=features)
        return features

    def _one_hot(self, values: Floats) -> Floats:
        n, k = len(values), self._n_features_out
        job = f"A table of {k:,} one-hot features"
        require_memory(n * k * values.itemsize, job, "Pass fewer rows at a time.")
        features = np.zeros((n, k), values.dtype)
        features[np.arange(n), self.kmeans_.predict(values)] = 1
        return features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
