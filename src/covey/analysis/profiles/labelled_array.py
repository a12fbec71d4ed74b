"""Arrays and frames that a user gives to `covey.plot`, checked and described."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from covey.analysis.profiles.columns import Groups, as_column
from covey.analysis.profiles.scatter import (
    MOST_AXES,
    MOST_TOOLTIP_AXES,
    cluster_axis,
    principal_components,
    sample_rows,
)
from covey.analysis.profiles.table import profile_table
from covey.analysis.result import MOST_BANDS, Axis, ProfileTable, Scatter
from covey.core.arrays import NOISE, SET_ASIDE, Floats, Ints, Mask
from covey.core.checks import check_labels, check_rows
from covey.core.errors import CoveyError
from covey.files.table import unique_names
from covey.geometry.metrics import embed
from covey.geometry.moments import cluster_moments


@dataclass(frozen=True, eq=False)
class LabelledArray:
    rows: Floats
    labels: Ints
    columns: list[str]
    clusters: list[str]  # each cluster's label as given; empty where its number is that label
    name_of: Callable[[int], str]

    @property
    def groups(self) -> Groups:
        return Groups(self.labels, int(self.labels.max()) + 1)

    def scatter(
        self,
        geo: bool = False,
        inner: Mask | None = None,
        outlier: Mask | None = None,
        memberships: Floats | None = None,
    ) -> Scatter:
        shown = sample_rows(self.labels, outlier)
        rows, labels, first = self.rows[shown], self.labels[shown], []
        if geo:
            x, y, z = self._means(on_globe(self.rows)).T
            axes = [
                Axis("Longitude", rows[:, 1], np.degrees(np.arctan2(y, x))),
                Axis("Latitude", rows[:, 0], np.degrees(np.arctan2(z, np.hypot(x, y)))),
            ]
        else:
            centres = self._means(self.rows)
            axes = [
                Axis(name, values, means, as_column(pl.Series(values), "used").kind)
                for name, values, means in zip(
                    self.columns[:MOST_AXES], rows.T, centres.T, strict=False
                )
            ]
            if rows.shape[1] > 2:
                first = principal_components(self.rows, shown, centres, self.columns)
        columns = range(len(first), len(first) + min(len(axes), MOST_TOOLTIP_AXES))
        axes = [*first, *axes]
        return Scatter(
            labels,
            [self.name_of(position) for position in shown.tolist()],
            len(self.rows),
            axes if len(axes) > 1 else [*axes, cluster_axis(labels, self.groups.k)],
            view="map" if geo else "components" if first else "columns",
            tooltip_axes=tuple(columns),
            is_jittered=len(axes) == 1,
            inner=None if inner is None else inner[shown],
            outlier=None if outlier is None else outlier[shown],
            memberships=None if memberships is None else memberships[shown],
        )

    def profile_table(self) -> ProfileTable:
        if self.labels.max() == NOISE:
            raise CoveyError("Every label is -1, for noise, so there is no cluster to describe.")
        names = unique_names(self.columns)
        series = [pl.Series(*pair) for pair in zip(names, self.rows.T, strict=True)]
        return profile_table([as_column(values, "used") for values in series], self.groups)

    def _means(self, rows: Floats) -> Floats:
        """NaN for a number that no row has."""
        moments = cluster_moments(rows, self.labels, self.groups.k)
        return np.where(moments.sizes > 0, moments.means, np.nan)


def check_labelled(X: Any, labels: Any, names: Sequence[str] | None = None) -> LabelledArray:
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
        np.array_equal(codes, labels) or NOISE <= labels.min() <= labels.max() < MOST_BANDS
    ):
        codes, clusters = labels.astype(np.int64), []
    return LabelledArray(
        rows, codes, [str(c) for c in columns], clusters, check_names(names, len(rows))
    )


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
