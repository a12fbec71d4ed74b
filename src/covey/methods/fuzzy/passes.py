"""The passes over a part that fuzzy c-means asks of any engine. Centres are offsets in `space`."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.threads import map_blocks, map_threads
from covey.engines.rows import Part, gpu_version
from covey.geometry.tiles import GROUP, TILE, aligned_empty, tiled_weights, to_tiles
from covey.methods.fuzzy.kernels import CHUNK, add_scores, add_weighted_rows, fill_memberships
from covey.methods.kmeans.passes import CentreSpace

on_gpu = gpu_version("covey.methods.fuzzy.gpu")


class Block(NamedTuple):
    """A run of a part's rows, laid out for the kernels."""

    rows: slice
    tiles: Floats
    weights: Floats  # 0 in the last tile's spare lanes

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None, start: int = 0) -> "Block":
        rows = slice(start, start + len(values))
        return cls(rows, to_tiles(values, padding=0.0), tiled_weights(weights, len(values)))

    def memberships(self, centres: Floats, m: float, out: Floats | None = None) -> Floats:
        if out is None:
            out = np.empty((self.rows.stop - self.rows.start, len(centres)))
        fill_memberships(self.tiles, centres, m, _scratch(len(centres)), out)
        return out


@on_gpu
def weighted_sums(part: Part, space: CentreSpace, centres: Floats, m: float) -> Floats:
    """(k, d + 1): the sums of the rows weighted by membership ** m, then of those weights."""
    k, columns = centres.shape

    def add(block: Block) -> Floats:
        powers = _scratch(k, CHUNK + 8)  # rows a power of two apart would share cache sets
        sums = np.zeros((len(powers), columns + 1))
        add_weighted_rows(block.tiles, block.weights, centres, m, powers, sums)
        return sums[:k]

    return reduce(np.add, map_threads(add, _blocks(part, space, k)))


@on_gpu
def memberships(part: Part, space: CentreSpace, centres: Floats, m: float) -> Floats:
    out = np.empty((len(part.values), len(centres)))
    blocks = _blocks(part, space, len(centres))
    map_threads(lambda block: block.memberships(centres, m, out[block.rows]), blocks)
    return out


@on_gpu
def greatest_change(
    part: Part, space: CentreSpace, before: Floats, after: Floats, m: float
) -> tuple[float, int]:
    """The most that any membership of a row with weight changes, and that row's position."""

    def compare(block: Block) -> tuple[float, int]:
        changes = block.memberships(before, m)
        changes -= block.memberships(after, m)
        changes[block.weights[: len(changes)] == 0] = 0
        worst = int(np.abs(changes, out=changes).argmax())
        return float(changes.flat[worst]), part.start + block.rows.start + worst // len(after)

    return max(map_threads(compare, _blocks(part, space, len(after))))


@on_gpu
def score_sums(part: Part, space: CentreSpace, centres: Floats, m: float) -> Floats:
    """Weighted sums over the rows: of the objective, u ** 2, -u log u, and 1."""

    def add(block: Block) -> tuple[float, ...]:
        return add_scores(block.tiles, block.weights, centres, m, _scratch(len(centres)))

    return np.sum(map_threads(add, _blocks(part, space, len(centres))), axis=0)


def _blocks(part: Part, space: CentreSpace, k: int) -> list[Block]:
    key = "fuzzy", k, space.key
    if key not in part.scratch:
        n_rows, columns = part.values.shape
        # Blocks outweigh Python's overhead, but are short enough to share out and to interrupt.
        least, most = (work // (k * (columns + 8)) for work in (2**20, 2**24))
        size = CHUNK * (1 + min(max(n_rows // 32, least), most) // CHUNK)

        def lay_out(start: int, stop: int) -> Block:
            weights = None if part.weights is None else part.weights[start:stop]
            return Block.of(space.relative(part.values[start:stop]), weights, start)

        part.scratch[key] = map_blocks(lay_out, n_rows, size)
    return part.scratch[key]


def _scratch(k: int, lanes: int = TILE) -> Floats:
    return aligned_empty((k + -k % GROUP, lanes))
