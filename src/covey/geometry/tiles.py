"""Distance tiles: rows laid out column by column, so that each lane of a vector holds one row."""

import math

import numpy as np

from covey.core.arrays import Floats
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.vector import Vector, absolute, fma, load, splat

# Four registers of rows keep the arithmetic units busy while each sum waits on its last step.
TILE = 4 * LANES_64


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, _to_cache_line(buffer))


@kernel
def _to_cache_line(buffer: np.ndarray) -> int:
    """Python takes several times as long to find an array's address."""
    return -int(np.int64(buffer.ctypes.data)) % 64


def to_tiles(rows: Floats, padding: float = np.inf) -> Floats:
    """Rows (n, d) as float64 tiles (ceil(n / TILE), d, TILE). Spare lanes hold `padding`."""
    whole, spare = divmod(len(rows), TILE)
    columns = rows.shape[1]
    tiles = aligned_empty((whole + (spare > 0), columns, TILE))
    tiles[:whole] = rows[: whole * TILE].reshape(whole, TILE, columns).transpose(0, 2, 1)
    if spare:
        tiles[whole] = padding
        tiles[whole, :, :spare] = rows[whole * TILE :].T
    return tiles


def tiled_weights(weights: Floats | None, n_rows: int) -> Floats:
    """A weight for each lane of the rows' tiles: 1 if none are given, and 0 in the spare lanes."""
    padded = np.zeros(n_rows + -n_rows % TILE)
    padded[:n_rows] = 1 if weights is None else weights
    return padded


@kernel(inline=True)
def squared_distances(tiles: Floats, tile: int, points: Floats, point: int) -> Vector:
    """From each row of one tile to `points[point]`."""
    sums = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        gaps = load(tiles, (tile, column, 0), TILE) - points[point, column]
        sums = fma(gaps, gaps, sums)
    return sums


@kernel(inline=True)
def manhattan_distances(tiles: Floats, tile: int, points: Floats, point: int) -> Vector:
    """From each row of one tile to `points[point]`."""
    sums = splat(0.0, TILE)
    for column in range(tiles.shape[1]):
        sums += absolute(load(tiles, (tile, column, 0), TILE) - points[point, column])
    return sums
