"""Lower bounds on Euclidean distances from float32 dot products, at a third of the cost."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import Vector, convert, fma, load, maximum, splat, sqrt, store
from covey.geometry.rounding import rough_middle
from covey.geometry.tiles import TILE, aligned_empty

SCREEN_COLUMNS = 12  # with fewer, exact distances cost little more
UNDERFLOW = 2.0**-100


class Screen(NamedTuple):
    """Points centred, scaled into -1..1, rounded to float32 and padded to whole tiles."""

    points: Floats
    tiles: Floats
    norms: Floats  # squared, less all the rounding that a pair can meet
    centre: Floats
    scale: float


NO_SCREEN = Screen(
    np.empty((0, 0), np.float32),
    np.empty((0, 0, 0), np.float32),
    np.empty(0, np.float32),
    np.empty(0),
    0.0,
)


def make_screen(points: Floats) -> Screen:
    count, columns = points.shape
    centre = rough_middle(points)
    centred = points - centre
    extent = max(centred.max(), -centred.min()) or 1.0
    tiles = aligned_empty((-(-count // TILE), columns, TILE), np.float32)
    narrow = np.zeros((len(tiles) * TILE, columns), np.float32)
    np.divide(centred, extent, out=narrow[:count], casting="same_kind")
    tiles[:] = narrow.reshape(-1, TILE, columns).transpose(0, 2, 1)
    norms = np.einsum("ij,ij->i", narrow, narrow, dtype=np.float64)
    norms = norms * (1 - (columns + 16) * 2.0**-23) - UNDERFLOW
    return Screen(narrow, tiles, norms.astype(np.float32), centre, float(extent))


@kernel(inline=True)
def store_group_bounds(
    screen: Screen, tile: int, first: int, rooted: bool, out: Floats, at: tuple[int, int]
) -> None:
    """As `store_group_distances`, but never above the true ones, and squared unless `rooted`."""
    points, last = screen.points, len(screen.points) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = splat(np.float32(0), TILE)
    for column in range(points.shape[1]):
        values = load(screen.tiles, (tile, column, 0), TILE)
        a, b = fma(values, points[first, column], a), fma(values, points[second, column], b)
        c, d = fma(values, points[third, column], c), fma(values, points[fourth, column], d)
    row, start = at
    store(out, (row, start), _bounds(screen, tile, first, a, rooted))
    store(out, (row + 1, start), _bounds(screen, tile, second, b, rooted))
    store(out, (row + 2, start), _bounds(screen, tile, third, c, rooted))
    store(out, (row + 3, start), _bounds(screen, tile, fourth, d, rooted))


@kernel(inline=True)
def _bounds(screen: Screen, tile: int, point: int, products: Vector, rooted: bool) -> Vector:
    norms = load(screen.norms, tile * TILE, TILE) + screen.norms[point]
    squares = maximum(fma(products, -2.0, norms), 0.0)
    if rooted:
        return convert(sqrt(squares), np.float64) * screen.scale
    return convert(squares, np.float64) * (screen.scale * screen.scale)
