"""Every row's distance to every centre."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.core.vector import store
from covey.engines.rows import Part
from covey.geometry.tiles import TILE, aligned_empty, load_tile
from covey.methods.kmeans.exact import as_distances, gather_tile, tile_ranks
from covey.methods.kmeans.passes import Space, on_gpu

_BLOCK_WORK = 2**22


@on_gpu
def distances_to_centres(part: Part, space: Space, centres: Floats) -> Floats:
    """(rows, k), in the rows' own dtype."""
    values, (k, columns) = space.relative(part.values), centres.shape
    size = len(values) * k * part.values.itemsize
    require_memory(size, f"A table of distances to {k:,} centres", "Pass fewer rows at a time.")
    distances = np.empty((len(values), k), part.values.dtype)

    def fill_block(start: int, stop: int) -> None:
        rows = np.arange(start, stop + TILE, dtype=np.uint32)
        tile, found = aligned_empty((1, columns, TILE)), np.empty((k, TILE))
        _fill(values, rows, centres, space.manhattan, tile, found, distances[start:stop])

    map_blocks(fill_block, len(values), (_BLOCK_WORK // (k * (columns + 8) * TILE) + 1) * TILE)
    return distances


@kernel
def _fill(
    values: Floats,
    rows: Ints,
    centres: Floats,
    manhattan: bool,
    tile: Floats,
    found: Floats,
    distances: Floats,
) -> None:
    for first in range(0, len(distances), TILE):
        gather_tile(values, load_tile(rows, first, len(distances)), tile)
        for centre in range(len(centres)):
            ranks = tile_ranks(tile, np.int64(0), centres, centre, manhattan)
            store(found, (centre, 0), as_distances(ranks, manhattan))
        for lane in range(min(TILE, len(distances) - first)):
            for centre in range(len(centres)):
                distances[first + lane, centre] = found[centre, lane]
