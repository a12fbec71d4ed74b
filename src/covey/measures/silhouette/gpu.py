"""The exact silhouette's mean distances on a GPU.

Every pair is measured. The exact way subtracts the rows in float64. For float32 rows under
Euclidean distance, each run of rows is first tried as a matrix product on the tensor cores. That
loses digits where rows are close, so the run is measured again unless about five digits remain.
"""

import math
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch.nn.functional import pad

from covey.core.arrays import Floats
from covey.core.vector_math import ARCSINE_SERIES
from covey.engines.gpu.device import ceil_div, upload
from covey.engines.gpu.distances import PADDING, by_columns, distance_tile
from covey.engines.gpu.products import LONGEST, centred, factors, first_factors, product_tile
from covey.engines.gpu.rows import on_device
from covey.geometry.metrics import embed
from covey.measures.members import Members

_RUN_ROWS = tl.constexpr(2048)
_LEAST_LENGTH = tl.constexpr(0.5)  # for a shorter row, the low float16 part underflows
_MOST_CANCELLATION = tl.constexpr(16)  # the mean ratio of squared length to squared distance
_ARCSINE = tl.constexpr(ARCSINE_SERIES)
_PI = tl.constexpr(math.pi)
_LAUNCH_WORK = 2**41  # pairs times columns: under a second, after which Ctrl-C is seen
_LEAST_LAUNCH_ROWS = 2**15  # the fewest rows that keep a GPU busy


def own_and_nearest(rows: Any, members: Members, metric: str) -> tuple[Floats, Floats]:
    """Each member's mean distance to its cluster, itself included, and to the nearest other."""
    with on_device(rows.device):
        points = rows.take_tensor(members.positions)
        if metric in ("cosine", "haversine"):
            points = upload(embed(points.numpy(force=True), metric), rows.device)
        count, columns = points.shape
        use_products = points.dtype == torch.float32 and metric == "euclidean"
        products = _products(points) if use_products else None
        points = by_columns(points)
        bounds = upload(members.bounds.astype(np.int32), rows.device)
        means = points.new_empty((2, count))
        tile = (64, 128) if use_products else (256, 8)  # the shape of one tile of distances
        size = _LEAST_LAUNCH_ROWS * ceil_div(
            _LAUNCH_WORK, count * (columns + 16) * _LEAST_LAUNCH_ROWS
        )
        for start in range(0, count, size):
            _mean_distances[(ceil_div(min(size, count - start), tile[0]),)](
                *(points, points.stride(0), products, start, count),
                *(bounds, len(members.sizes), means, columns, metric, *tile),
            )
            float(means[0, start])  # waits for the launch
        own, nearest = means.numpy(force=True)
    return own, nearest


def _products(points: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The two tables of factors, the squared lengths, and the unit that those are in."""
    offsets = centred(points)
    unit = offsets.norm(dim=1).max().clamp(min=1e-300) / LONGEST
    lengths = offsets.div_(unit).square().sum(dim=1)
    return *factors(offsets, lengths), pad(lengths.float(), (0, PADDING)), unit


@triton.jit(do_not_specialize=["start", "count", "k"])
def _mean_distances(
    points: tl.tensor,
    stride: int,
    products: tl.tuple,
    start: int,
    count: int,
    bounds: tl.tensor,
    k: int,
    means: tl.tensor,
    COLUMNS: tl.constexpr,
    METRIC: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
) -> None:
    rows = start + tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    own, nearest = tl.zeros((ROWS,), tl.float64), tl.full((ROWS,), float("inf"), tl.float64)
    for cluster in range(k):
        low, high = tl.load(bounds + cluster), tl.load(bounds + cluster + 1)
        total = tl.zeros((ROWS,), tl.float64)
        for first in range(low, high, _RUN_ROWS):
            stop = tl.minimum(first + _RUN_ROWS, high)
            if products is None:
                sums = _by_differences(points, stride, rows, first, stop, COLUMNS, METRIC, OTHERS)
            else:
                sums = _by_products(products, rows, first, stop, COLUMNS, OTHERS)
                if tl.max(((sums != sums) & (rows < count)).to(tl.int32)) > 0:
                    sums = _by_differences(points, stride, rows, first, stop, COLUMNS, METRIC, 16)
            total += sums
        mean = total / (high - low).to(tl.float64)
        is_own = (low <= rows) & (rows < high)
        own = tl.where(is_own, mean, own)
        nearest = tl.where(is_own, nearest, tl.minimum(nearest, mean))
    tl.store(means + rows, own, rows < count)
    tl.store(means + count + rows, nearest, rows < count)


@triton.jit
def _by_products(
    products: tl.tuple,
    rows: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    COLUMNS: tl.constexpr,
    OTHERS: tl.constexpr,
) -> tl.tensor:
    """Each row's total distance to a run of others, or NaN if too much of it has cancelled."""
    left, right, lengths, unit = products
    mine = first_factors(left, rows, COLUMNS)
    head = tl.load(mine)
    sums, inverses = tl.zeros(rows.shape, tl.float32), tl.zeros(rows.shape, tl.float32)
    for start in range(first, stop, OTHERS):
        others = start + tl.arange(0, OTHERS)
        squares = product_tile(head, mine, right, others, COLUMNS)
        inverse = tl.where((others < stop)[None, :], tl.rsqrt(squares), 0.0)
        sums += tl.sum(squares * inverse, 1)
        inverses += tl.sum(inverse * inverse, 1)
    # The error grows with the row's squared length, so length over distance is the precision lost.
    cancelled = (tl.load(lengths + rows) + _LEAST_LENGTH) * inverses / (stop - first)
    totals = sums.to(tl.float64) * tl.load(unit)
    return tl.where(cancelled <= _MOST_CANCELLATION, totals, float("nan"))


@triton.jit
def _by_differences(
    points: tl.tensor,
    stride: tl.tensor,
    rows: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    COLUMNS: tl.constexpr,
    METRIC: tl.constexpr,
    OTHERS: tl.constexpr,
) -> tl.tensor:
    """Each row's total distance to a run of others."""
    sums = tl.zeros(rows.shape, tl.float64)
    for block in range(first // OTHERS, tl.cdiv(stop, OTHERS)):  # aligned, for wide loads
        others = block * OTHERS + tl.arange(0, OTHERS)
        tile = distance_tile(
            points + others, stride, points + rows, stride, COLUMNS, METRIC == "manhattan"
        )
        if METRIC == "euclidean":
            tile = tl.sqrt(tile)
        elif METRIC == "cosine":
            tile /= 2
        elif METRIC == "haversine":
            tile = _arcs(tl.sqrt(tile))
        sums += tl.sum(tl.where(((first <= others) & (others < stop))[:, None], tile, 0.0), 0)
    return sums


@triton.jit
def _arcs(chords: tl.tensor) -> tl.tensor:
    """The angles that chords of the unit sphere span, by the same series as on the CPU."""
    is_long = chords > 1
    sines = tl.where(is_long, tl.sqrt(tl.maximum(0.5 - chords / 4, 0.0)), chords / 2)
    series = tl.zeros_like(sines)
    for term in tl.static_range(len(_ARCSINE.value)):
        series = series * sines * sines + _ARCSINE[term]
    return tl.where(is_long, _PI - 4 * series * sines, 2 * series * sines)
