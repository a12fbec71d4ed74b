"""A k-d tree of distinct points, with a low-precision copy of them that rules out distant ones.

That copy, the *screen*, holds the points centred, scaled and rounded to float32. Rounding changes a
distance by at most a small factor, plus an absolute error that grows with the query's distance from
the centre. Every point that the screen cannot rule out is measured exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import greatest, least, load
from covey.geometry.float32_screen import fit_scaling, scaled_tiles
from covey.geometry.int16_screen import TiledCodes, encode_tiles
from covey.geometry.neighbours.splits import LEAF, Splits

_MAX_COORDINATE = 1e12  # on the screen, where points lie within 1; sums of its square fit float32
_LEAF_WIDTH_IN_ERRORS = 16  # leaves narrower than this many rounding errors need a float64 screen
_LEAST_COLUMNS_TO_QUANTISE = 24
_BLOCK_VALUES = 2**17

# The p of a Minkowski norm: None for 2, the int 1, or the float infinity. Each has a type of its
# own, so that each compiles to code without a branch.
Norm = int | float | None
_NORMS: dict[float, Norm] = {2: None, 1: 1, math.inf: math.inf}


class TreeScreen(NamedTuple):
    centre: Floats
    scale: float
    unit: float  # a reduced distance of 1, on the screen
    error_factor: float  # the most by which rounding multiplies or divides a reduced distance
    error_rate: float  # the absolute error for each unit of a query's distance from the centre
    least_error: float  # what underflow can lose
    # Coordinates and limits are clipped, so that only an excluded point is at infinity.
    max_coordinate: float
    max_limit: float


class KDTree(NamedTuple):
    points: Floats  # (n, d) float64, in the tree's order
    tiles: Floats  # (tiles, d, LEAF) on the screen; spare lanes repeat the last point
    bounds: Floats  # (nodes, 2, d) least and greatest coordinates
    boxes: Floats  # the same, on the screen
    right: Ints
    axis: Ints
    screen: TreeScreen
    codes: TiledCodes | None  # the tiles on the 16-bit screen, which comes first in many columns
    norm: Norm


def build_tree(points: Floats, splits: Splits, p: float) -> KDTree:
    """The tree of float64 `points`. Its screen is float64 too if float32 cannot tell them apart."""
    count, columns = len(splits.order), points.shape[1]
    ordered, bounds = np.empty((count, columns)), np.empty((len(splits.right), 2, columns))

    def gather(start: int, stop: int) -> None:
        # In its default mode, `take` would fill a buffer first.
        points.take(splits.order[start:stop], 0, ordered[start:stop], "clip")

    map_blocks(gather, count, _BLOCK_VALUES // columns + 1)
    _fill_bounds(ordered, splits.right, bounds)
    centre, scale = fit_scaling(ordered, bounds[0])
    for dtype in (np.float32, np.float64):
        screen = _fit_screen(centre, scale, dtype, p)
        boxes: Floats = ((bounds - screen.centre) * screen.scale).astype(dtype)
        if dtype is np.float64 or _resolves_leaves(boxes, splits.right, screen):
            break
    tiles = scaled_tiles(ordered, screen.centre, screen.scale, LEAF, dtype)
    quantise = columns >= _LEAST_COLUMNS_TO_QUANTISE and dtype is np.float32 and p == 2
    codes = encode_tiles(tiles) if quantise else None
    return KDTree(
        ordered, tiles, bounds, boxes, splits.right, splits.axis, screen, codes, _NORMS[p]
    )


def node_ranges(values: np.ndarray, right: Ints) -> np.ndarray:
    """(nodes, 2): the least and greatest under each node of `values`, which fill whole tiles."""
    ranges = np.empty((len(right), 2), values.dtype)
    _fill_ranges(values, right, ranges)
    return ranges


def _fit_screen(centre: Floats, scale: float, dtype: type, p: float) -> TreeScreen:
    precision, columns = np.finfo(dtype), len(centre)
    step, largest = float(precision.eps), float(precision.max)
    error_factor = (1 + step) ** (columns + 16)  # covers this sum's rounding and the exact one's
    if dtype is np.float32:
        max_coordinate = _MAX_COORDINATE
    else:  # the points are left just as they are
        centre, scale, max_coordinate, step = np.zeros(columns), 1.0, math.inf, 0.0
    unit = scale * scale if p == 2 else scale
    underflow = 4 * columns * (float(precision.tiny) + math.ulp(0.0) * unit)
    least_error = math.sqrt(underflow) if p == 2 else underflow
    errors = error_factor, step * error_factor**2, least_error
    return TreeScreen(centre, scale, unit, *errors, max_coordinate, largest)


@kernel
def _fill_bounds(points: Floats, right: Ints, bounds: Floats) -> None:
    for node in range(len(right) - 1, -1, -1):
        other = right[node]
        for column in range(points.shape[1]):
            if other < 0:
                low, high = np.inf, -np.inf
                for value in points[~other * LEAF : (~other + 1) * LEAF, column]:
                    low, high = min(low, value), max(high, value)
            else:
                low = min(bounds[node + 1, 0, column], bounds[other, 0, column])
                high = max(bounds[node + 1, 1, column], bounds[other, 1, column])
            bounds[node, 0, column], bounds[node, 1, column] = low, high


@kernel
def _resolves_leaves(boxes: Floats, right: Ints, screen: TreeScreen) -> bool:
    """Whether nearly all the leaves are many times wider than their rounding error."""
    unresolved = 0
    for node in range(len(right)):
        width, error = 0.0, screen.least_error
        for column in range(boxes.shape[2]):
            width += boxes[node, 1, column] - boxes[node, 0, column]
            error += abs(boxes[node, 0, column]) * screen.error_rate
        unresolved += right[node] < 0 and width < _LEAF_WIDTH_IN_ERRORS * error
    # Unresolved leaves are all measured against each other, so a few of them do no harm.
    return unresolved**2 <= (len(right) + 1) // 2


@kernel
def _fill_ranges(values: np.ndarray, right: Ints, ranges: np.ndarray) -> None:
    for node in range(len(right) - 1, -1, -1):
        other = right[node]
        if other < 0:
            tile = load(values, ~other * LEAF, LEAF)
            ranges[node, 0], ranges[node, 1] = least(tile), greatest(tile)
        else:
            ranges[node, 0] = min(ranges[node + 1, 0], ranges[other, 0])
            ranges[node, 1] = max(ranges[node + 1, 1], ranges[other, 1])


@kernel(inline=True)
def unreduced(distance: float, norm: Norm) -> float:
    return math.sqrt(distance) if norm is None else distance


@kernel(inline=True)
def reduced(difference: float, norm: Norm) -> float:
    """The reduced form of a distance, or of a difference in one column."""
    return difference * difference if norm is None else abs(difference)


@kernel(inline=True)
def accumulate(so_far: float, difference: float, norm: Norm) -> float:
    """A reduced distance with one more column."""
    if norm is None:
        return so_far + difference * difference
    return max(so_far, abs(difference)) if isinstance(norm, float) else so_far + abs(difference)


@kernel(inline=True)
def exact_distance(tree: KDTree, point: int, queries: Floats, query: int) -> float:
    """The reduced distance as Covey defines it: summed in float64, in order, and never fused."""
    distance = 0.0
    for column in range(queries.shape[1]):
        distance = accumulate(
            distance, tree.points[point, column] - queries[query, column], tree.norm
        )
    return distance
