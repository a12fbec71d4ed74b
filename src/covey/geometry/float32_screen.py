"""Lower bounds on Euclidean distances in float32, at a third of the cost of exact distances.

A screen is a cheap first test: it rules most pairs out, and the caller measures the rest exactly.
Points are first centred and scaled into -1..1, so that no offset or unit costs any precision.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    absolute,
    convert,
    fma,
    gather_column,
    lane_numbers,
    load,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    select,
    splat,
    sqrt,
    store,
)
from covey.geometry.moments import approximate_median
from covey.geometry.tiles import GROUP, HALF_TILE, TILE, aligned_empty, group_indices

SCREEN_COLUMNS = 12  # with fewer, exact distances cost little more
UNDERFLOW = 2.0**-100  # more than underflow can take from a squared distance
UNDECIDED = -1
MOST_POINTS = 4096  # for `nearest_points`; with more, too many rows would be undecided

_ROUNDING = 2.0**-24
_FAR = 1e30  # beyond this, a squared distance may have overflowed
_LEAST_EXTENT = 1e-150  # keeps the square of the scale finite
_BLOCK_VALUES = 2**17
_ROWS_AHEAD = 64


class Float32Screen(NamedTuple):
    """Points as `(point - centre) * scale`. The arrays are padded with infinitely far points."""

    tiles: Floats  # (tiles, d, TILE)
    factors: Floats  # (points, d): the same values times -2
    norms: Floats  # (points,) squared, less the point's share of a pair's rounding error
    centre: Floats
    scale: float
    error_rate: float  # of a squared distance, as a share of the pair's squared norms


_EMPTY = np.empty((0, 0, 0), np.float32)
NO_SCREEN = Float32Screen(_EMPTY, _EMPTY.reshape(0, 0), _EMPTY.ravel(), np.empty(0), 0.0, 0.0)


def make_screen(
    points: Floats, scaling: tuple[Floats, float] | None = None, tiled: bool = True
) -> Float32Screen:
    """Without `tiled` no tiles are made, so the points can only be compared with other tiles."""
    count, columns = points.shape
    centre, scale = scaling or fit_scaling(points, points)
    tiles = scaled_tiles(points, centre, scale, TILE) if tiled else _EMPTY
    padded, error_rate = count + -count % TILE + GROUP, (3 * columns + 32) * _ROUNDING
    factors, norms = np.zeros((padded, columns), np.float32), np.full(padded, np.inf, np.float32)
    with np.errstate(over="ignore"):  # a point too far for float32 is infinitely far
        scaled = points - centre
        scaled *= scale
        np.multiply(scaled, -2, out=factors[:count])
        norms[:count] = np.einsum("ij,ij->i", scaled, scaled) * (1 - error_rate) - UNDERFLOW
    return Float32Screen(tiles, factors, norms, centre, scale, error_rate)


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
        for lane in range(0, lanes, HALF_TILE):
            first, last = tile * lanes + lane, len(points) - 1
            rows = minimum(lane_numbers(HALF_TILE) + first, last)
            for column in range(columns):
                # The processor cannot predict gathers, so each step prefetches part of later rows.
                later = min(first + _ROWS_AHEAD + (column & (HALF_TILE - 1)), last)
                prefetch(points, (later, column & -HALF_TILE))
                values = convert(gather_column(points, rows, column), np.float64)
                scaled = (values - centre[column]) * scale
                store(tiles, (tile, column, lane), convert(scaled, tiles.dtype))


@kernel(inline=True)
def _group_bounds(
    tile: Floats, norms: Vector, screen: Float32Screen, first: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Lower bounds on the scaled squared distances from a tile to GROUP points from `first` on."""
    factors, (i, j, k, m) = screen.factors, group_indices(first)
    a, b = norms + screen.norms[i], norms + screen.norms[j]
    c, d = norms + screen.norms[k], norms + screen.norms[m]
    for column in range(len(tile)):
        values = load(tile, (column, 0), TILE)
        a, b = fma(values, factors[i, column], a), fma(values, factors[j, column], b)
        c, d = fma(values, factors[k, column], c), fma(values, factors[m, column], d)
    return a, b, c, d


@kernel(inline=True)
def store_group_bounds(
    screen: Float32Screen, tile: int, first: int, rooted: bool, out: Floats, at: tuple[int, int]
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


def nearest_points(rows: Floats, points: Floats) -> tuple[Ints, Ints]:
    """Each row's nearest point, and the positions of the rows for which float32 cannot tell."""
    (count, columns), screen = points.shape, make_screen(points, tiled=False)
    nearest = np.empty(len(rows) + TILE, np.int32)

    def search(start: int, stop: int) -> Ints:
        tiles = aligned_empty((-(-(stop - start) // TILE), columns, TILE), np.float32)
        _fill_tiles(rows[start:stop], screen.centre, screen.scale, tiles)
        nearest_in_tiles(tiles, screen, count, nearest[start:])
        return start + np.flatnonzero(nearest[start:stop] == UNDECIDED)

    block = min(2**24 // (count * (columns + 8)), 4 * _BLOCK_VALUES // columns)
    undecided = map_blocks(search, len(rows), TILE * (1 + block // TILE))
    return nearest[: len(rows)], np.concatenate(undecided)


@kernel
def nearest_in_tiles(tiles: Floats, screen: Float32Screen, count: int, nearest: Ints) -> None:
    """Fill in each row's nearest of the screen's `count` points, or UNDECIDED.

    The tiles must have the screen's scaling. A point's index takes the place of its distance's
    lowest bits, which limits the number of points.
    """
    index_mask, rate = 0, screen.error_rate
    while index_mask < count - 1:
        index_mask = 2 * index_mask + 1
    for tile in range(len(tiles)):
        norms = splat(np.float32(0), TILE)
        for column in range(tiles.shape[1]):
            values = load(tiles, (tile, column, 0), TILE)
            norms = fma(values, values, norms)
        best = second = reinterpret(splat(np.float32(np.inf), TILE), np.int32)
        for point in range(0, count, GROUP):
            a, b, c, d = _group_bounds(tiles[tile], norms * (1 - rate), screen, point)
            best, second = _two_least(a, point, index_mask, best, second)
            best, second = _two_least(b, point + 1, index_mask, best, second)
            best, second = _two_least(c, point + 2, index_mask, best, second)
            best, second = _two_least(d, point + 3, index_mask, best, second)
        # A bound is low by at most 2 * rate * both norms, and the point's norm is at most twice
        # the row's plus twice the squared distance.
        lower = reinterpret(best, np.float32)
        error = fma(norms, 6.5 * rate, 4 * UNDERFLOW)
        upper = lower + fma(absolute(lower), 5 * rate + 8 * (index_mask + 1) * _ROUNDING, error)
        is_decided = (reinterpret(second, np.float32) > upper) & (upper < _FAR)
        undecided = splat(np.int32(UNDECIDED), TILE)
        store(nearest, tile * TILE, select(is_decided, best & index_mask, undecided))


@kernel(inline=True)
def _two_least(
    bounds: Vector, index: int, index_mask: int, best: Vector, second: Vector
) -> tuple[Vector, Vector]:
    """The two least bounds so far, as integers whose lowest bits hold the point's index.

    Floats sort as their bits do unless both are negative, and then the row is undecided anyway.
    """
    keys = (reinterpret(bounds, np.int32) & ~index_mask) | index
    return minimum(best, keys), minimum(second, maximum(best, keys))
