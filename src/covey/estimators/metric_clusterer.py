"""What the estimators that take a `metric` share: their tags, and labelling by the nearest row."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from covey.core.arrays import Floats, Ints
from covey.core.checks import as_table, check_any_rows, is_sparse
from covey.engines.choose import choose_engine
from covey.engines.rows import Part
from covey.estimators.base import check_new_rows, open_new_rows
from covey.geometry.metrics import Metric, check_rows_for
from covey.geometry.neighbours import label_by_nearest
from covey.geometry.precomputed import check_distances, check_graph, check_values


class MetricClusterer(ClusterMixin, BaseEstimator):
    metric: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def _label_new_rows(
        self, X: Any, rule: Callable[[Any], Ints], check: Callable[[Any], Any] = check_any_rows
    ) -> Any:
        """Apply `rule` to the checked rows; for a Dask collection, lazily on the workers."""
        if self.metric == "precomputed":
            check = _check_new_distances
        if choose_engine(X, None) == "dask":
            return open_new_rows(self, X).per_row(_label_part, rule, check, dtype=np.int64)
        return rule(check_new_rows(self, X, check))


class FittedRows(NamedTuple):
    """The rows that give new rows their labels. It pickles, to go to Dask's workers."""

    rows: Any  # of precomputed distances, only their number matters
    positions: Ints  # of `rows` in the fitted table
    labels: Ints
    reach: Floats | float | None
    metric: Metric

    def label(self, queries: Any) -> Ints:
        if self.metric == "precomputed" and len(self.positions) < queries.shape[1]:
            columns = self.positions
            queries = queries[:, columns] if is_sparse(queries) else queries.take(columns, axis=1)
        return label_by_nearest(queries, self.rows, self.labels, self.reach, self.metric)


def check_density_input(X: Any, metric: Metric) -> tuple[Any, Metric]:
    """The rows, distances or neighbour graph to fit, and the metric as fitted to them."""
    if metric != "precomputed":
        return check_rows_for(X, metric)
    return check_graph(X) if is_sparse(X) else check_distances(X, allow_inf=True), metric


def _check_new_distances(X: Any) -> Any:
    return check_values(as_table(X), allow_inf=True)


def _label_part(part: Part, rule: Callable[[Floats], Ints], check: Callable[[Any], Any]) -> Ints:
    return rule(check(part.values))
