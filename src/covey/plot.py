"""Charts of arrays or of an Analysis.

Each function returns an Altair chart. It shows itself in a notebook, and `.save(path)` writes
HTML, PNG, SVG or PDF, all with no network.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from covey.analysis.fitters.hierarchical import height_for
from covey.analysis.profiles.labelled_array import check_labelled, check_names, on_globe
from covey.analysis.profiles.scatter import silhouette_bands
from covey.analysis.result import Result
from covey.core.arrays import NOISE
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.core.parameters import check_count, check_number
from covey.geometry.metrics import check_metric
from covey.measures.choose_k import KChoice
from covey.measures.inner import inner_points
from covey.measures.outliers import outliers
from covey.measures.silhouette import measure_silhouette
from covey.methods.dbscan import choose_eps
from covey.methods.hierarchy import cut
from covey.report import charts, curves
from covey.report.dendrogram import dendrogram as dendrogram_spec
from covey.report.export import Chart, ChartRow, as_chart, as_row
from covey.report.scatter import memberships as memberships_spec
from covey.report.scatter import scatter as scatter_spec
from covey.report.silhouette import silhouette as silhouette_spec
from covey.report.style import Key, palette_for
from covey.report.table import heat_map

__all__ = ["dendrogram", "elbow", "k_distance", "memberships", "profiles", "scatter", "silhouette"]

_SILHOUETTE_ROWS = 20_000
_Part = TypeVar("_Part")


def scatter(
    X: Any,
    labels: Any = None,
    *,
    inner: bool = False,
    geo: bool = False,
    names: Sequence[str] | None = None,
) -> Chart:
    """Rows coloured by cluster, with the centres marked and noise in grey.

    More than two columns are projected. `inner` rings the inner points and marks the outliers,
    `geo` draws latitude and longitude (in degrees) as a map, and `names` label the rows.
    """
    if findings := _result_of(X, labels=labels, geo=geo or None, names=names):
        return as_chart(charts.scatter_chart(findings, charts.key_of(findings), inner))
    given = check_labelled(X, labels, names)
    points = on_globe(given.rows) if geo else given.rows
    if inner:
        rows = given.scatter(
            geo, inner_points(points, given.labels), outliers(points, given.labels)
        )
    else:
        rows = given.scatter(geo)
    return as_chart(scatter_spec(rows, Key(given.clusters, palette_for(rows)), inner))


def silhouette(X: Any, labels: Any = None, *, metric: str | None = None) -> Chart:
    """Each cluster's rows in descending order of silhouette, with the mean.

    The metric is Euclidean unless named. A large table gets an estimate, and the chart says so.
    """
    if findings := _result_of(X, labels=labels, metric=metric):
        return as_chart(_draw(charts.silhouette_chart, findings, "two clusters or more"))
    given = check_labelled(X, labels)
    fit = measure_silhouette(
        given.rows,
        given.labels,
        metric or "euclidean",
        sample_size=_SILHOUETTE_ROWS,
        random_state=0,
    )
    values = np.where(given.labels == NOISE, 0.0, np.nan)
    values[fit.rows] = fit.values
    groups, covered = given.groups, float(np.mean(given.labels != NOISE))
    bands, key = silhouette_bands(values, groups), Key(given.clusters)
    return as_chart(silhouette_spec(bands, fit.score, fit.error, key, groups.k, covered))


def elbow(choice: Any) -> ChartRow:
    """The sum of squares and the share explained for each k, from `covey.choose_k`'s result."""
    if findings := _result_of(choice):
        specs = _draw(charts.elbow_charts, findings, "k-means or fuzzy c-means, and k up to 60")
    elif isinstance(choice, KChoice):
        specs = curves.elbows(choice, choice.k, Key())
    else:
        raise CoveyError(
            f"elbow takes an Analysis or covey.choose_k(X), not {type(choice).__name__}."
        )
    return as_row(specs, width=340)


def dendrogram(
    Z: Any,
    *,
    k: int | None = None,
    height: float | None = None,
    names: Sequence[str] | None = None,
) -> Chart:
    """The tree of a linkage matrix, cut into `k` clusters or at `height`.

    With neither, the cut is at 70% of the tree's height, as in SciPy. `names` label the rows.
    """
    if findings := _result_of(Z, k=k, height=height, names=names):
        return as_chart(_draw(charts.dendrogram_chart, findings, 'method="hierarchical"'))
    merges = check_rows(Z, "Z")
    if k is None and height is None:
        height = 0.7 * float(merges[:, 2:3].max(initial=0))
    labels = cut(merges, k=k, height=height)
    if height is None:
        height = height_for(merges, int(labels.max()) + 1)
    name_of = check_names(names, len(labels))
    return as_chart(dendrogram_spec(merges, labels, float(height), name_of, Key()))


def k_distance(
    X: Any, min_samples: int | None = None, *, eps: float | None = None, metric: str | None = None
) -> Chart:
    """Each row's distance to its `min_samples`-th nearest (5 by default), for choosing eps.

    The line is at `eps`, or else at the value that Covey would choose.
    """
    if findings := _result_of(X, min_samples=min_samples, eps=eps, metric=metric):
        return as_chart(_draw(charts.k_distance_chart, findings, 'method="dbscan"'))
    neighbours = check_count(5 if min_samples is None else min_samples, "min_samples")
    choice = choose_eps(check_rows(X), neighbours, check_metric(metric or "euclidean"))
    line = choice.eps if eps is None else check_number(eps, "eps", strict=True)
    return as_chart(curves.k_distance(choice.curve, choice.min_samples, line, Key()))


def memberships(X: Any, memberships: Any = None, *, names: Sequence[str] | None = None) -> Chart:
    """Rows in the colour of their strongest fuzzy cluster, paler where they are shared."""
    if findings := _result_of(X, memberships=memberships, names=names):
        return as_chart(_draw(charts.memberships_chart, findings, 'method="fuzzy"'))
    if memberships is None:
        raise CoveyError("Give the memberships too: a row for each row of X.")
    shares = check_rows(memberships, "memberships")
    if shares.min() < 0 or shares.max() > 1:
        wrong = shares.min() if shares.min() < 0 else shares.max()
        raise CoveyError(f"memberships must lie between 0 and 1, but one is {wrong:g}.")
    if len(shares) != len(X):
        raise CoveyError(f"memberships has {len(shares)} rows, but X has {len(X)}.")
    given = check_labelled(X, shares.argmax(axis=1), names)
    rows = given.scatter(memberships=shares)
    return as_chart(memberships_spec(rows, Key(given.clusters, palette_for(rows))))


def profiles(result: Any, labels: Any = None) -> Chart:
    """A heat map of each cluster's average in each column: of an Analysis, or of X and labels."""
    if findings := _result_of(result, labels=labels):
        return as_chart(
            _draw(charts.profiles_chart, findings, "a cluster and a column to describe it by")
        )
    given = check_labelled(result, labels)
    return as_chart(heat_map(given.profile_table(), Key(given.clusters)))


def _result_of(source: Any, **for_arrays: Any) -> Result | None:
    """The findings if `source` is an Analysis, which leaves no use for the other arguments."""
    findings = getattr(source, "findings", None)
    if not isinstance(findings, Result):
        return None
    for name, value in for_arrays.items():
        if value is not None:
            raise CoveyError(f"An Analysis has its own {name}. Leave {name} out, or pass arrays.")
    return findings


def _draw(draw: Callable[[Result, Key], _Part | None], findings: Result, what: str) -> _Part:
    if not (chart := draw(findings, charts.key_of(findings))):
        raise CoveyError(f"This analysis has no such chart, which needs {what}.")
    return chart
