"""Reduced distances between all pairs of points, equal to the bit to what the tree measures."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.geometry.padded import mirror_tile, padded_width
from covey.geometry.tile_groups import GROUP, store_group_distances
from covey.geometry.tiles import TILE, aligned_empty

_BLOCK_WORK = 2**23
_MIRRORED_COLUMNS = 6  # with fewer, measuring a pair again is quicker than copying it


def reduced_distances(queries: Floats, points: Floats, manhattan: bool) -> Floats:
    """(queries, padded width), from float64 rows. The spare columns repeat the last point."""
    count, columns = points.shape
    distances = aligned_empty((len(queries) + GROUP, padded_width(count)))
    mirrored = queries is points and columns >= _MIRRORED_COLUMNS

    def measure(*span: int) -> None:
        _measure(queries, points, manhattan, mirrored, span, np.empty((columns, TILE)), distances)

    map_blocks(measure, distances.shape[1], (_BLOCK_WORK // (queries.size * TILE + 1) + 1) * TILE)
    return distances[: len(queries)]


@kernel
def _measure(
    queries: Floats,
    points: Floats,
    manhattan: bool,
    mirrored: bool,
    span: tuple[int, ...],
    tile: Floats,
    out: Floats,
) -> None:
    for start in range(span[0], span[1], TILE):
        for lane in range(TILE):
            point = points[min(start + lane, len(points) - 1)]
            for column in range(len(tile)):
                tile[column, lane] = point[column]
        stop = min(start + TILE, len(queries)) if mirrored else len(queries)
        for first in range(0, stop, GROUP):
            store_group_distances(tile, queries, first, manhattan, out, (first, start), False)
        if mirrored:
            for first in range(0, start, TILE):
                mirror_tile(out, first, start, stop)
