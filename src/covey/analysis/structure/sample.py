"""The rows that the search for clusters looks at, along their principal components."""

from dataclasses import dataclass

import numpy as np

from covey.analysis.structure.ordering import Ordering
from covey.analysis.structure.ties import tie_noise
from covey.core.arrays import Floats, Ints, Mask
from covey.core.threads import map_blocks
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.principal_axes import PrincipalAxes, principal_axes
from covey.geometry.union_find import connected_groups
from covey.methods.kmeans import nearest_centres
from covey.prepare.feature_info import FeatureInfo

SEARCH_ROWS = 2000
FEW_COLUMNS = 3  # in so few, densities can be estimated well, given more rows
_ROWS_IN_FEW_COLUMNS = 10_000
_MOST_AXES = 30
_LEADING_AXES, _ROWS_PER_LEADING_AXIS = 10, 15
_MOST_SMOOTHED_COLUMNS = 500  # among more, no one column's ties can shape the clusters
_NEGLIGIBLE = 1e-6  # of the rows' spread

_LANDMARKS = 48
_REMOTE_SHARE, _REMOTE_ROWS = 0.02, 400
_LEAST_ISLAND_ROWS, _MOST_ISLAND_ROWS = 10, 50
_BLOCK_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows are in random order, so the first few of them are a sample too."""

    positions: Ints  # among all the rows
    rows: Floats  # in the columns of the matrix
    columns: Ints  # those that vary, in an order that does not depend on the table's
    variables: Ints  # for each column of the matrix, the table column that it comes from
    is_indicator: Mask
    axes: PrincipalAxes
    unit: float  # scores are `axes.project(rows) / unit`, with a total variance of about 1
    scores: Floats  # with rounding undone
    smoothed: Floats  # with categories and repeated values flattened too

    @property
    def has_few_columns(self) -> bool:
        return self.scores.shape[1] <= FEW_COLUMNS


def leading(scores: Floats) -> Floats:
    """As many of the first axes as there are rows enough to estimate covariances for."""
    count = np.clip(len(scores) // _ROWS_PER_LEADING_AXIS, 2, _LEADING_AXES)
    return np.ascontiguousarray(scores[:, :count])


def draw_sample(
    X: Floats, features: FeatureInfo | None, seed: int, ordering: Ordering | None = None
) -> Sample:
    """A small table whole, or random rows of a large one plus rows of its small, far clusters."""
    ordering, rng = ordering or Ordering.of(X), np.random.default_rng(seed)
    columns = ordering.columns if len(ordering.columns) else np.arange(1)
    size = _ROWS_IN_FEW_COLUMNS if len(columns) <= FEW_COLUMNS else SEARCH_ROWS
    positions = ordering.draw(size, rng)
    if len(X) > size:
        islands = _island_rows(X, positions, rng)
        positions = np.concatenate([islands[~np.isin(islands, positions)], positions])
    rows = X[positions]
    variables: Ints = np.arange(X.shape[1])
    is_indicator: Mask = np.zeros(X.shape[1], bool)
    if features and features.is_indicator.any():
        variables, is_indicator = features.columns, features.is_indicator

    axes = _principal_axes(rows, columns)
    unit = float(axes.deviations[0] * np.sqrt(np.sum((axes.shares + 1e-300) / axes.shares[0])))
    unit = unit if unit > 0 else 1.0
    # The slight noise makes distances between different pairs of rows differ.
    plain = axes.project(rows) / unit + rng.normal(0, _NEGLIGIBLE, (len(rows), len(axes.shares)))
    scores = smoothed = plain
    if len(columns) <= _MOST_SMOOTHED_COLUMNS:
        noises = [tie_noise(rows[:, column], rng, is_indicator[column]) for column in columns]
        project = axes.directions[columns] / unit
        # Ties line rows up less as columns are added, so less noise is needed to hide them.
        share = min(1, np.sqrt(FEW_COLUMNS / len(columns)))
        scores = plain + share * np.column_stack([noise.rounding for noise in noises]) @ project
        smoothed = plain + np.column_stack([noise.smoothing for noise in noises]) @ project
    return Sample(positions, rows, columns, variables, is_indicator, axes, unit, scores, smoothed)


def _principal_axes(rows: Floats, columns: Ints) -> PrincipalAxes:
    """The axes along which the given columns vary, with a loading of 0 for the other columns."""
    # The columns' order picks the axes where variances tie, as a few balanced categories make them.
    taken = columns if len(columns) <= _MOST_SMOOTHED_COLUMNS else slice(None)
    axes = principal_axes(np.ascontiguousarray(rows[:, taken]), _MOST_AXES)
    count = max(int(np.count_nonzero(axes.deviations > _NEGLIGIBLE * axes.deviations[0])), 1)
    origin, directions = rows[0].copy(), np.zeros((rows.shape[1], count))
    origin[taken], directions[taken] = axes.origin, axes.directions[:, :count]
    shares = np.maximum(axes.shares[:count], np.finfo(float).tiny)
    return PrincipalAxes(origin, directions, axes.deviations[:count], shares)


def _island_rows(X: Floats, drawn: Ints, rng: np.random.Generator) -> Ints:
    """Rows of small clusters that lie apart from everything else, which a sample would miss.

    Adding every remote row would pile them up in the tails, where they would pass for clusters.
    """
    remoteness = _remoteness(X, X[drawn])
    count = max(int(_REMOTE_SHARE * len(X)), _REMOTE_ROWS)
    far = np.argpartition(remoteness, -count)[-count:]
    far = far[np.argsort(-remoteness[far])]
    far = far[rng.random(count) * np.arange(count) < _REMOTE_ROWS]  # fewer of the less remote
    points = np.concatenate([X[far], X[drawn[remoteness[drawn] < remoteness[far[-1]]]]])

    nearest = nearest_neighbours(points, _LEAST_ISLAND_ROWS, points[: len(far)]).rows
    links = np.column_stack([np.arange(len(far)).repeat(_LEAST_ISLAND_ROWS), nearest.ravel()])
    groups = connected_groups(links, len(points))
    islands = [np.empty(0, np.int64)]
    for group in np.setdiff1d(groups[: len(far)], groups[len(far) :]):
        inside = groups == group
        distances = np.linalg.norm(points - points[inside].mean(axis=0), axis=1)
        # Copies of one row are a repeated value or a rare category, not a cluster.
        radius = np.quantile(distances[inside], 0.9) if np.ptp(distances[inside]) else np.inf
        if distances[~inside].min(initial=np.inf) > 2 * radius:
            islands.append(rng.permutation(far[inside[: len(far)]])[:_MOST_ISLAND_ROWS])
    return np.concatenate(islands)[: SEARCH_ROWS // 4]


def _remoteness(X: Floats, drawn: Floats) -> Floats:
    """Each row's squared distance to the nearest of a few random rows that are not outliers."""
    landmarks = drawn[:_LANDMARKS]
    sizes = np.bincount(nearest_centres(drawn, landmarks), minlength=_LANDMARKS)
    landmarks = landmarks[sizes >= len(drawn) / _LANDMARKS / 4]
    remoteness = np.empty(len(X))

    def measure(start: int, stop: int) -> None:
        offsets = X[start:stop] - landmarks.take(nearest_centres(X[start:stop], landmarks), axis=0)
        remoteness[start:stop] = np.einsum("rc,rc->r", offsets, offsets)

    map_blocks(measure, len(X), _BLOCK_VALUES // X.shape[1] + 1)
    return remoteness
