"""Finds the few blocks of points that can hold a point's nearest, and measures those exactly.

Every pair gets a lower bound on its distance, from the tensor cores if that is Euclidean. Only the
least bound in each block is kept. The blocks with the least are then measured in float64.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch.nn.functional import pad

from covey.engines.gpu.device import ceil_div
from covey.engines.gpu.distances import PADDING, by_columns, distance_tile
from covey.engines.gpu.products import (
    LONGEST,
    centred,
    factors,
    first_factors,
    greatest_error,
    product_tile,
)

BLOCK = tl.constexpr(128)
_SLICE = tl.constexpr(32)  # blocks that one program looks at, so that few queries fill a GPU
_ROUND_DOWN = tl.constexpr(1 - 2.0**-22)
_FLOAT32_REACH = tl.constexpr(1e37)


class Shortlist(NamedTuple):
    """Distances are squared unless Manhattan, as an Index's are."""

    points: torch.Tensor  # (queries, length) ascending
    distances: torch.Tensor  # (queries, length), at least each point's floor, or infinite
    beyond: torch.Tensor  # (queries,) every point that is not listed is farther than this


class Shortlister:
    def __init__(self, points: torch.Tensor, manhattan: bool) -> None:
        self._across, self._manhattan = by_columns(points), manhattan
        self.blocks = ceil_div(len(points), BLOCK.value)
        offsets = centred(points)
        radii = offsets.norm(dim=1, keepdim=True)
        reach = radii.max().minimum(16 * radii.median()).clamp(min=1e-150)
        self._factors, self._unit = None, reach
        if not manhattan:
            # Clipping outliers to a ball only shortens distances, and keeps the rest's precision.
            offsets *= LONGEST / radii.maximum(reach)
            lengths = offsets.square().sum(dim=1)
            self._factors = factors(offsets, lengths - greatest_error(lengths, points.shape[1]))
            self._unit = (reach / LONGEST) ** 2

    def shortlist(
        self, queries: torch.Tensor, size: int, floors: torch.Tensor, groups: torch.Tensor
    ) -> Shortlist:
        """`size` blocks for each query, leaving out its own group and infinite floors."""
        floors, groups = pad(floors, (0, PADDING), value=torch.inf), pad(groups, (0, PADDING))
        bounds, blocks = self._bounds(queries, floors, groups).topk(size + 1, largest=False)
        blocks = blocks[:, :size].sort().values
        distances = floors.new_empty((len(queries), size * BLOCK.value))
        _measure_blocks[(len(queries) * size,)](
            *(self._across, self._across.stride(0), queries, blocks, size, floors, groups),
            *(distances, len(self._across), self._manhattan),
            num_warps=1,
        )
        lanes = torch.arange(BLOCK.value, device=queries.device)
        points = (blocks[..., None] * BLOCK.value + lanes).flatten(1)
        return Shortlist(points, distances, bounds[:, size].double() * self._unit)

    def _bounds(
        self, queries: torch.Tensor, floors: torch.Tensor, groups: torch.Tensor
    ) -> torch.Tensor:
        """(queries, blocks + 1) in `_unit`s. The spare block is infinitely far."""
        narrow = (floors / self._unit).clamp(max=_FLOAT32_REACH.value).float() * _ROUND_DOWN.value
        narrow = (narrow - 1 / _FLOAT32_REACH.value).masked_fill(floors == torch.inf, torch.inf)
        bounds = narrow.new_full((len(queries), self.blocks + 1), torch.inf)
        rows = 32 if self._manhattan else 128
        _bound_blocks[(ceil_div(len(queries), rows), ceil_div(self.blocks, _SLICE.value))](
            *(self._across, self._across.stride(0), self._factors, self._unit, queries),
            *(len(queries), narrow, groups, bounds, self.blocks, len(self._across), rows),
            num_stages=2,
        )
        return bounds


@triton.jit(do_not_specialize=["n_queries", "blocks"])
def _bound_blocks(
    across: tl.tensor,
    stride: int,
    sides: tl.tuple,  # the factors, or None for Manhattan distance
    unit: tl.tensor,
    queries: tl.tensor,
    n_queries: int,
    floors: tl.tensor,
    groups: tl.tensor,
    bounds: tl.tensor,
    blocks: int,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    entries, first = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1) * _SLICE
    rows = tl.load(queries + entries, entries < n_queries, 0)
    own_group = tl.load(groups + rows)[:, None]
    if sides is not None:
        mine = first_factors(sides[0], rows, COLUMNS)
        head = tl.load(mine)
    for block in range(first, tl.minimum(first + _SLICE, blocks)):
        others = block * BLOCK + tl.arange(0, BLOCK)
        if sides is not None:
            tile = product_tile(head, mine, sides[1], others, COLUMNS)
        else:
            exact = distance_tile(across + rows, stride, across + others, stride, COLUMNS, True)
            tile = tl.minimum((exact * (1 / tl.load(unit))).to(tl.float32), _FLOAT32_REACH)
            tile = tile * _ROUND_DOWN - 1 / _FLOAT32_REACH
        tile = tl.maximum(tile, tl.load(floors + others)[None, :])
        tile = tl.where(tl.load(groups + others)[None, :] == own_group, float("inf"), tile)
        tl.store(bounds + entries * (blocks + 1) + block, tl.min(tile, 1), entries < n_queries)


@triton.jit(do_not_specialize=["size"])
def _measure_blocks(
    across: tl.tensor,
    stride: int,
    queries: tl.tensor,
    blocks: tl.tensor,
    size: int,
    floors: tl.tensor,
    groups: tl.tensor,
    distances: tl.tensor,
    COLUMNS: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> None:
    entry, lanes = tl.program_id(0), tl.arange(0, BLOCK)
    row = tl.load(queries + entry // size) + tl.arange(0, 1)
    others = tl.load(blocks + entry) * BLOCK + lanes
    tile = distance_tile(across + row, stride, across + others, stride, COLUMNS, MANHATTAN)
    tile = tl.maximum(tile, tl.load(floors + others)[None, :])
    excluded = tl.load(groups + others)[None, :] == tl.load(groups + row)[:, None]
    tl.store(distances + entry * BLOCK + lanes[None, :], tl.where(excluded, float("inf"), tile))
