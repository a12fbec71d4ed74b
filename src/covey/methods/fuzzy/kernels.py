"""Fuzzy c-means on tiles of rows.

Let r be the ratio of a row's least squared distance to its squared distance from a centre. Its
affinity for that centre is r ** (1 / (m - 1)), and its membership is that over the sum of its
affinities, the normaliser. Ratios and affinities lie in 0..1, so nothing overflows however near m
is to 1. "Powers" are memberships to the power m, by which rows are weighted.

Scratch arrays have a row for each centre, rounded up to whole groups.
"""

import math

import numpy as np

from covey.core.arrays import Floats
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.vector import Vector, fma, load, minimum, select, splat, store, total
from covey.core.vector_math import exp, log
from covey.geometry.tiles import GROUP, TILE, store_group_distances

CHUNK = 128  # rows whose powers are held at once, in the fastest cache

MOST_LOG_SCALE = 100.0  # caps the common factor in `_power_scale`, so that no sum overflows


@kernel
def add_weighted_rows(
    tiles: Floats, weights: Floats, centres: Floats, m: float, powers: Floats, sums: Floats
) -> None:
    """Add each row, weighted by membership ** m, to `sums` (k, d + 1); the last column is weight.

    `powers` is scratch for CHUNK rows, and `sums` has as many rows as it has.
    """
    k, columns = centres.shape
    for first in range(0, len(tiles), CHUNK // TILE):
        count = min(CHUNK // TILE, len(tiles) - first)
        for tile in range(first, first + count):
            lane = (tile - first) * TILE
            nearest = _fill_squares(tiles, tile, centres, powers, lane)
            normaliser = splat(0.0, TILE)
            for centre in range(k):
                ratio, affinity = _affinity(nearest, load(powers, (centre, lane), TILE), m)
                store(powers, (centre, lane), affinity * ratio)  # affinity ** m
                normaliser += affinity
            scale = _power_scale(normaliser, k, m) * load(weights, tile * TILE, TILE)
            for centre in range(k):
                store(powers, (centre, lane), load(powers, (centre, lane), TILE) * scale)
        for column in range(0, columns + 1, 2):
            for centre in range(0, k, GROUP):
                _add_products(tiles[first : first + count], powers, centre, column, sums)


@kernel
def fill_memberships(
    tiles: Floats, centres: Floats, m: float, scratch: Floats, memberships: Floats
) -> None:
    """Fill `memberships` (rows, k)."""
    for tile in range(len(tiles)):
        _tile_memberships(tiles, tile, centres, m, scratch)
        for lane in range(min(TILE, len(memberships) - tile * TILE)):
            for centre in range(len(centres)):
                memberships[tile * TILE + lane, centre] = scratch[centre, lane]


@kernel
def add_scores(
    tiles: Floats, weights: Floats, centres: Floats, m: float, scratch: Floats
) -> tuple[float, float, float, float]:
    """Weighted sums over the rows: of the objective, u ** 2, -u log u, and 1."""
    objective = squares = entropy = weight = splat(0.0, TILE)
    for tile in range(len(tiles)):
        nearest, normaliser = _tile_memberships(tiles, tile, centres, m, scratch)
        row_weights = load(weights, tile * TILE, TILE)
        objective += row_weights * nearest * exp(log(normaliser) * (1 - m))
        weight += row_weights
        for centre in range(len(centres)):
            memberships = load(scratch, (centre, 0), TILE)
            squares += row_weights * memberships * memberships
            entropy -= row_weights * memberships * log(memberships)
    return total(objective), total(squares), total(entropy), total(weight)


@kernel(inline=True)
def _tile_memberships(
    tiles: Floats, tile: int, centres: Floats, m: float, memberships: Floats
) -> tuple[Vector, Vector]:
    """Fill `memberships` (k, TILE). Returns each row's least squared distance and normaliser."""
    nearest = _fill_squares(tiles, tile, centres, memberships, 0)
    normaliser = splat(0.0, TILE)
    for centre in range(len(centres)):
        _, affinity = _affinity(nearest, load(memberships, (centre, 0), TILE), m)
        store(memberships, (centre, 0), affinity)
        normaliser += affinity
    scale = 1.0 / normaliser
    for centre in range(len(centres)):
        store(memberships, (centre, 0), load(memberships, (centre, 0), TILE) * scale)
    return nearest, normaliser


@kernel(inline=True)
def _fill_squares(tiles: Floats, tile: int, centres: Floats, squares: Floats, lane: int) -> Vector:
    """Store a tile's squared distances to each centre from `lane` on, and return the least."""
    for centre in range(0, len(centres), GROUP):
        store_group_distances(tiles[tile], centres, centre, False, squares, (centre, lane))
    nearest = splat(np.inf, TILE)
    for centre in range(len(centres)):
        nearest = minimum(nearest, load(squares, (centre, lane), TILE))
    return nearest


@kernel(inline=True)
def _affinity(nearest: Vector, squares: Vector, m: float) -> tuple[Vector, Vector]:
    """The ratio and the affinity. A row that lies on several centres is split evenly among them."""
    ratio = select(squares <= nearest, 1.0, nearest / squares)
    if m == 2:
        return ratio, ratio
    return ratio, select(ratio == 0.0, 0.0, exp(log(ratio) * (1 / (m - 1))))


@kernel(inline=True)
def _power_scale(normaliser: Vector, k: int, m: float) -> Vector:
    """normaliser ** -m, times a factor common to all rows so that a large m does not underflow."""
    if m == 2:
        return 1.0 / (normaliser * normaliser)
    return exp(minimum((math.log(k) - log(normaliser)) * m, MOST_LOG_SCALE))


@kernel(inline=True)
def _add_products(tiles: Floats, powers: Floats, centre: int, column: int, sums: Floats) -> None:
    """Two columns of `sums` for a group of centres: eight sums, which stay in registers."""
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0, LANES_64)
    for tile in range(len(tiles)):
        for lane in range(0, TILE, LANES_64):
            left = _column_or_ones(tiles, tile, column, lane)
            right = _column_or_ones(tiles, tile, column + 1, lane)
            power = load(powers, (centre, tile * TILE + lane), LANES_64)
            a0, a1 = fma(power, left, a0), fma(power, right, a1)
            power = load(powers, (centre + 1, tile * TILE + lane), LANES_64)
            b0, b1 = fma(power, left, b0), fma(power, right, b1)
            power = load(powers, (centre + 2, tile * TILE + lane), LANES_64)
            c0, c1 = fma(power, left, c0), fma(power, right, c1)
            power = load(powers, (centre + 3, tile * TILE + lane), LANES_64)
            d0, d1 = fma(power, left, d0), fma(power, right, d1)
    for offset, (on_left, on_right) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
        sums[centre + offset, column] += total(on_left)
        if column < tiles.shape[1]:
            sums[centre + offset, column + 1] += total(on_right)


@kernel(inline=True)
def _column_or_ones(tiles: Floats, tile: int, column: int, lane: int) -> Vector:
    if column < tiles.shape[1]:
        return load(tiles, (tile, column, lane), LANES_64)
    return splat(1.0, LANES_64)
