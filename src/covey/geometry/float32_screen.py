"""Lower bounds on Euclidean distances in float32, at a third of the cost of exact distances.

A screen is a cheap first test: it rules most pairs out, and the caller measures the rest exactly.
Points are first centred and scaled into -1..1, so that no offset or unit costs any precision.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.indexed import gather_column
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    absolute,
    convert,
    fma,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    sqrt,
    store,
)
from covey.geometry.rounding import approximate_median
from covey.geometry.tiles import GROUP, TILE, aligned_empty

SCREEN_COLUMNS = 12  # with fewer, exact distances cost little more
UNDERFLOW = 2.0**-100  # more than underflow can take from a squared distance
UNDECIDED = -1

_ROUNDING = 2.0**-24
_FAR = 1e30
_LEAST_EXTENT = 1e-150  # keeps the square of the scale finite
_BLOCK_VALUES = 2**17


class Screen(NamedTuple):
    """Points as `(point - centre) * scale`. The arrays are padded with points that are far away."""

    tiles: Floats  # (tiles, d, TILE)
    factors: Floats  # (points, d): the same values times -2
    norms: Floats  # (points,) squared, less the point's share of a pair's rounding error
    centre: Floats
    scale: float
    error_rate: float  # of a squared distance, as a share of the pair's squared norms


NO_SCREEN = Screen(
    *(np.empty((0,) * axes, np.float32) for axes in (3, 2, 1)), np.empty(0), 0.0, 0.0
)


def make_screen(points: Floats) -> Screen:
    count, columns = points.shape
    centre, scale = fit_scaling(points, points)
    tiles = scaled_tiles(points, centre, scale, TILE)
    factors = np.zeros((len(tiles) * TILE + GROUP, columns), np.float32)
    np.multiply(points - centre, -2 * scale, out=factors[:count], casting="same_kind")
    error_rate = (3 * columns + 32) * _ROUNDING
    norms = np.einsum("ij,ij->i", factors, factors, dtype=np.float64) * (1 - error_rate) / 4
    norms[count:] = _FAR
    return Screen(tiles, factors, (norms - UNDERFLOW).astype(np.float32), centre, scale, error_rate)


def fit_scaling(points: Floats, extremes: Floats) -> tuple[Floats, float]:
    """A centre for `points`, and the power of two that then brings `extremes` within -1..1."""
    centre = approximate_median(points)
    extent = max(float(np.abs(extremes - centre).max()), _LEAST_EXTENT)
    return centre, math.ldexp(1.0, -math.frexp(extent)[1])


def scaled_tiles(
    points: Floats, centre: Floats, scale: float, lanes: int, dtype: type = np.float32
) -> Floats:
    """`(points - centre) * scale` as tiles (tiles, d, lanes). Spare lanes repeat the last point."""
    tiles = aligned_empty((-(-len(points) // lanes), points.shape[1], lanes), dtype)
    map_blocks(
        lambda start, stop: _fill_tiles(points[start * lanes :], centre, scale, tiles[start:stop]),
        len(tiles),
        _BLOCK_VALUES // tiles[0].size + 1,
    )
    return tiles


@kernel
def _fill_tiles(points: Floats, centre: Floats, scale: float, tiles: Floats) -> None:
    count, columns, lanes = tiles.shape
    for tile in range(count):
        for column in range(columns):
            for lane in range(lanes):
                value = points[min(tile * lanes + lane, len(points) - 1), column]
                tiles[tile, column, lane] = (value - centre[column]) * scale


@kernel(inline=True)
def _group_bounds(
    tile: Floats, norms: Vector, screen: Screen, first: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Lower bounds on the scaled squared distances from a tile to GROUP points from `first` on."""
    factors = screen.factors
    a, b = norms + screen.norms[first], norms + screen.norms[first + 1]
    c, d = norms + screen.norms[first + 2], norms + screen.norms[first + 3]
    for column in range(len(tile)):
        values = load(tile, (column, 0), TILE)
        a, b = fma(values, factors[first, column], a), fma(values, factors[first + 1, column], b)
        c = fma(values, factors[first + 2, column], c)
        d = fma(values, factors[first + 3, column], d)
    return a, b, c, d


@kernel(inline=True)
def store_group_bounds(
    screen: Screen, tile: int, first: int, rooted: bool, out: Floats, at: tuple[int, int]
) -> None:
    """As `store_group_distances`, but never above the true ones, and squared unless `rooted`."""
    norms, (row, start) = load(screen.norms, tile * TILE, TILE), at
    a, b, c, d = _group_bounds(screen.tiles[tile], norms, screen, first)
    unit = 1 / screen.scale
    store(out, (row, start), _unscaled(a, unit, rooted))
    store(out, (row + 1, start), _unscaled(b, unit, rooted))
    store(out, (row + 2, start), _unscaled(c, unit, rooted))
    store(out, (row + 3, start), _unscaled(d, unit, rooted))


@kernel(inline=True)
def _unscaled(squares: Vector, unit: float, rooted: bool) -> Vector:
    squares = maximum(squares, 0.0)
    if rooted:
        return convert(sqrt(squares), np.float64) * unit
    return convert(squares, np.float64) * (unit * unit)


def nearest_points(rows: Floats, points: Floats) -> Ints:
    """Each row's nearest point, or UNDECIDED where float32 cannot tell which it is.

    A point's index takes the place of its distance's lowest bits, so this suits up to a few
    thousand points.
    """
    (count, columns), screen = points.shape, make_screen(points)
    index_mask, greatest_norm = 2 ** (count - 1).bit_length() - 1, float(screen.norms[:count].max())
    nearest = np.empty(len(rows) + TILE, np.int32)

    def search(start: int, stop: int) -> None:
        tile = aligned_empty((columns, TILE), np.float32)
        _nearest(rows[start:stop], screen, count, index_mask, greatest_norm, tile, nearest[start:])

    map_blocks(search, len(rows), TILE * (1 + 2**20 // (count * (columns + 8))))
    return nearest[: len(rows)]


@kernel
def _nearest(
    rows: Floats,
    screen: Screen,
    count: int,
    index_mask: int,
    greatest_norm: float,
    tile: Floats,
    nearest: Ints,
) -> None:
    for first in range(0, len(rows), TILE):
        positions = minimum(lane_numbers(TILE) + first, len(rows) - 1)
        norms = splat(np.float32(0), TILE)
        for column in range(len(tile)):
            values = convert(gather_column(rows, positions, column), np.float64)
            scaled = convert((values - screen.centre[column]) * screen.scale, np.float32)
            store(tile, (column, 0), scaled)
            norms = fma(scaled, scaled, norms)
        best = second = reinterpret(splat(np.float32(np.inf), TILE), np.int32)
        for point in range(0, count, GROUP):
            a, b, c, d = _group_bounds(tile, norms * (1 - screen.error_rate), screen, point)
            best, second = _two_least(a, point, index_mask, best, second)
            best, second = _two_least(b, point + 1, index_mask, best, second)
            best, second = _two_least(c, point + 2, index_mask, best, second)
            best, second = _two_least(d, point + 3, index_mask, best, second)
        lower = reinterpret(best, np.float32)
        error = (norms + greatest_norm) * (2.1 * screen.error_rate) + 4 * UNDERFLOW
        upper = lower + fma(absolute(lower), 8 * (index_mask + 1) * _ROUNDING, error)
        is_decided = reinterpret(second, np.float32) > upper  # never, after an overflow
        store(
            nearest, first, select(is_decided, best & index_mask, splat(np.int32(UNDECIDED), TILE))
        )


@kernel(inline=True)
def _two_least(
    bounds: Vector, index: int, index_mask: int, best: Vector, second: Vector
) -> tuple[Vector, Vector]:
    """The two least bounds so far, as integers whose lowest bits hold the point's index.

    Floats sort as their bits do unless both are negative, and then the row is undecided anyway.
    """
    keys = (reinterpret(bounds, np.int32) & ~index_mask) | index
    return minimum(best, keys), minimum(second, maximum(best, keys))
