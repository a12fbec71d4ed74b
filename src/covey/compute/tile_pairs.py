"""Distances from a tile to two points at once, which share the loads and overlap their sums."""

from covey.arrays import Floats
from covey.compute.kernel import kernel
from covey.compute.tiles import TILE
from covey.compute.vector import Vector, absolute, fma, load, splat


@kernel(inline=True)
def squared_distances_to_two(
    tiles: Floats, tile: int, points: Floats, point: int
) -> tuple[Vector, Vector]:
    """From each row of a tile to `points[point]`, and to the next point if there is one."""
    following = min(point + 1, len(points) - 1)
    first = second = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        values = load(tiles, (tile, column, 0), TILE)
        gaps = values - points[point, column]
        first = fma(gaps, gaps, first)
        gaps = values - points[following, column]
        second = fma(gaps, gaps, second)
    return first, second


@kernel(inline=True)
def manhattan_distances_to_two(
    tiles: Floats, tile: int, points: Floats, point: int
) -> tuple[Vector, Vector]:
    following = min(point + 1, len(points) - 1)
    first = second = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        values = load(tiles, (tile, column, 0), TILE)
        first += absolute(values - points[point, column])
        second += absolute(values - points[following, column])
    return first, second
