"""Linkage from distances that the caller has measured, condensed or square."""

import math

import numpy as np

from covey.arrays import Floats
from covey.compute.checks import check_finite, check_rows
from covey.compute.kernel import kernel
from covey.compute.memory import require_memory
from covey.compute.metrics import check_distances
from covey.compute.spanning_tree import merge_matrix, spanning_tree
from covey.compute.threads import map_blocks
from covey.errors import CoveyError
from covey.methods.hierarchy.matrix import empty_matrix, merge_by_matrix
from covey.methods.hierarchy.rules import CENTROID, SINGLE, WARD, scale_exponent

_STRIP = 256


def link_given_distances(distances: Floats, method: int) -> Floats:
    """Ward and centroid linkage take the distances to be Euclidean."""
    if distances.ndim == 1:
        count = _count_rows(distances)
    else:
        distances = check_distances(check_rows(distances, "y", min_rows=2))
        count = len(distances)
    if method == SINGLE:
        tree = spanning_tree(_as_square(distances, count), "precomputed")
        return merge_matrix(tree.edges, tree.lengths)
    matrix = _as_square(distances, count, padded=True)
    if method not in (CENTROID, WARD):
        return merge_matrix(*merge_by_matrix(matrix, np.ones(count), method))
    exponent = scale_exponent(distances)
    np.square(np.ldexp(matrix, exponent, out=matrix), out=matrix)
    pairs, heights = merge_by_matrix(matrix, np.ones(count), method)
    return merge_matrix(pairs, np.ldexp(np.sqrt(heights), -exponent))


def _count_rows(condensed: Floats) -> int:
    count = (1 + math.isqrt(1 + 8 * len(condensed))) // 2
    if count < 2 or count * (count - 1) // 2 != len(condensed):
        raise CoveyError(
            f"A 1-D y is read as condensed distances, n(n - 1)/2 of them, but it has "
            f"{len(condensed)}. If it is one column of measurements, pass y.reshape(-1, 1)."
        )
    check_finite(condensed, "y")
    if condensed[worst := condensed.argmin()] < 0:
        raise CoveyError(f"Distances cannot be negative, but y[{worst}] is {condensed[worst]:g}.")
    return count


def _as_square(distances: Floats, count: int, padded: bool = False) -> Floats:
    """`padded` asks for a copy that `merge_by_matrix` can work in."""
    if distances.ndim == 2 and not padded:
        return distances
    advice = "Pass the rows instead, which takes memory in proportion to their number."
    require_memory(8 * count**2, f"Linkage from the distances among {count:,} rows", advice)
    matrix = empty_matrix(count) if padded else np.zeros((count, count))
    if distances.ndim == 2:
        matrix[:, :count] = distances
    else:
        map_blocks(lambda *strip: _unfold(distances, strip, matrix), count, _STRIP)
    return matrix


@kernel
def _unfold(condensed: Floats, strip: tuple[int, int], matrix: Floats) -> None:
    count = len(matrix)
    for first in range(strip[0], count, 16):  # narrow, so that both triangles stay in cache
        for a in range(strip[0], strip[1]):
            skipped = a * count - (a + 1) * (a + 2) // 2
            for b in range(max(first, a + 1), min(first + 16, count)):
                matrix[a, b] = matrix[b, a] = condensed[skipped + b]
