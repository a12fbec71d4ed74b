"""Distances on tiles: rows stored column by column, so that each lane of a vector holds one row."""

import math
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.host import LANES_32, LANES_64
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    absolute,
    convert,
    fma,
    gather_column,
    lane_bits,
    lane_numbers,
    least,
    load,
    lowest_bit,
    minimum,
    select,
    splat,
    store,
    total,
)

# Four registers of rows keep the arithmetic units busy while each sum waits for its last step.
TILE = 4 * LANES_64
HALF_TILE = TILE // 2
GROUP = 4  # points that are compared with a tile at once


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def to_tiles(rows: Floats, padding: float = np.inf, lanes: int = TILE) -> Floats:
    """Rows (n, d) as float64 tiles (ceil(n / lanes), d, lanes). Spare lanes hold `padding`."""
    whole, spare = divmod(len(rows), lanes)
    columns = rows.shape[1]
    tiles = aligned_empty((whole + (spare > 0), columns, lanes))
    tiles[:whole] = rows[: whole * lanes].reshape(whole, lanes, columns).transpose(0, 2, 1)
    if spare:
        tiles[whole] = padding
        tiles[whole, :, :spare] = rows[whole * lanes :].T
    return tiles


def tiled_weights(weights: Floats | None, n_rows: int, lanes: int = TILE) -> Floats:
    """A weight for each lane of the rows' tiles: 1 if none are given, and 0 in the spare lanes."""
    padded = np.zeros(n_rows + -n_rows % lanes)
    padded[:n_rows] = 1 if weights is None else weights
    return padded


def padded_width(count: int) -> int:
    """The row length for a matrix of `count` columns that is scanned a tile at a time.

    The number of tiles is odd, so that a column's values do not share a few cache sets.
    """
    return (-(-count // TILE) | 1) * TILE


@kernel(inline=True)
def load_tile(array: np.ndarray, first: int, end: int) -> Vector:
    """TILE values from `array[first]` on. Lanes at or past `end` repeat the first value.

    The array must have room for the whole load.
    """
    loaded = load(array, first, TILE)
    if first + TILE <= end:
        return loaded
    return select(lane_numbers(TILE) >= end - first, array[first], loaded)


@kernel(inline=True)
def squared_distances(tiles: Floats, tile: int, points: Floats, point: int) -> Vector:
    """From each row of one tile to `points[point]`."""
    sums = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        differences = load(tiles, (tile, column, 0), TILE) - points[point, column]
        sums = fma(differences, differences, sums)
    return sums


@kernel(inline=True)
def manhattan_distances(tiles: Floats, tile: int, points: Floats, point: int) -> Vector:
    """From each row of one tile to `points[point]`."""
    sums = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        sums += absolute(load(tiles, (tile, column, 0), TILE) - points[point, column])
    return sums


@kernel(inline=True)
def row_squared_distance(values: Floats, row: Any, point: Floats) -> float:
    """From a single row to a point, in float64, where a whole tile would be wasted.

    Below 8 columns it equals `squared_distances` to the bit, so the two break ties alike.
    """
    whole = len(point) - len(point) % LANES_32 if len(point) >= 8 else 0
    sums = splat(0.0, LANES_32)
    for column in range(0, whole, LANES_32):
        wide = convert(load(values, (row, column), LANES_32), np.float64)
        differences = wide - load(point, column, LANES_32)
        sums = fma(differences, differences, sums)
    rest = splat(0.0, 1)
    for column in range(whole, len(point)):
        difference = splat(values[row, column] - point[column], 1)
        rest = fma(difference, difference, rest)
    return total(sums) + rest[0] if whole else rest[0]


@kernel(inline=True)
def group_indices(first: int) -> tuple[Any, Any, Any, Any]:
    """GROUP indices from `first` on. They are unsigned, which saves the test for negative ones."""
    return np.uint64(first), np.uint64(first + 1), np.uint64(first + 2), np.uint64(first + 3)


@kernel(inline=True)
def group_distances(
    tile: Floats, lane: int, points: Floats, first: int, manhattan: bool, fused: bool = True
) -> tuple[Vector, Vector, Vector, Vector]:
    """Squared or Manhattan distances from half a tile (d, TILE) to GROUP points from `first` on.

    That makes eight running sums, which stay in registers and take two thirds of the time of one
    point after another. Places past the last point repeat it. Unless `fused`, each square is
    rounded before it is added.
    """
    last = len(points) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = splat(0.0, HALF_TILE)
    for column in range(len(tile)):
        values = load(tile, (column, lane), HALF_TILE)
        a = _accumulate(a, values - points[first, column], manhattan, fused)
        b = _accumulate(b, values - points[second, column], manhattan, fused)
        c = _accumulate(c, values - points[third, column], manhattan, fused)
        d = _accumulate(d, values - points[fourth, column], manhattan, fused)
    return a, b, c, d


@kernel(inline=True)
def store_group_distances(
    tile: Floats,
    points: Floats,
    first: int,
    manhattan: bool,
    out: Floats,
    at: tuple[int, int],
    fused: bool = True,
) -> None:
    """A whole tile's `group_distances`, in the (GROUP, TILE) patch of `out` that starts `at`."""
    row, start = at
    for lane in range(0, TILE, HALF_TILE):
        a, b, c, d = group_distances(tile, lane, points, first, manhattan, fused)
        store(out, (row, start + lane), a)
        store(out, (row + 1, start + lane), b)
        store(out, (row + 2, start + lane), c)
        store(out, (row + 3, start + lane), d)


@kernel(inline=True)
def _accumulate(sums: Vector, differences: Vector, manhattan: bool, fused: bool) -> Vector:
    if manhattan:
        return sums + absolute(differences)
    return fma(differences, differences, sums) if fused else sums + differences * differences


@kernel(inline=True)
def locate(row: Floats, value: float) -> int:
    """The first position of `value` in a row of whole tiles, or -1."""
    for start in range(0, len(row), TILE):
        lanes = lane_bits(load(row, start, TILE) == value)
        if lanes:
            return start + lowest_bit(lanes)
    return -1


@kernel(inline=True)
def locate_least(row: Floats) -> int:
    """The argmin of a row of whole tiles. Two vector scans beat one that tracks positions."""
    lows = splat(np.inf, TILE)
    for start in range(0, len(row), TILE):
        lows = minimum(lows, load(row, start, TILE))
    return locate(row, least(lows))


@kernel(inline=True)
def mirror_tile(matrix: Floats, first: int, start: int, stop: int) -> None:
    """Copy columns `start` to `stop` of the TILE rows from `first` on across the diagonal."""
    for column in range(start, stop):
        store(matrix, (column, first), gather_column(matrix, lane_numbers(TILE) + first, column))
