"""What the DBSCAN and HDBSCAN estimators share: their metric, and the rows that it allows."""

from typing import Any

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from covey.core.arrays import Floats
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.geometry.metrics import check_distances, check_metric

_MINKOWSKI = {None: "euclidean", 2: "euclidean", 1: "manhattan"}


class DensityEstimator(ClusterMixin, BaseEstimator):
    metric: str
    metric_params: dict[str, Any] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags

    def _check_input(self, X: Any, p: float | None = None) -> tuple[Floats, str]:
        """The rows or distances to fit, and the metric by Covey's name for it."""
        metric = self._check_metric(p)
        return check_distances(X) if metric == "precomputed" else check_rows(X), metric

    def _check_metric(self, p: float | None) -> str:
        metric, parameters = self.metric, dict(self.metric_params or {})
        if metric == "minkowski":
            if (p := parameters.pop("p", p)) not in _MINKOWSKI:
                raise CoveyError(f"Covey supports the Minkowski metric with p=1 or 2, not p={p!r}.")
            metric = _MINKOWSKI[p]
        if parameters:
            raise CoveyError(
                f"Covey's metrics take no metric_params, but got {parameters!r:.60}. Scale the "
                'columns instead, or pass distances with metric="precomputed".'
            )
        return check_metric(metric)
