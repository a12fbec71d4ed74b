"""The distance metrics: their names, and how each reduces to a norm that the kernels compute.

`embed` maps rows to points whose Euclidean, Manhattan or Chebyshev distances are in the same order
as the metric's. Searches compare *reduced* distances, as scikit-learn's trees do: for a Euclidean
embedding that is the squared distance, and otherwise it is the distance itself.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import Sparse, check_any_rows, is_sparse, stored_values
from covey.core.errors import CoveyError, warn
from covey.core.parameters import check_choice

EARTH_RADIUS_KM = 6371.0088

# The p of the Minkowski norm that measures each metric's embedded points.
NORMS = {
    "euclidean": 2,
    "sqeuclidean": 2,
    "cosine": 2,
    "correlation": 2,
    "haversine": 2,
    "manhattan": 1,
    "chebyshev": math.inf,
}
METRICS = (*NORMS, "hamming", "jaccard", "precomputed")
ANGULAR = ("cosine", "correlation")  # half the squared distance between unit vectors

_BOOLEAN = ("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_SPARSE = ("euclidean", "sqeuclidean", "cosine", "manhattan", "hamming", "jaccard", "precomputed")
_FROM_SCIPY = ("braycurtis", "canberra", "jensenshannon", "mahalanobis", "minkowski", "seuclidean")
_NAMES = (*METRICS, *_BOOLEAN, *_FROM_SCIPY)
_OTHER_NAMES = {  # in scikit-learn or SciPy
    "chebyshev": "infinity chebychev cheby cheb ch",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "l2 euclid eu e nan_euclidean",  # no row with NaN reaches a metric
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j",
    "jensenshannon": "js",
    "mahalanobis": "mahal mah",
    "manhattan": "l1 cityblock cblock cb c",
    "minkowski": "p pnorm mi m",
    "rogerstanimoto": "sokalmichener",
    "seuclidean": "se s",
    "sqeuclidean": "sqeuclid sqe",
}
_ALIASES = {alias: name for name, others in _OTHER_NAMES.items() for alias in others.split()}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_BEYOND_ANY_DISTANCE = 1e154  # more than checked rows can be apart, yet its square is finite


@dataclass(frozen=True, eq=False)
class ExternalMetric:
    """One of SciPy's rarer metrics by name, or a function of two rows. Each distance is costly."""

    function: str | Callable[..., float]
    parameters: dict[str, Any]

    def __call__(self, queries: Floats | Sparse, points: Floats | Sparse) -> Floats:
        """The distance from each query to each point."""
        from scipy.spatial.distance import cdist

        if not isinstance(self.function, str):
            if not is_sparse(points):
                return cdist(queries, points, self.function, **self.parameters)
            from sklearn.metrics import pairwise_distances

            return pairwise_distances(queries, points, self.function, **self.parameters)
        try:
            return cdist(queries, points, self.function, **self.parameters)
        except (TypeError, ValueError) as error:
            raise CoveyError(
                f"The {self.function} metric cannot use the parameters {list(self.parameters)}: "
                f"{str(error).splitlines()[0]}"
            ) from None


Metric = str | ExternalMetric  # a string is one of METRICS


def check_metric(metric: Any, parameters: dict[str, Any] | None = None) -> Metric:
    """Covey's form of a metric as scikit-learn or SciPy would take it."""
    if isinstance(metric, ExternalMetric):
        return metric
    parameters = check_metric_params(parameters)
    if metric == "pyfunc" and "func" in parameters:
        metric = parameters.pop("func")
    if callable(metric):
        return ExternalMetric(metric, parameters)
    name = check_choice(resolve_alias(metric), "metric", _NAMES)
    parameters = {key: value for key, value in parameters.items() if value is not None}
    if name == "minkowski":
        if not isinstance(p := parameters.get("p", 2), Real) or not float(p) > 0:
            raise CoveyError(f"The Minkowski metric needs a p above 0, not p={p!r}.")
        if p in _MINKOWSKI:
            name = _MINKOWSKI[float(p)]
            parameters.pop("p", None)
    if name in METRICS and not parameters:
        return name
    if name in ("haversine", "precomputed"):
        raise CoveyError(f"metric={name!r} takes no metric_params, but got {list(parameters)}.")
    return ExternalMetric("cityblock" if name == "manhattan" else name, parameters)


def resolve_alias(metric: Any) -> Any:
    """The usual name of a metric that is given by another. Anything else is left as it is."""
    # SciPy ignores case. Callers compare with "precomputed" as it is, so that one must be exact.
    if isinstance(metric, str) and (lower := metric.lower()) != "precomputed":
        return _ALIASES.get(lower, lower)
    return metric


def check_metric_params(parameters: Any) -> dict[str, Any]:
    """A copy, which the caller may change."""
    if not isinstance(parameters, dict | None):
        raise CoveyError(f"metric_params must be a dict or None, not {parameters!r:.60}.")
    return dict(parameters or {})


def fit_metric(metric: Metric, X: Floats | Sparse) -> Metric:
    """The metric, with any parameter that defaults to a statistic of the rows `X` filled in."""
    name = _name(metric)
    if is_sparse(X) and name is not None and metric not in _SPARSE:
        raise CoveyError(
            f"Sparse rows take the metrics {', '.join(_SPARSE[:-1])} without parameters, or a "
            f"callable. For this {name} metric, pass X.toarray()."
        )
    if not isinstance(metric, ExternalMetric):
        return metric
    parameters = dict(metric.parameters)
    if name == "seuclidean" and "V" not in parameters:
        parameters["V"] = X.var(axis=0, ddof=1, dtype=np.float64)
    if name == "mahalanobis" and "VI" not in parameters:
        covariance = parameters.pop("V") if "V" in parameters else np.cov(X, rowvar=False)
        try:
            parameters["VI"] = np.linalg.inv(np.atleast_2d(covariance))
        except np.linalg.LinAlgError as error:
            raise CoveyError(
                f"The Mahalanobis metric cannot invert the covariance ({error}). Drop constant and "
                "collinear columns, or give the inverse as VI."
            ) from None
    return replace(metric, parameters=parameters)


def check_rows_for(
    X: Any, metric: Metric, name: str = "X", min_rows: int = 1
) -> tuple[Any, Metric]:
    """Checked dense or sparse rows, and the metric as fitted to them."""
    rows = check_any_rows(X, name, min_rows=min_rows)
    values = stored_values(rows)
    if _name(metric) in _BOOLEAN and ((values != 0) & (values != 1)).any():
        from sklearn.exceptions import DataConversionWarning

        message = f"Data was converted to boolean for metric {_name(metric)}: any value but 0 is 1."
        warn(message, also=DataConversionWarning)
    return rows, fit_metric(metric, rows)


def norm_of(metric: Metric) -> float | None:
    """The p in NORMS, or None for a metric that is not a norm of embedded points."""
    return NORMS.get(metric) if isinstance(metric, str) else None


def embed(rows: Floats | Sparse, metric: Metric) -> Any:
    """The points between which the metric's reduced distances are measured."""
    if _name(metric) in _BOOLEAN:
        return (rows != 0).astype(np.float64)
    if metric not in (*ANGULAR, "haversine"):
        return rows
    rows = rows.astype(np.float64, copy=False)
    if metric == "haversine":
        return _to_unit_sphere(rows)
    if metric == "correlation":
        rows = rows - rows[:, :1]  # so that a constant row centres to exactly 0
        rows -= rows.mean(axis=1, keepdims=True)
    return _sparse_unit_vectors(rows) if is_sparse(rows) else _unit_vectors(rows)


def from_embedded(distances: Any, metric: Metric) -> Any:
    """The metric's distance, from the distance between embedded points."""
    if metric == "haversine":
        return 2 * np.arcsin(np.minimum(distances / 2, 1))
    if metric in (*ANGULAR, "sqeuclidean"):
        return from_reduced(distances * distances, metric)
    return distances


def to_embedded(distance: float, metric: Metric) -> float:
    """The distance between embedded points, from the metric's distance."""
    if metric == "haversine":
        return float(2 * np.sin(distance / 2)) if distance < np.pi else distance
    if metric in (*ANGULAR, "sqeuclidean"):
        return math.sqrt(to_reduced(distance, metric))
    return distance


def from_reduced(reduced: Any, metric: Metric) -> Any:
    """The metric's distance, from the reduced one."""
    if metric in ("euclidean", "haversine"):
        return from_embedded(np.sqrt(reduced), metric)
    return reduced / 2 if metric in ANGULAR else reduced


def to_reduced(distances: Any, metric: Metric) -> Any:
    """The inverse of `from_reduced`, up to rounding."""
    if metric == "haversine":
        return (2 * np.sin(np.minimum(distances, np.pi) / 2)) ** 2
    if metric == "euclidean":
        return distances * distances
    return 2 * distances if metric in ANGULAR else distances


def reduced_radius(radius: float, metric: Metric) -> float:
    """The greatest reduced distance that lies within `radius`, the boundary included."""
    if metric not in (*ANGULAR, "haversine", "euclidean"):
        return radius
    radius = min(radius, _BEYOND_ANY_DISTANCE)
    reduced = float(to_reduced(radius, metric))
    if metric != "euclidean":
        # Each coordinate on the unit sphere was rounded, which moves a chord by this much.
        return (math.sqrt(reduced) + 2.0**-50) ** 2
    while math.sqrt(following := math.nextafter(reduced, math.inf)) <= radius:
        reduced = following
    return reduced


def _name(metric: Metric) -> str | None:
    """None for a caller's own function."""
    name = metric.function if isinstance(metric, ExternalMetric) else metric
    return name if isinstance(name, str) else None


def _unit_vectors(rows: Floats) -> Floats:
    # A row of zeros has no direction. An extra column for such rows puts them 1 from all others.
    largest = np.abs(rows).max(axis=1, keepdims=True)
    points = np.hstack([rows / np.where(largest > 0, largest, 1), largest == 0])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _sparse_unit_vectors(rows: Sparse) -> Sparse:
    from scipy import sparse

    largest = abs(rows).max(axis=1).toarray().ravel()
    is_zero = largest == 0
    points = sparse.hstack([rows, sparse.csr_array(is_zero[:, None] * 1.0)], format="csr")
    counts = np.diff(points.indptr)
    points.data /= np.where(is_zero, 1, largest).repeat(counts)
    points.data /= np.sqrt(np.add.reduceat(points.data**2, points.indptr[:-1])).repeat(counts)
    return points


def _to_unit_sphere(rows: Floats) -> Floats:
    if rows.shape[1] != 2:
        raise CoveyError(f"haversine takes 2 columns, latitude and longitude, not {rows.shape[1]}.")
    latitude, longitude = rows.T
    for name, angles, limit in (("latitude", latitude, 0.5), ("longitude", longitude, 2)):
        if abs(worst := angles[np.abs(angles).argmax()]) > limit * np.pi * (1 + 1e-6):
            raise CoveyError(
                f"haversine takes radians, but a {name} of {worst:g} can only be degrees. "
                "Pass np.radians(X), latitude first."
            )
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
