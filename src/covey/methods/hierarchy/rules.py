"""The linkages, and how each one's distances change when two clusters merge.

Ward, centroid and median distances are held squared until the tree is complete.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.vector import Vector, load, maximum, sqrt, store
from covey.core.vector_math import arcs
from covey.geometry.tiles import TILE

LINKAGES = ("single", "complete", "average", "centroid", "ward", "weighted", "median")
SINGLE, COMPLETE, AVERAGE, CENTROID, WARD, WEIGHTED, MEDIAN = range(len(LINKAGES))
BY_CENTRES = (CENTROID, WARD, MEDIAN)  # these measure between the clusters' centres

# A `measure` is the distance between points: squared, Euclidean, along a unit sphere, or Manhattan.
SQUARED, EUCLIDEAN, ARC, MANHATTAN = range(4)

# Two ways of summing the same distance differ by less than this factor, and count as a tie.
TIE_FACTOR = 1 + 2.0**-46


class Merges(NamedTuple):
    """Merges in order. A pair gives one row of each cluster, and the union keeps the first."""

    pairs: Ints
    heights: Floats


def safe_scale(largest: float) -> float:
    """A power of two that keeps squares, and sums of them, from overflow and underflow."""
    return math.ldexp(1.0, min(400 - math.frexp(largest)[1], 1000))


def check_heights(heights: Any) -> Any:
    """A caller's own metric may give infinity, which has no place in a tree."""
    if not np.isfinite(heights).all():
        raise CoveyError("The metric gave an infinite distance. Linkage needs finite ones.")
    return heights


def empty_merges(count: int) -> Merges:
    return Merges(np.empty((count, 2), np.int64), np.empty(count))


def first_merges(merges: Merges, count: int) -> Merges:
    return Merges(merges.pairs[:count], merges.heights[:count])


@kernel(inline=True)
def record(merges: Merges, step: int, kept: int, absorbed: int, height: float) -> None:
    merges.pairs[step, 0] = kept
    merges.pairs[step, 1] = absorbed
    merges.heights[step] = height


@kernel
def take_roots(out: Floats, rows: int, columns: tuple[int, int], measure: int) -> None:
    """Turn squared distances into EUCLIDEAN or ARC ones, in whole tiles of the first `rows`."""
    for row in range(rows):
        for start in range(columns[0], columns[1], TILE):
            chords = sqrt(load(out, (row, start), TILE))
            store(out, (row, start), arcs(chords) if measure == ARC else chords)


@kernel(inline=True)
def to_union(
    method: int, to_a: Vector, to_b: Vector, sizes: Vector, merge: tuple[float, float, float]
) -> Vector:
    """The Lance-Williams update: distances from clusters of `sizes` to the union of two others.

    merge: the sizes of those two, a and b, and the distance between them.
    """
    size_a, size_b, between = merge
    if method == COMPLETE:
        return maximum(to_a, to_b)
    if method == WARD:
        weighted = (sizes + size_a) * to_a + (sizes + size_b) * to_b - sizes * between
        return weighted / (sizes + (size_a + size_b))
    share = 0.5 if method in (WEIGHTED, MEDIAN) else size_b / (size_a + size_b)
    mean = to_a + (to_b - to_a) * share
    if method in (AVERAGE, WEIGHTED):
        return mean
    return maximum(mean - share * (1 - share) * between, 0.0)
