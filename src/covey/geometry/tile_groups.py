"""Distances from a tile to several points at once, which is half as fast again as one by one.

Half a tile against four points makes eight running sums: enough to keep the arithmetic units
busy, and few enough to stay in registers.
"""

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import Vector, absolute, fma, load, splat, store
from covey.geometry.tiles import TILE

GROUP = 4
HALF_TILE = TILE // 2


@kernel(inline=True)
def group_distances(
    tile: Floats, lane: int, points: Floats, first: int, manhattan: bool, fused: bool = True
) -> tuple[Vector, Vector, Vector, Vector]:
    """Squared or Manhattan distances from half a tile (d, TILE) to GROUP points from `first` on.

    Past the last point, they repeat it. Unless `fused`, each square is rounded before it is added.
    """
    last = len(points) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    a = b = c = d = splat(0.0, HALF_TILE)
    for column in range(len(tile)):
        values = load(tile, (column, lane), HALF_TILE)
        a = _add_gaps(a, values - points[first, column], manhattan, fused)
        b = _add_gaps(b, values - points[second, column], manhattan, fused)
        c = _add_gaps(c, values - points[third, column], manhattan, fused)
        d = _add_gaps(d, values - points[fourth, column], manhattan, fused)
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
def _add_gaps(sums: Vector, gaps: Vector, manhattan: bool, fused: bool) -> Vector:
    if manhattan:
        return sums + absolute(gaps)
    return fma(gaps, gaps, sums) if fused else sums + gaps * gaps
