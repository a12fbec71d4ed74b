"""Linkage from distances that the caller has measured, condensed or square."""

import math

import numpy as np

from covey.arrays import Floats
from covey.compute.checks import check_finite, check_rows
from covey.compute.kernel import kernel
from covey.compute.memory import require_memory
from covey.compute.metrics import check_distances, check_not_negative
from covey.compute.neighbours.prim import condensed_position, edges_from_distances
from covey.compute.spanning_tree import merge_matrix, sorted_tree
from covey.compute.threads import map_blocks
from covey.errors import CoveyError
from covey.methods.hierarchy.matrix import matrix_width, merge_by_matrix
from covey.methods.hierarchy.rules import CENTROID, SINGLE, WARD, safe_scale

_STRIP = 256
_BAND = 32  # rows that are mirrored together, so that each write fills whole cache lines


def link_given_distances(distances: Floats, method: int) -> Floats:
    """Ward and centroid linkage take the distances to be Euclidean."""
    if distances.ndim == 1:
        count, largest = _count_rows(distances), check_finite(distances, "y")
        distances = check_not_negative(distances, "y")
    else:
        distances = check_distances(check_rows(distances, "y", min_rows=2), "y")
        count, largest = len(distances), distances.max()
    if method == SINGLE:
        floors = np.zeros(count)
        tree = sorted_tree(*edges_from_distances(distances, floors), floors)
        return merge_matrix(tree.edges, tree.lengths)
    scale = safe_scale(largest) if method in (CENTROID, WARD) else 0.0
    matrix = _copy_out(distances, count, scale)
    pairs, heights = merge_by_matrix(matrix, np.ones(count), method)
    return merge_matrix(pairs, np.sqrt(heights) / scale if scale else heights)


def _count_rows(condensed: Floats) -> int:
    count = (1 + math.isqrt(1 + 8 * len(condensed))) // 2
    if count < 2 or count * (count - 1) // 2 != len(condensed):
        raise CoveyError(
            f"A 1-D y is read as condensed distances, n(n - 1)/2 of them, but it has "
            f"{len(condensed)}. If it is one column of measurements, pass y.reshape(-1, 1)."
        )
    return count


def _copy_out(distances: Floats, count: int, scale: float) -> Floats:
    """The distances in a matrix to merge from. Unless `scale` is 0, they are scaled and squared."""
    width = matrix_width(count)
    advice = "Pass the rows instead, which takes memory in proportion to their number."
    require_memory(8 * count * width, f"Linkage from the distances among {count:,} rows", advice)
    matrix, flat, condensed = np.zeros((count, width)), distances.reshape(-1), distances.ndim == 1
    map_blocks(lambda *strip: _copy_strip(flat, condensed, strip, scale, matrix), count, _STRIP)
    return matrix


@kernel
def _copy_strip(
    flat: Floats, condensed: bool, strip: tuple[int, int], scale: float, matrix: Floats
) -> None:
    count = len(matrix)
    for first in range(strip[0], strip[1], _BAND):
        stop = min(first + _BAND, strip[1])
        for a in range(first, stop):
            start = condensed_position(a, a + 1, count) if condensed else a * count + a + 1
            given, row = flat[start : start + count - a - 1], matrix[a, a + 1 :]
            for b in range(len(given)):
                row[b] = (given[b] * scale) ** 2 if scale else given[b]
        for b in range(first, count):
            for a in range(first, min(stop, b)):
                matrix[b, a] = matrix[a, b]
