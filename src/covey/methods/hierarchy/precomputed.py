"""Linkage from precomputed distances, condensed or square."""

import math
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import as_floats, check_shape
from covey.core.errors import CoveyError
from covey.core.extremes import value_range
from covey.core.kernel import kernel
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.geometry.neighbours.prim import condensed_position, prim_on_matrix
from covey.geometry.precomputed import check_distances, check_values
from covey.geometry.spanning_tree import merge_matrix, sort_edges
from covey.geometry.tiles import TILE, aligned_empty, mirror_tile, padded_width
from covey.methods.hierarchy.matrix import merge_by_matrix
from covey.methods.hierarchy.rules import BY_CENTRES, SINGLE, safe_scale

_STRIP_ROWS = 256  # for one task; a multiple of TILE


def check_precomputed(X: Any, name: str) -> Floats:
    distances = as_floats(X, name)
    if distances.ndim == 1:
        return check_values(distances, name)
    check_shape(distances, name, min_rows=2)
    return check_distances(distances, name)


def link_precomputed(distances: Floats, method: int) -> Floats:
    """Ward, centroid and median linkage take the distances to be Euclidean."""
    count = _count_rows(distances) if distances.ndim == 1 else len(distances)
    if method == SINGLE:
        return merge_matrix(*sort_edges(*prim_on_matrix(distances, np.zeros(count))))
    scale = safe_scale(value_range(distances.ravel())[1]) if method in BY_CENTRES else 0.0
    matrix = _working_matrix(distances, count, scale)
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


def _working_matrix(distances: Floats, count: int, scale: float) -> Floats:
    """The distances in a matrix to merge from. Unless `scale` is 0, they are scaled and squared."""
    width = padded_width(count)
    advice = "Pass the rows instead, which takes memory in proportion to their number."
    require_memory(8 * count * width, f"Linkage from the distances among {count:,} rows", advice)
    matrix, flat, condensed = aligned_empty((count, width)), distances.ravel(), distances.ndim == 1
    map_blocks(lambda *strip: _copy(flat, condensed, strip, scale, matrix), count, _STRIP_ROWS)
    return matrix


@kernel
def _copy(flat: Floats, condensed: bool, strip: tuple[int, int], scale: float, out: Floats) -> None:
    count = len(out)
    for first in range(strip[0], strip[1], TILE):
        for a in range(first, min(first + TILE, count)):
            start = condensed_position(a, a + 1, count) if condensed else a * count + a + 1
            given, row = flat[start : start + count - a - 1], out[a, a + 1 :]
            for b in range(len(given)):
                row[b] = (given[b] * scale) ** 2 if scale else given[b]
            out[a, a] = out[a, count:] = 0.0
            for b in range(first, a):
                out[a, b] = out[b, a]
        mirror_tile(out, first, first + TILE, count)
