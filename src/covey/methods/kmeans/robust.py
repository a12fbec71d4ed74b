"""Medians and medoids: centres that outliers cannot drag."""

import numpy as np

from covey.core.arrays import SUM_ROUNDING, Floats
from covey.core.kernel import kernel
from covey.core.threads import map_threads
from covey.core.vector import fma, load, splat, sqrt, total
from covey.engines.rows import Part
from covey.geometry.tiles import TILE, squared_distances, tiled_weights, to_tiles
from covey.methods.kmeans.passes import CentreSpace, own_distances, row_weights, tracker_at

_BATCH = 32
_WEISZFELD_STEPS = 8


def robust_centres(
    part: Part, space: CentreSpace, centres: Floats, center: str, taken: list[Floats]
) -> Floats:
    """Each cluster's "median" or "medoid", without the rows that empty clusters have `taken`."""
    labels = tracker_at(part, space, centres).labels
    values, weights = space.relative(part.values), part.weights
    find = median if center == "median" else medoid
    order = np.argsort(labels.astype(np.min_scalar_type(len(centres))), kind="stable")
    if weights is not None:
        order = order[weights[order] > 0]
    for row in taken:
        order = order[(values != row).any(axis=1)[order]]
    groups = np.split(order, np.searchsorted(labels[order], np.arange(1, len(centres))))

    def centre_of(cluster: int) -> Floats:
        if len(members := groups[cluster]) == 0:
            return centres[cluster]
        rows = values[members].astype(np.float64, copy=False)
        return find(rows, None if weights is None else weights[members])

    return np.array(map_threads(centre_of, range(len(centres))))


def robust_cost(part: Part, space: CentreSpace, centres: Floats) -> float:
    """The weighted sum of distances, which medians and medoids minimise."""
    _, distances = own_distances(part, space, centres)
    distances = distances if space.manhattan else np.sqrt(distances)
    return float((distances * row_weights(part)).sum())


def median(rows: Floats, weights: Floats | None) -> Floats:
    """Each column's median, counting a row `weights` times."""
    if weights is None:
        ranked = np.sort(rows, axis=0)
        return (ranked[(len(rows) - 1) // 2] + ranked[len(rows) // 2]) / 2
    order = np.argsort(rows, axis=0)
    below = np.cumsum(weights[order], axis=0)
    columns = np.arange(rows.shape[1])
    low, high = (
        rows[order[np.argmax(below > below[-1] * share, axis=0), columns], columns]
        for share in (0.5 - SUM_ROUNDING, 0.5 + SUM_ROUNDING)
    )
    return (low + high) / 2


def medoid(rows: Floats, weights: Floats | None) -> Floats:
    """The row with the least total distance to the rest; on a tie, the lesser coordinates."""
    weights = np.ones(len(rows)) if weights is None else weights
    bounds = _lower_bounds(rows, weights) if len(rows) > 8 * _BATCH else np.zeros(len(rows))
    tiles, padded = to_tiles(rows, 0.0), tiled_weights(weights, len(rows))
    order_by_bound = np.argsort(bounds)
    costs: dict[tuple[float, ...], float] = {}
    best = np.inf
    for start in range(0, len(rows), _BATCH):
        if bounds[order_by_bound[start]] > best * (1 + 1e-9):
            break
        # Each distinct row is measured once, however many copies it has.
        candidates = set(map(tuple, rows[order_by_bound[start : start + _BATCH]]))
        if batch := list(candidates - costs.keys()):
            _total_distances(tiles, padded, np.array(batch), found := np.empty(len(batch)))
            costs.update(zip(batch, found, strict=True))
            best = min(best, found.min())
    return np.array(min(row for row, cost in costs.items() if cost <= best * (1 + SUM_ROUNDING)))


def _lower_bounds(rows: Floats, weights: Floats) -> Floats:
    """A lower bound on each row's total distance, which is tight near the geometric median.

    Seen from there, let a row lie r away in direction u. After a step s its distance is at least
    r - u.s + (|s|^2 - (u.s)^2) / 2(r + |s|), and that sums over the rows to a quadratic in s.
    """
    influence = weights
    for _ in range(_WEISZFELD_STEPS):
        steps = rows - np.einsum("i,ij->j", influence / influence.sum(), rows)
        radii = np.sqrt(np.einsum("ij,ij->i", steps, steps))
        if not radii.all():
            break
        influence = weights * (radii.min() / radii)
    if not radii.any():
        return radii
    directions = steps / np.where(radii > 0, radii, 1)[:, None]
    least_radius = radii[radii > 0].min()
    curvatures = weights / (radii + least_radius)
    along = (directions * curvatures[:, None]).T @ directions
    quadratic = curvatures.sum() * radii**2 - np.einsum("ij,ij->i", steps @ along, steps)
    damping = least_radius / np.maximum(radii, least_radius)
    return weights @ radii - steps @ (weights @ directions) + damping * quadratic / 2


@kernel
def _total_distances(tiles: Floats, weights: Floats, points: Floats, costs: Floats) -> None:
    for point in range(len(points)):
        sums = splat(0.0, TILE)
        for tile in range(len(tiles)):
            distances = sqrt(squared_distances(tiles, tile, points, point))
            sums = fma(distances, load(weights, tile * TILE, TILE), sums)
        costs[point] = total(sums)
