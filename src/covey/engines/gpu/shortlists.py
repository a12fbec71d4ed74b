"""Finds the few bundles of points that can hold a point's nearest, and measures those exactly.

Every pair gets a lower bound on its distance, from the tensor cores if that is Euclidean. Only the
least bound in each bundle is kept. The bundles with the least are then measured in float64.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch.nn.functional import pad

from covey.engines.gpu.device import tiles
from covey.engines.gpu.distances import PADDING, by_columns, distance_tile
from covey.engines.gpu.products import (
    LONGEST,
    centred,
    factors,
    first_factors,
    greatest_error,
    product_tile,
)

BUNDLE = tl.constexpr(128)
_SLICE = tl.constexpr(32)  # bundles that one program looks at, so that few askers fill a card
_ROUND_DOWN = tl.constexpr(1 - 2.0**-22)
_FLOAT32_REACH = tl.constexpr(1e37)


class Shortlist(NamedTuple):
    """Distances are reduced, as an Index's are."""

    points: torch.Tensor  # (askers, length) ascending
    distances: torch.Tensor  # (askers, length), at least each point's floor; infinite if barred
    beyond: torch.Tensor  # (askers,) every point that is not listed is farther than this


class Shortlister:
    def __init__(self, points: torch.Tensor, manhattan: bool) -> None:
        self._across, self._manhattan = by_columns(points), manhattan
        self.bundles = tiles(len(points), BUNDLE.value)
        offsets = centred(points)
        radii = offsets.norm(dim=1, keepdim=True)
        reach = radii.max().minimum(16 * radii.median()).clamp(min=1e-150)
        self._factors, self._unit = None, reach
        if not manhattan:
            # Drawing outliers in to a ball only shortens distances, and spares the rest's digits.
            offsets *= LONGEST / radii.maximum(reach)
            lengths = offsets.square().sum(dim=1)
            self._factors = factors(offsets, lengths - greatest_error(lengths, points.shape[1]))
            self._unit = (reach / LONGEST) ** 2

    def shortlist(
        self, asking: torch.Tensor, size: int, floors: torch.Tensor, groups: torch.Tensor
    ) -> Shortlist:
        """`size` bundles for each asker. Its own group, and infinite floors, are barred."""
        floors, groups = pad(floors, (0, PADDING), value=torch.inf), pad(groups, (0, PADDING))
        bounds, bundles = self._bounds(asking, floors, groups).topk(size + 1, largest=False)
        bundles = bundles[:, :size].sort().values
        distances = floors.new_empty((len(asking), size * BUNDLE.value))
        _measure_bundles[(len(asking) * size,)](
            *(self._across, self._across.stride(0), asking, bundles, size, floors, groups),
            *(distances, len(self._across), self._manhattan),
            num_warps=1,
        )
        lanes = torch.arange(BUNDLE.value, device=asking.device)
        points = (bundles[..., None] * BUNDLE.value + lanes).flatten(1)
        return Shortlist(points, distances, bounds[:, size].double() * self._unit)

    def _bounds(
        self, asking: torch.Tensor, floors: torch.Tensor, groups: torch.Tensor
    ) -> torch.Tensor:
        """(askers, bundles + 1) in `_unit`s. The spare bundle is infinitely far."""
        narrow = (floors / self._unit).clamp(max=_FLOAT32_REACH.value).float() * _ROUND_DOWN.value
        narrow = (narrow - 1 / _FLOAT32_REACH.value).masked_fill(floors == torch.inf, torch.inf)
        bounds = narrow.new_full((len(asking), self.bundles + 1), torch.inf)
        rows = 32 if self._manhattan else 128
        _bound_bundles[(tiles(len(asking), rows), tiles(self.bundles, _SLICE.value))](
            *(self._across, self._across.stride(0), self._factors, self._unit, asking, len(asking)),
            *(narrow, groups, bounds, self.bundles, len(self._across), rows),
            num_stages=2,
        )
        return bounds


@triton.jit(do_not_specialize=["n_askers", "bundles"])
def _bound_bundles(
    across: tl.tensor,
    stride: int,
    sides: tl.tuple,  # the factors, or None for Manhattan distance
    unit: tl.tensor,
    asking: tl.tensor,
    n_askers: int,
    floors: tl.tensor,
    groups: tl.tensor,
    bounds: tl.tensor,
    bundles: int,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    entries, first = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1) * _SLICE
    rows = tl.load(asking + entries, entries < n_askers, 0)
    home = tl.load(groups + rows)[:, None]
    if sides is not None:
        mine = first_factors(sides[0], rows, COLUMNS)
        head = tl.load(mine)
    for bundle in range(first, tl.minimum(first + _SLICE, bundles)):
        others = bundle * BUNDLE + tl.arange(0, BUNDLE)
        if sides is not None:
            tile = product_tile(head, mine, sides[1], others, COLUMNS)
        else:
            exact = distance_tile(across + rows, stride, across + others, stride, COLUMNS, True)
            tile = tl.minimum((exact * (1 / tl.load(unit))).to(tl.float32), _FLOAT32_REACH)
            tile = tile * _ROUND_DOWN - 1 / _FLOAT32_REACH
        tile = tl.maximum(tile, tl.load(floors + others)[None, :])
        tile = tl.where(tl.load(groups + others)[None, :] == home, float("inf"), tile)
        tl.store(bounds + entries * (bundles + 1) + bundle, tl.min(tile, 1), entries < n_askers)


@triton.jit(do_not_specialize=["size"])
def _measure_bundles(
    across: tl.tensor,
    stride: int,
    asking: tl.tensor,
    bundles: tl.tensor,
    size: int,
    floors: tl.tensor,
    groups: tl.tensor,
    distances: tl.tensor,
    COLUMNS: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> None:
    entry, lanes = tl.program_id(0), tl.arange(0, BUNDLE)
    row = tl.load(asking + entry // size) + tl.arange(0, 1)
    others = tl.load(bundles + entry) * BUNDLE + lanes
    tile = distance_tile(across + row, stride, across + others, stride, COLUMNS, MANHATTAN)
    tile = tl.maximum(tile, tl.load(floors + others)[None, :])
    barred = tl.load(groups + others)[None, :] == tl.load(groups + row)[:, None]
    tl.store(distances + entry * BUNDLE + lanes[None, :], tl.where(barred, float("inf"), tile))
