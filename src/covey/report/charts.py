"""Each chart of an analysis, from its findings. A chart that does not apply to them is None."""

import numpy as np

from covey.analysis.result import Result
from covey.core.arrays import Ints
from covey.core.forks import fork_safe
from covey.report import curves
from covey.report.cloud import MOST_AXES, Axis, Cloud, project, sample_rows
from covey.report.dendrogram import dendrogram
from covey.report.heatmap import heatmap, telling_columns
from covey.report.scatter import memberships, scatter
from covey.report.silhouette import silhouette
from covey.report.style import Spec

# Other methods find clusters of any shape, and the centre of a ring is nowhere near its rows.
_CENTRED_METHODS = ("kmeans", "fuzzy", "mixture", "hierarchical")


def scatter_chart(findings: Result, ring_inner: bool = False) -> Spec:
    return scatter(_cloud(findings)[0], ring_inner)


def memberships_chart(findings: Result) -> Spec | None:
    if findings.clustering.memberships is None:
        return None
    cloud, shown = _cloud(findings)
    return memberships(cloud, findings.clustering.memberships[shown])


def profiles_chart(findings: Result) -> Spec | None:
    if not findings.profiles or not findings.profiles[0].centre:
        return None
    return heatmap(findings.profiles)


def silhouette_chart(findings: Result) -> Spec | None:
    if (fit := findings.scores.silhouette) is None:
        return None
    names = [profile.name for profile in findings.profiles]
    return silhouette(fit.values, findings.clustering.labels, fit.score, fit.error, names)


def elbow_charts(findings: Result) -> tuple[Spec, ...]:
    choice = findings.k_choice
    return () if choice is None else curves.elbows(choice, findings.clustering.k)


def k_distance_chart(findings: Result) -> Spec | None:
    distances, parameters = findings.clustering.k_distances, findings.clustering.parameters
    if distances is None:
        return None
    unit = "km" if findings.geo else ""
    return curves.k_distance(distances, parameters["min_samples"], parameters["eps"], unit)


def dendrogram_chart(findings: Result) -> Spec | None:
    if (tree := findings.clustering.dendrogram) is None:
        return None
    kept = np.flatnonzero(findings.prepared.kept)
    return dendrogram(
        tree.merges,
        findings.clustering.labels,
        tree.height,
        lambda leaf: row_names(findings, kept[[leaf]])[0],
    )


def row_names(findings: Result, positions: Ints) -> list[str]:
    """What to call these rows of the table. A row with no name has its number, from 1."""
    column, frame = findings.prepared.label_column, findings.prepared.table.frame
    names = frame[column].gather(positions) if column else [None] * len(positions)
    return [
        f"Row {position + 1}" if name is None else f"#{name}" if str(name).isdigit() else str(name)
        for position, name in zip(findings.in_source(positions).tolist(), names, strict=True)
    ]


@fork_safe
def _cloud(findings: Result) -> tuple[Cloud, Ints]:
    """The rows to draw, and their positions among those clustered."""
    prepared, labels, profiles = findings.prepared, findings.clustering.labels, findings.profiles
    preparation, kept = prepared.preparation, np.flatnonzero(prepared.kept)
    shown = sample_rows(labels, findings.scores.outlier)
    rows = prepared.originals[shown]
    typical = prepared.originals[kept.searchsorted([each.typical_rows[0] for each in profiles])]
    centred = findings.clustering.method in _CENTRED_METHODS

    def axis(name: str, place: int) -> Axis:
        centres = [each.centre[name] for each in profiles] if centred else typical[:, place]
        return Axis(name, rows[:, place].cast(float).to_numpy(), np.array(centres, float))

    axes = [axis(*column) for column in _axis_columns(findings)]
    blends = []
    # Encoded text and dates have no axis of their own, so even a few need a projection.
    if len(preparation.features) > min(2, len(axes)):
        centres = findings.scores.centres if centred else preparation.transform(typical)
        blends = project(preparation.transform(rows), centres, preparation.feature_names)
    cloud = Cloud(
        labels[shown],
        row_names(findings, kept[shown]),
        findings.rows_used,
        axes,
        blends,
        [profile.name for profile in profiles],
        geo=findings.geo,
        centre_word="centre" if centred else "most typical row",
        inner=findings.scores.inner[shown],
        outlier=findings.scores.outlier[shown],
    )
    return cloud, shown


def _axis_columns(findings: Result) -> list[tuple[str, int]]:
    """The most telling columns of numbers, each with its place among the features."""
    features = findings.prepared.preparation.features
    places = {feature.column: place for place, feature in enumerate(features) if feature.is_number}
    ranked = telling_columns(findings.profiles) if findings.profiles else list(places)
    return [(name, place) for name, place in places.items() if name in ranked[:MOST_AXES]]
