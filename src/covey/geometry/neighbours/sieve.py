"""A first, coarser screen for many columns: 16-bit products run over twice as fast as float32.

A point on the screen is coded as its length and its direction, the latter in integers. The
product of two codes, plus what their rounding can hide, bounds their distance from below.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import Vector, convert, lane_bits, load, lowest_bit, splat
from covey.geometry.int16 import pair_products
from covey.geometry.neighbours.splits import LEAF
from covey.geometry.tiles import aligned_empty

FEWEST_COLUMNS = 24

_CODE_LENGTH = 32_000.0  # fits int16, and its square fits int32
_PER_PRODUCT = 2 / _CODE_LENGTH**2
_SHRINK = np.float32(1 - 2.0**-18)  # more than the float32 roundings in one bound add up to
_BLOCK_VALUES = 2**18


class Codes(NamedTuple):
    """Tiles of coded points. A packet's queries make one such tile."""

    words: Ints  # (tiles, ceil(d / 2), LEAF) int32, each two columns of a direction
    lengths: Floats  # (tiles, LEAF) float32


def empty_codes(tiles: int, columns: int) -> Codes:
    words = aligned_empty((tiles, (columns + 1) // 2, LEAF), np.int32)
    return Codes(words, np.empty((tiles, LEAF), np.float32))


def encode_tiles(tiles: Floats) -> Codes:
    codes = empty_codes(*tiles.shape[:2])
    block = _BLOCK_VALUES // tiles[0].size + 1
    map_blocks(lambda start, stop: _encode_tiles(tiles, codes, start, stop), len(tiles), block)
    return codes


@kernel
def _encode_tiles(tiles: Floats, codes: Codes, start: int, stop: int) -> None:
    for tile in range(start, stop):
        for lane in range(LEAF):
            encode(tiles[tile], lane, codes, tile)


@kernel(inline=True)
def encode(columns: Floats, lane: int, codes: Codes | None, tile: int) -> None:
    """Code one lane of `columns` (d, LEAF) into the same lane of a tile."""
    if codes is None:
        return
    squares = 0.0
    for column in range(len(columns)):
        squares += np.float64(columns[column, lane]) ** 2
    codes.lengths[tile, lane] = math.sqrt(squares)
    factor = _CODE_LENGTH / math.sqrt(squares) if squares else 0.0
    for word in range(codes.words.shape[1]):
        low = columns[2 * word, lane] * factor
        high = columns[2 * word + 1, lane] * factor if 2 * word + 1 < len(columns) else 0.0
        codes.words[tile, word, lane] = int(np.rint(low)) & 0xFFFF | int(np.rint(high)) << 16


@kernel(inline=True)
def sift(codes: Codes | None, tile: int, queries: Any, limits: Floats, lanes: int) -> int:
    """Those of `lanes` whose query may be within its limit of some point of the tile.

    `queries` are the packet's codes, which exist if the tree's do.
    """
    if codes is None:
        return lanes
    words, lengths = codes.words.shape[1], load(codes.lengths, (tile, 0), LEAF)
    # Rounding moves each code by at most half the root of the number of columns.
    hidden = np.int32(math.sqrt(2 * words) * _CODE_LENGTH + 2 * words)
    kept = 0
    while lanes:  # two queries at a time share each load of the tile
        one = lowest_bit(lanes)
        lanes &= lanes - 1
        other = lowest_bit(lanes) if lanes else one
        lanes &= lanes - 1
        ones = others = splat(hidden, LEAF)
        for word in range(words):
            points = load(codes.words, (tile, word, 0), LEAF)
            ones += pair_products(points, splat(queries.words[0, word, one], LEAF))
            others += pair_products(points, splat(queries.words[0, word, other], LEAF))
        kept |= _may_reach(ones, lengths, queries.lengths[0, one], limits[one]) << one
        kept |= _may_reach(others, lengths, queries.lengths[0, other], limits[other]) << other
    return kept


@kernel(inline=True)
def _may_reach(products: Vector, lengths: Vector, length: float, limit: float) -> bool:
    across = lengths * _SHRINK - convert(products, np.float32) * (length * _PER_PRODUCT)
    return lane_bits(lengths * across + length * length * _SHRINK <= limit) != 0
