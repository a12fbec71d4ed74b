"""Each chart of an analysis, from its findings. A chart that does not apply to them is None."""

import numpy as np

from covey.analysis.findings import Findings
from covey.analysis.rules import NearestCentre
from covey.arrays import Floats, Ints
from covey.report import curves
from covey.report.cloud import MOST_AXES, Axis, Cloud, cluster_means, project, sample_rows
from covey.report.dendrogram import dendrogram
from covey.report.heatmap import heatmap, telling_columns
from covey.report.scatter import memberships, scatter
from covey.report.silhouette import silhouette
from covey.report.style import Spec

# Other methods find clusters of any shape, and the centre of a ring is nowhere near its rows.
_CENTRED_METHODS = ("kmeans", "fuzzy", "mixture", "hierarchical")


def scatter_chart(findings: Findings, ring_inner: bool = False) -> Spec:
    return scatter(_cloud(findings)[0], ring_inner)


def memberships_chart(findings: Findings) -> Spec | None:
    if findings.clustering.memberships is None:
        return None
    cloud, shown = _cloud(findings)
    return memberships(cloud, findings.clustering.memberships[shown])


def profiles_chart(findings: Findings) -> Spec | None:
    if not findings.profiles or not findings.profiles[0].centre:
        return None
    return heatmap(findings.profiles)


def silhouette_chart(findings: Findings) -> Spec | None:
    if (fit := findings.scores.silhouette) is None:
        return None
    names = [profile.name for profile in findings.profiles]
    return silhouette(fit.values, findings.clustering.labels, fit.score, fit.error, names)


def elbow_charts(findings: Findings) -> tuple[Spec, ...]:
    choice = findings.clustering.k_choice
    return () if choice is None else curves.elbows(choice, findings.clustering.k)


def k_distance_chart(findings: Findings) -> Spec | None:
    distances, parameters = findings.clustering.k_distances, findings.clustering.parameters
    if distances is None:
        return None
    unit = "km" if findings.geo else ""
    return curves.k_distance(distances, parameters["min_samples"], parameters["eps"], unit)


def dendrogram_chart(findings: Findings) -> Spec | None:
    if (tree := findings.clustering.dendrogram) is None:
        return None
    return dendrogram(
        tree.merges,
        findings.clustering.labels[tree.leaves],
        tree.height,
        lambda leaf: row_names(findings, findings.kept[tree.leaves[[leaf]]])[0],
    )


def row_names(findings: Findings, positions: Ints) -> list[str]:
    """What to call these rows of the table. A row with no name has its number, from 1."""
    column = findings.name_column
    names = findings.table[column].gather(positions) if column else [None] * len(positions)
    return [
        f"Row {position + 1}" if name is None else f"#{name}" if str(name).isdigit() else str(name)
        for position, name in zip(findings.in_source(positions).tolist(), names, strict=True)
    ]


def _cloud(findings: Findings) -> tuple[Cloud, Ints]:
    """The rows to draw, and their positions among those clustered."""
    labels, profiles = findings.clustering.labels, findings.profiles
    shown = sample_rows(labels, findings.scores.outlier)
    positions = findings.kept[shown]
    centred = findings.clustering.method in _CENTRED_METHODS
    typical = np.array([profile.typical_rows[0] for profile in profiles], dtype=int)

    def axis(name: str) -> Axis:
        column = findings.table[name]
        centres = (
            [profile.centre[name] for profile in profiles] if centred else column.gather(typical)
        )
        return Axis(name, column.gather(positions).cast(float).to_numpy(), np.array(centres, float))

    names = _numeric_columns(findings)
    blends = []
    # Encoded text and dates have no axis of their own, so even a few need a projection.
    if not findings.geo and len(findings.point_columns) > min(2, len(names)):
        points = findings.points
        centres = _centres(findings) if centred else points[np.searchsorted(findings.kept, typical)]
        blends = project(points[shown], centres, findings.point_columns)
    cloud = Cloud(
        labels[shown],
        row_names(findings, positions),
        findings.rows_used,
        [axis(name) for name in names],
        blends,
        [profile.name for profile in profiles],
        geo=findings.geo is not None,
        centre_word="centre" if centred else "most typical row",
        inner=findings.scores.inner[shown],
        outlier=findings.scores.outlier[shown],
    )
    return cloud, shown


def _numeric_columns(findings: Findings) -> list[str]:
    if findings.geo:
        return list(findings.geo)
    names = [name for name in findings.columns_used if findings.table[name].dtype.is_numeric()]
    if findings.profiles:
        telling = telling_columns(findings.profiles)[:MOST_AXES]
        return [name for name in names if name in telling]
    return names[:MOST_AXES]


def _centres(findings: Findings) -> Floats:
    """The centres among the prepared points: the method's own, since they may be medians."""
    rule, k = findings.clustering.rule, findings.clustering.k
    if isinstance(rule, NearestCentre) and len(rule.labels) == k:
        return rule.centres[np.argsort(rule.labels)]
    return cluster_means(findings.points, findings.clustering.labels)
