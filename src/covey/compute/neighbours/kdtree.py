"""A k-d tree of distinct points, with a narrow copy of them that screens out distant ones.

The screen holds the points centred, scaled and rounded to float32. A point at reduced distance r
from a query is at most `r * gain + slack` from it on the screen, where the slack grows with the
query's distance from the centre. Whatever passes the screen is measured exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.neighbours.sieve import FEWEST_COLUMNS, Codes, encode_tiles
from covey.compute.neighbours.splits import LEAF, Splits
from covey.compute.threads import map_blocks
from covey.compute.tiles import aligned_empty
from covey.compute.vector import greatest, least, load

_MARGIN = 2.0**-8  # (a + b)**2 <= a**2 * (1 + margin) + b**2 * (1 + 1 / margin)
_LEAST_EXTENT = 1e-150  # keeps the square of the scale finite
_CENTRE_SAMPLE = 64
_BLOCK_VALUES = 2**17


class Screen(NamedTuple):
    centre: Floats
    scale: float
    unit: float  # a reduced distance of 1, on the screen
    gain: float  # the unit, raised to cover rounding
    slack_rate: float  # the slack for each unit of a query's reduced distance from the centre
    least_slack: float  # what underflow can lose


class KDTree(NamedTuple):
    points: Floats  # (n, d) float64, in the tree's order
    tiles: Floats  # (tiles, d, LEAF) on the screen; spare lanes repeat the last point
    boxes: Floats  # (nodes, 2, d) least and greatest coordinates, on the screen
    right: Ints
    axis: Ints
    screen: Screen
    codes: Codes | None  # the sieve's copy of the tiles, where that repays
    manhattan: bool | None  # None in place of False, so that each compiles to its own code


def build_tree(points: Floats, splits: Splits, manhattan: bool) -> KDTree:
    """The tree of float64 `points`. Its screen is float64 too if float32 would blur them."""
    count, columns = len(splits.order), points.shape[1]
    ordered = np.empty((count, columns))

    def gather(start: int, stop: int) -> float:
        block = np.take(points, splits.order[start:stop], 0, ordered[start:stop], "clip")
        return _extent(block, centre)

    sample = points[splits.order[:: max(1, count // _CENTRE_SAMPLE)]]
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    extent = max(_LEAST_EXTENT, *map_blocks(gather, count, _BLOCK_VALUES // columns + 1))
    for dtype in (np.float32, np.float64):
        screen = _fit_screen(centre, extent, dtype, manhattan)
        tiles = _screen_tiles(ordered, screen, dtype)
        boxes = node_ranges(tiles, splits.right)
        # Blurred leaves are all measured against each other, so a few of them do no harm.
        if _count_blurred(boxes, splits.right, screen, manhattan or None) ** 2 <= len(tiles):
            break
    sifted = columns >= FEWEST_COLUMNS and dtype is np.float32 and not manhattan
    codes = encode_tiles(tiles) if sifted else None
    return KDTree(
        ordered, tiles, boxes, splits.right, splits.axis, screen, codes, manhattan or None
    )


def node_ranges(tiles: np.ndarray, right: Ints) -> np.ndarray:
    """The least and greatest of `tiles` (tiles, c, LEAF) under each node, as (nodes, 2, c)."""
    ranges = np.empty((len(right), 2, tiles.shape[1]), tiles.dtype)
    _fill_ranges(tiles, right, ranges)
    return ranges


def _fit_screen(centre: Floats, extent: float, dtype: type, manhattan: bool) -> Screen:
    precision = np.finfo(dtype)
    step, columns = float(precision.eps), len(centre)
    scale = math.ldexp(1.0, -math.frexp(extent)[1])
    unit = scale if manhattan else scale * scale
    growth = (1 + 2 * step) ** (columns + 8)  # rounding in a sum, here and in the exact one
    slack_rate = 2 * step if manhattan else 2 * step * step / _MARGIN
    least_slack = 4 * columns * (float(precision.tiny) + math.ulp(0.0) * unit)
    gain = unit * (1 + _MARGIN) * growth
    return Screen(centre, scale, unit, gain, slack_rate * growth, least_slack)


def _screen_tiles(points: Floats, screen: Screen, dtype: type) -> Floats:
    tiles = aligned_empty((-(-len(points) // LEAF), points.shape[1], LEAF), dtype)
    map_blocks(
        lambda start, stop: _fill_tiles(points[start * LEAF :], screen, tiles[start:stop]),
        len(tiles),
        _BLOCK_VALUES // tiles[0].size + 1,
    )
    return tiles


@kernel
def _extent(points: Floats, centre: Floats) -> float:
    extent = 0.0
    for row in range(len(points)):
        for column in range(len(centre)):
            extent = max(extent, abs(points[row, column] - centre[column]))
    return extent


@kernel
def _fill_tiles(points: Floats, screen: Screen, tiles: Floats) -> None:
    for tile in range(len(tiles)):
        for column in range(points.shape[1]):
            for lane in range(LEAF):
                value = points[min(tile * LEAF + lane, len(points) - 1), column]
                tiles[tile, column, lane] = (value - screen.centre[column]) * screen.scale


@kernel
def _fill_ranges(tiles: np.ndarray, right: Ints, ranges: np.ndarray) -> None:
    for node in range(len(right) - 1, -1, -1):
        other = right[node]
        for column in range(tiles.shape[1]):
            if other < 0:
                values = load(tiles, (~other, column, 0), LEAF)
                low, high = least(values), greatest(values)
            else:
                low = min(ranges[node + 1, 0, column], ranges[other, 0, column])
                high = max(ranges[node + 1, 1, column], ranges[other, 1, column])
            ranges[node, 0, column], ranges[node, 1, column] = low, high


@kernel
def _count_blurred(boxes: Floats, right: Ints, screen: Screen, manhattan: bool | None) -> int:
    """How many leaves are no wider than the slack of a query inside them."""
    count = 0
    for node in range(len(right)):
        width = offset = 0.0
        for column in range(boxes.shape[2]):
            low, high = boxes[node, 0, column], boxes[node, 1, column]
            width += reduced(np.float64(high - low), manhattan)
            offset += reduced(np.float64(low), manhattan)
        count += right[node] < 0 and width <= slack_at(screen, offset)
    return count


@kernel(inline=True)
def slack_at(screen: Screen, offset: float) -> float:
    """The screen's error round a query at reduced distance `offset` from its centre."""
    return offset * screen.slack_rate + screen.least_slack


@kernel(inline=True)
def reduced(gap: float, manhattan: bool | None) -> float:
    """One column's share of a reduced distance."""
    return gap * gap if manhattan is None else abs(gap)


@kernel(inline=True)
def exact_distance(tree: KDTree, point: int, queries: Floats, query: int) -> float:
    """The reduced distance as Covey defines it: summed in float64, in order, and never fused."""
    distance = 0.0
    for column in range(queries.shape[1]):
        distance += reduced(tree.points[point, column] - queries[query, column], tree.manhattan)
    return distance
