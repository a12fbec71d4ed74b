"""Each chart of a Result. A chart that does not apply to it is None."""

from covey.analysis.registry import METHODS
from covey.analysis.result import Result
from covey.report import curves
from covey.report.dendrogram import dendrogram
from covey.report.scatter import memberships, scatter
from covey.report.silhouette import silhouette
from covey.report.style import Key, Spec, palette_for
from covey.report.table import heat_map


def key_of(result: Result) -> Key:
    return Key(result.level.names, palette_for(result.scatter), "segment", result.data.row_noun)


def scatter_chart(result: Result, key: Key, ring_inner: bool = False) -> Spec:
    return scatter(result.scatter, key, ring_inner, result.inner_factor)


def memberships_chart(result: Result, key: Key) -> Spec | None:
    return None if result.scatter.memberships is None else memberships(result.scatter, key)


def profiles_chart(result: Result, key: Key) -> Spec | None:
    return heat_map(result.table, key) if result.profiles and result.table.lines else None


def curve_charts(result: Result, key: Key) -> list[Spec]:
    return [curves.cluster_curves(result.table, curve, key) for curve in result.table.curves]


def silhouette_chart(result: Result, key: Key) -> Spec | None:
    if (scores := result.scores.silhouette) is None:
        return None
    fit = result.clustering
    covered = 1 - fit.noise / result.data.rows_used
    return silhouette(result.silhouette_bands, scores.score, scores.error, key, fit.k, covered)


def elbow_charts(result: Result, key: Key) -> tuple[Spec, ...]:
    choice = result.k_choice
    return () if choice is None else curves.elbows(choice, result.clustering.k, key)


def k_distance_chart(result: Result, key: Key) -> Spec | None:
    distances, parameters = result.clustering.k_distances, result.clustering.parameters
    if distances is None:
        return None
    unit = "km" if result.data.geo else ""
    return curves.k_distance(distances, parameters["min_samples"], parameters["eps"], key, unit)


def dendrogram_chart(result: Result, key: Key) -> Spec | None:
    if (tree := result.clustering.dendrogram) is None:
        return None
    labels, names = result.clustering.labels, result.leaf_names
    return dendrogram(tree.merges, labels, tree.height, names.__getitem__, key)


def method_charts(result: Result, key: Key) -> list[Spec]:
    """Those that the method's registry entry names, but for the elbows, which come as a pair."""
    draw = {
        "memberships": memberships_chart,
        "dendrogram": dendrogram_chart,
        "k_distance": k_distance_chart,
    }
    named = METHODS[result.clustering.method].charts
    return [spec for name in named if name in draw and (spec := draw[name](result, key))]
