"""What the charts show of the rows: a fair sample, the axes to see it along, and silhouettes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.analysis.profiles.columns import Column, DescribedRows, Groups
from covey.analysis.profiles.description import Description
from covey.analysis.result import MOST_BANDS, Axis, ProfileTable, Scatter, SilhouetteBand
from covey.core.arrays import Floats, Ints, Mask
from covey.core.words import percent, short
from covey.geometry.layout import layout
from covey.geometry.principal_axes import PrincipalAxes, principal_axes

MOST_POINTS = 5000
MOST_AXES = 20
_MOST_CATEGORY_AXES, MOST_TOOLTIP_AXES = 4, 6
_FEWEST_PER_GROUP = 50
_BAND_STEPS = 260
_JITTER = 0.025  # of an axis's range


def sample_rows(labels: Ints, outlier: Mask | None = None) -> Ints:
    """About MOST_POINTS positions, in drawing order: noise, then clusters from large to small.

    Each cluster, the noise and the outliers keep enough rows to be seen, however rare they are.
    """
    sizes = np.bincount(labels + 1)
    if len(labels) <= MOST_POINTS:
        shown = np.arange(len(labels))
    else:
        groups = np.add(labels, 1, dtype=np.int32)
        if outlier is not None:
            groups[outlier] = len(sizes)
        counts = np.bincount(groups)
        fewest = min(_FEWEST_PER_GROUP, MOST_POINTS / 2 / len(counts))
        spare = MOST_POINTS - np.minimum(counts, fewest).sum()
        chances = fewest / np.maximum(counts, 1) + spare / len(labels)
        draws = np.random.default_rng(0).random(len(labels), np.float32)
        shown = np.flatnonzero(draws < chances.astype(np.float32)[groups])
    sizes[0] = len(labels)
    return shown[np.argsort(-sizes[labels[shown] + 1], kind="stable")]


def scatter_of(
    description: Description, shown: Ints, typical: Ints | None, compact: Floats
) -> Scatter:
    """The rows at the positions `shown`, as yet without names.

    Where a mean would say little, each cluster's `typical` row stands for its centre. `compact`
    is as for `principal_components`.
    """
    rows, groups, table = description.rows, description.groups, description.table
    labels = groups.labels[shown]
    means = {
        line.column: values
        for line, values in zip(table.lines, table.values, strict=True)
        if line.category is None
    }

    def axis(column: Column) -> Axis:
        if typical is not None:
            middles = column.read(typical)
        else:
            middles = means.get(column.name, np.full(groups.k, np.nan))
        return Axis(column.name, column.read(shown), middles, column.kind, column.categories)

    ranked = _columns_to_offer(rows, table)
    chosen = {column.name for column in ranked}
    columns = [column for column in rows.columns if column.name in chosen]
    used = [column for column in columns if column.role == "used" and column.kind != "category"]
    scatter = Scatter(labels, [], len(groups.labels), [], is_centred=typical is None)

    if rows.geo:
        first = [axis(column) for column in rows.measurements[::-1]]
        scatter = replace(scatter, view="map")
    elif rows.has_vectors:
        first = _layout_axes(rows.matrix[shown], Groups(labels, groups.k))
        scatter = replace(scatter, view="layout", is_centred=True)
    elif rows.matrix.shape[1] > min(2, len(used)):
        centres = description.matrix_means if typical is None else rows.matrix[typical]
        first = principal_components(rows.matrix, shown, centres, rows.feature_names, compact)
        scatter = replace(scatter, view="components")
    else:
        first = [axis(column) for column in used]
    if scatter.view in ("columns", "map"):
        columns = [column for column in columns if column.role != "used"]
    if len(first) == 1:
        first.append(cluster_axis(labels, groups.k))
        scatter = replace(scatter, is_jittered=True)
    elif scatter.view == "components" and _mostly_coincide(first):
        first, scatter = _jittered(first), replace(scatter, is_jittered=True)

    axes = [*first, *map(axis, columns)]
    numbers = {each.name: number for number, each in enumerate(axes)}
    in_tooltips = sorted(numbers[column.name] for column in ranked[:MOST_TOOLTIP_AXES])
    return replace(scatter, axes=axes, tooltip_axes=tuple(in_tooltips))


def _columns_to_offer(rows: DescribedRows, table: ProfileTable) -> list[Column]:
    """The columns to offer: the used ones first, and those that differ most between clusters."""
    order = np.lexsort((-table.explained, np.array([line.role == "other" for line in table.lines])))
    ranked = [rows.by_name[name] for name in dict.fromkeys(table.lines[n].column for n in order)]
    numbers = [column.name for column in ranked if column.kind != "category"]
    categories = [column.name for column in ranked if column.kind == "category"]
    offered = {*numbers[:MOST_AXES], *categories[:_MOST_CATEGORY_AXES]}
    is_plotted_itself = rows.matrix.shape[1] <= 2
    return [c for c in ranked if c.name in offered or (is_plotted_itself and c.role == "used")]


def principal_components(
    matrix: Floats,
    shown: Ints,
    centres: Floats,
    names: Sequence[str],
    compact: Floats | None = None,
) -> list[Axis]:
    """The first two, each named for the columns that weigh most in it.

    `compact` holds the same rows at the same distances, and is used if it has fewer columns.
    """
    if compact is not None and compact.shape[1] < matrix.shape[1]:
        fitted = _axes_by_way_of(compact, matrix)
        values: Floats = (matrix @ fitted.directions - fitted.origin @ fitted.directions)[shown]
    else:
        is_sample = len(shown) < len(matrix)
        rows = matrix[shown] if is_sample else matrix  # a wide table is not copied to reorder it
        fitted = principal_axes(rows, 2)
        values = fitted.project(rows)[slice(None) if is_sample else shown]
    middles = fitted.project(centres)
    axes = []
    for rank, loadings in enumerate(fitted.directions.T):
        heaviest = np.argsort(-np.abs(loadings), kind="stable")[:3]
        parts = [
            _loading_in_words(names[column], loadings[column] > 0)
            for column in heaviest
            if abs(loadings[column]) >= abs(loadings[heaviest[0]]) / 2
        ]
        name = f"Principal component {rank + 1} ({percent(round(fitted.shares[rank], 6))})"
        name += f": {', '.join(parts)}"
        axes.append(Axis(name, values[:, rank], middles[:, rank]))
    return axes


def _axes_by_way_of(compact: Floats, matrix: Floats) -> PrincipalAxes:
    """The rows have the same scores in both, and the loadings follow from the scores."""
    fitted = principal_axes(compact, 2)
    scores = fitted.project(compact) / (fitted.deviations[0] or 1)
    directions = np.linalg.qr(matrix.T @ scores).Q
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    return fitted._replace(origin=matrix.mean(axis=0), directions=directions)


def _loading_in_words(feature: str, is_positive: bool) -> str:
    words = ("less often", "more often") if "=" in feature else ("lower", "higher")
    return f"{words[int(is_positive)]} {short(feature, 32)}"


def _layout_axes(vectors: Floats, groups: Groups) -> list[Axis]:
    """A cluster may be drawn in pieces, so its middle is the point nearest to their median."""
    points, middles = layout(vectors), np.full((groups.k, 2), np.nan)
    for cluster in np.flatnonzero(groups.counts[1:]).tolist():
        own = points[groups.members[cluster]]
        middles[cluster] = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
    return [Axis(f"Layout {n + 1}", points[:, n], middles[:, n]) for n in range(2)]


def cluster_axis(labels: Ints, k: int) -> Axis:
    """A second axis for rows that have only one."""
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
    return Axis("Number of the group", labels + jitter, np.arange(k, dtype=float))


def _mostly_coincide(axes: list[Axis]) -> bool:
    """As rows of categories or ratings do."""
    points = np.column_stack([axis.values for axis in axes])
    points = np.round(points / (np.abs(points).max() or 1), 9)
    return len(np.unique(points @ [1, 1j])) < len(points) / 2


def _jittered(axes: list[Axis]) -> list[Axis]:
    offsets = np.random.default_rng(0).normal(size=(len(axes), len(axes[0].values)))
    deviation = _JITTER * np.ptp(axes[0].values) / 2
    return [
        replace(a, values=a.values + deviation * own) for a, own in zip(axes, offsets, strict=True)
    ]


def silhouette_bands(values: Floats, groups: Groups) -> list[SilhouetteBand]:
    """`values` are NaN for rows that were not measured."""
    bands = []
    for cluster in range(min(groups.k, MOST_BANDS)):
        own = values[groups.members[cluster]]
        if len(known := np.sort(own[~np.isnan(own)])[::-1]):
            ranks = np.linspace(0, len(known) - 1, min(len(known), _BAND_STEPS)).round().astype(int)
            bands.append(SilhouetteBand(cluster, len(own), float(known.mean()), known[ranks]))
    return bands
