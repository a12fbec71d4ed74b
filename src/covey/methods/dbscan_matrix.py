"""DBSCAN from a matrix of distances, in one kernel: on a small table the calls are the cost."""

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.kernel import kernel
from covey.geometry.neighbours import MatrixIndex
from covey.geometry.neighbours.ranking import VACANT, beats


def cluster_in_matrix(
    index: MatrixIndex, radius: float, weights: Floats | None, enough: float
) -> tuple[Ints, Mask]:
    """Each row's label, and whether it is core."""
    labels, core = np.empty(len(index.places), np.int64), np.empty(len(index.places), bool)
    _cluster((index.matrix, index.points, index.places), radius, weights, enough, labels, core)
    return labels, core


@kernel(allocates=True)
def _cluster(
    index: tuple[Floats, Floats, Ints],
    radius: float,
    weights: Floats | None,
    enough: float,
    labels: Ints,
    core: Mask,
) -> None:
    matrix, points, places = index
    point_weights, totals = np.zeros(len(points)), np.zeros(len(points))
    for row in range(len(places)):
        point_weights[places[row]] += 1.0 if weights is None else weights[row]
    _weigh(matrix, radius, point_weights, totals)
    is_core = totals >= enough
    clusters = np.empty(len(points), np.int64)
    _link_cores(matrix, radius, is_core.nonzero()[0], clusters)
    for point in range(len(points)):
        if not is_core[point]:
            nearest = _nearest_core(matrix[point], radius, points, is_core)
            clusters[point] = NOISE if nearest == VACANT else clusters[nearest]
    for row in range(len(places)):
        labels[row], core[row] = clusters[places[row]], is_core[places[row]]


@kernel(inline=True)
def _weigh(matrix: Floats, radius: float, weights: Floats, totals: Floats) -> None:
    for other in range(len(totals)):  # by columns of the symmetric matrix, which vectorises
        distances, weight = matrix[other], weights[other]
        for point in range(len(totals)):
            totals[point] += weight if distances[point] <= radius else 0.0


@kernel(inline=True)
def _link_cores(matrix: Floats, radius: float, cores: Ints, clusters: Ints) -> None:
    """Spread each cluster from its first point. The first `reached` of `cores` are the queue."""
    reached = count = 0
    for turn in range(len(cores)):
        if turn == reached:  # the queue is empty, so the first point left starts a cluster
            for slot in range(turn + 1, len(cores)):
                if cores[slot] < cores[turn]:
                    cores[turn], cores[slot] = cores[slot], cores[turn]
            clusters[cores[turn]], count, reached = count, count + 1, reached + 1
        distances = matrix[cores[turn]]
        # Unsigned, which spares a test for negative indices.
        for slot in range(np.uint64(reached), np.uint64(len(cores))):
            other = np.uint64(cores[slot])
            if distances[other] <= radius:
                clusters[other] = count - 1
                cores[slot], cores[reached] = cores[reached], other
                reached += 1


@kernel(inline=True)
def _nearest_core(distances: Floats, radius: float, points: Floats, core: Mask) -> int:
    nearest, least = VACANT, radius
    for other in range(len(points)):
        distance = distances[other]
        is_candidate = distance <= least and core[other]
        if is_candidate and beats(distance, points[other], least, nearest, points):
            nearest, least = other, distance
    return nearest
