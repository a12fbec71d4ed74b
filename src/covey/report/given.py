"""Arrays and frames that a user gives to `covey.plot`, checked and made ready to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.analysis.result import Profile
from covey.core.arrays import NOISE, SET_ASIDE, Floats, Ints, Mask
from covey.core.checks import check_labels, check_rows
from covey.core.errors import CoveyError
from covey.geometry.metrics import embed
from covey.model.space import cluster_means
from covey.report.cloud import MOST_AXES, Axis, Cloud, project, sample_rows
from covey.report.style import MOST_CLUSTERS


@dataclass(frozen=True, eq=False)
class Given:
    rows: Floats
    labels: Ints
    columns: list[str]
    clusters: list[str]  # each cluster's label as given; empty where its number is that label
    name_of: Callable[[int], str]


def given_rows(X: Any, labels: Any, names: Sequence[str] | None = None) -> Given:
    if labels is None:
        raise CoveyError("Give the labels too, one for each row of X, or pass an Analysis.")
    rows = check_rows(X)
    columns = getattr(X, "columns", None)
    if columns is None:
        columns = [f"x{column + 1}" for column in range(rows.shape[1])]
    labels = np.asarray(labels)
    if labels.dtype.kind == "i":
        labels = np.where(labels == SET_ASIDE, NOISE, labels)
    codes, _ = check_labels(labels, len(rows))
    originals = np.unique(labels[codes != NOISE])
    clusters = [str(label) for label in originals]
    # Small numbers stay as they are, so that a chart of R's labels shows cluster 1 as 1.
    if labels.dtype.kind in "iu" and (
        np.array_equal(codes, labels) or NOISE <= labels.min() <= labels.max() < MOST_CLUSTERS
    ):
        codes, clusters = labels.astype(np.int64), []
    return Given(rows, codes, [str(c) for c in columns], clusters, check_names(names, len(rows)))


def check_names(names: Sequence[str] | None, n_rows: int) -> Callable[[int], str]:
    """What to call each row. Without names, a row has its position."""
    if names is None:
        return lambda position: f"Row {position}"
    listed = list(names)
    if len(listed) != n_rows:
        raise CoveyError(f"There are {len(listed)} names for {n_rows} rows.")
    return lambda position: str(listed[position])


def on_globe(degrees: Floats) -> Floats:
    """Latitudes and longitudes as unit vectors."""
    if degrees.shape[1] != 2:
        raise CoveyError(f"A map takes latitude and longitude, not {degrees.shape[1]} columns.")
    for column, name, limit in zip(degrees.T, ("Latitude", "Longitude"), (90, 360), strict=True):
        if abs(farthest := column[np.abs(column).argmax()]) > limit:
            raise CoveyError(f"{name} {farthest:g} is past {limit}. Latitude comes first.")
    return embed(np.radians(degrees), "haversine")


def given_cloud(given: Given, geo: bool = False, outlier: Mask | None = None) -> tuple[Cloud, Ints]:
    """The rows to draw, and their positions."""
    shown = sample_rows(given.labels, outlier)
    rows = given.rows[shown]
    columns = ["Latitude", "Longitude"] if geo else given.columns[:MOST_AXES]
    if geo:
        x, y, z = cluster_means(on_globe(given.rows), given.labels).T
        centres = np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    else:
        centres = cluster_means(given.rows, given.labels)
    cloud = Cloud(
        given.labels[shown],
        [given.name_of(position) for position in shown.tolist()],
        len(given.rows),
        [Axis(name, rows[:, i], centres[:, i]) for i, name in enumerate(columns)],
        project(rows, centres, given.columns) if rows.shape[1] > 2 else [],
        given.clusters,
        geo,
        outlier=None if outlier is None else outlier[shown],
    )
    return cloud, shown


def given_profiles(given: Given) -> list[Profile]:
    """As much of each cluster's profile as the heat map shows."""
    if given.labels.max() == NOISE:
        raise CoveyError("Every label is -1, for noise, so there is no cluster to describe.")
    rows = given.rows.astype(np.float64, copy=False)
    middle = rows.mean(axis=0)
    unit = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0, ddof=len(rows) > 1), np.inf)
    profiles = []
    for cluster in np.unique(given.labels[given.labels != NOISE]).tolist():
        own = rows[given.labels == cluster]
        mean = own.mean(axis=0)
        centre, spread, contrast = (
            dict(zip(given.columns, values.tolist(), strict=True))
            for values in (mean, own.std(axis=0, ddof=len(own) > 1), (mean - middle) / unit)
        )
        name = given.clusters[cluster] if given.clusters else ""
        size, share = len(own), len(own) / len(rows)
        profiles.append(
            Profile(cluster, name, size, share, centre, spread, contrast, (), None, (), None, None)
        )
    return profiles
