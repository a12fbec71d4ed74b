"""The AutoClustering estimator."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from covey.analysis.auto import choose
from covey.analysis.auto.vectors import choose_for_vectors
from covey.analysis.fit import Fit, Verdict
from covey.analysis.verdict import judge
from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import check_rows
from covey.core.parameters import check_choice, check_cluster_count, check_seed
from covey.core.threads import limit_threads
from covey.estimators.base import check_new_rows, record_columns
from covey.prepare.vectors import are_embeddings, unit_rows

_METRICS = ("auto", "euclidean", "cosine", "correlation")
_LENGTH_TOLERANCE = 0.01  # vectors that were stored as float16 are not quite of length 1


class Level(NamedTuple):
    k: int
    labels: Ints
    verdict: Verdict


class AutoClustering(ClusterMixin, BaseEstimator):
    """Picks the method and the number of clusters, as `covey.analyze` does.

    The columns are not scaled, so put a scaler before it if they have different units.

    Parameters:
        n_clusters: the number of clusters. By default it is chosen from the data.
        metric: "euclidean", "cosine" or "correlation". "auto" is "cosine" for embedding vectors,
            and "euclidean" for anything else.
        random_state: a seed. With the default, the same rows always give the same clusters.
        n_jobs: how many threads Covey's kernels use. By default, every core.

    Attributes:
        labels_: each row's cluster, numbered from the largest. Noise, if the method has any, is -1.
        levels_: up to three answers from coarse to fine, each with `k`, `labels` and `verdict`.
        verdict_: its `kind` is "distinct", "overlapping" or "none", and it has an `explanation`.
        doubtful_: for vectors, the rows that are almost as near to another cluster. Else None.
        n_clusters_, method_, metric_: what was chosen.
        reasons_: sentences on how it was chosen. For vectors, they state the graph's recall.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        metric: str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        metric = check_choice(self.metric, "metric", _METRICS)
        seed = int(check_seed(self.random_state).integers(2**31))
        with limit_threads(self.n_jobs):
            rows = check_rows(X, min_rows=2)
            ks = (
                [] if self.n_clusters is None else [check_cluster_count(self.n_clusters, len(rows))]
            )
            if metric == "auto":
                metric = "cosine" if are_embeddings(rows) else "euclidean"
            points = _to_points(rows, metric)
            if metric != "euclidean" and are_embeddings(points):
                fit = choose_for_vectors(points, ks, seed)
            else:
                fit = choose(points.astype(np.float64, copy=False), ks=ks, seed=seed)
            levels = [_level(level, points, seed) for level in fit.levels]
        record_columns(self, X, rows.shape[1])
        self._rule, self._numbers = fit.rule, _by_size(fit)
        self.levels_ = levels
        self.n_clusters_, self.labels_, self.verdict_ = levels[fit.levels.index(fit)]
        self.method_, self.metric_, self.reasons_ = fit.method, metric, fit.reasons
        self.doubtful_ = fit.row_values.get("doubtful")
        return self

    def predict(self, X: Any) -> Ints:
        """The cluster of each row, at the level of `labels_`."""
        with limit_threads(self.n_jobs):
            points = _to_points(check_new_rows(self, X), self.metric_)
            return self._numbers[self._rule.assign(points)]


def _to_points(rows: Floats, metric: str) -> Floats:
    """Rows whose Euclidean distances follow the metric. Unit vectors are not copied."""
    if metric == "euclidean":
        return rows
    if metric == "correlation":
        rows = rows - rows.mean(axis=1, keepdims=True)
    is_unit = np.abs(np.sqrt(np.einsum("rc,rc->r", rows, rows)) - 1) < _LENGTH_TOLERANCE
    if is_unit.all():
        return rows
    points = rows.copy()
    unit_rows(points)
    np.copyto(points, rows, where=is_unit[:, None])  # a row's point must not depend on the others
    return points


def _by_size(fit: Fit) -> Ints:
    """Each cluster's number when the largest comes first. The last entry keeps noise as noise."""
    sizes = np.bincount(fit.labels[fit.labels != NOISE], minlength=fit.k)
    return np.append(np.argsort(-sizes, kind="stable").argsort(), NOISE)


def _level(fit: Fit, points: Floats, seed: int) -> Level:
    return Level(fit.k, _by_size(fit)[fit.labels], fit.verdict or judge(points, fit.labels, seed))
