"""The exact silhouette's mean distances on a GPU, in float64.

Euclidean distances come from products on the float64 tensor cores. That form cancels where two
rows are very near each other, so a run of rows that holds such a pair is measured again by its
differences, as every run is under the other metrics.
"""

import math
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey.arrays import Floats
from covey.compute.metrics import embed
from covey.compute.vector_math import ARCSINE_SERIES
from covey.engines.gpu.device import LAUNCH_WORK, tiles, upload
from covey.engines.gpu.distances import distance_tile
from covey.engines.gpu.rows import on_card
from covey.measures.members import Members

_LEAST_COLUMNS_TO_MULTIPLY = 5
_RUN = tl.constexpr(2048)
_BLOCK = tl.constexpr(16)  # columns multiplied at once
# Above this share of a row's squared length, a squared distance keeps about 11 digits.
_SAFE_SHARE = tl.constexpr(2.0**-14)
_BIAS_GAP = tl.constexpr(1023 - 127)  # between the exponents of float64 and float32
_ARCSINE = tl.constexpr(ARCSINE_SERIES)
_PI = tl.constexpr(math.pi)
TUNE = dict(rows=64, others=32, warps=4, stages=2, root=0)


def own_and_nearest(rows: Any, members: Members, metric: str) -> tuple[Floats, Floats]:
    """Each member's mean distance to its cluster, itself included, and to the nearest other."""
    with on_card(rows.device):
        points = rows.take_tensor(members.positions)
        if metric in ("cosine", "haversine"):
            points = upload(embed(points.numpy(force=True), metric), rows.device)
        count, columns = points.shape
        points = points.T.contiguous().double()
        products = None
        if metric == "euclidean" and columns >= _LEAST_COLUMNS_TO_MULTIPLY:
            products = _centred(points)
        bounds = upload(members.bounds.astype(np.int32), rows.device)
        means = points.new_empty((2, count))
        ROWS = TUNE["rows"]
        size = ROWS * max(4 * LAUNCH_WORK // (count * (columns + 16) * ROWS), 512)
        for start in range(0, count, size):
            _mean_distances[(tiles(min(size, count - start), ROWS),)](
                points, products, start, count, bounds, len(members.sizes), means,
                columns, metric, ROWS, TUNE["others"], TUNE["root"], num_warps=TUNE["warps"], num_stages=TUNE["stages"],
            )
            float(means[0, start])  # waits, so that Ctrl-C is seen between launches
        own, nearest = means.numpy(force=True)
    return own, nearest


def _centred(points: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Columns taken from their middle and scaled to at most 1, squared lengths, and the scale."""
    middle = points[:, :: points.shape[1] // 256 + 1].sort().values
    offsets = points - middle[:, middle.shape[1] // 2, None]
    unit = offsets.abs().max().clamp(min=1e-300)
    offsets /= unit
    return offsets, offsets.square().sum(dim=0), unit


@triton.jit(do_not_specialize=["start", "count", "k"])
def _mean_distances(
    points: tl.tensor,
    products: tuple,
    start: int,
    count: int,
    bounds: tl.tensor,
    k: int,
    means: tl.tensor,
    COLUMNS: tl.constexpr,
    METRIC: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
    ROOT: tl.constexpr,
) -> None:
    rows = tl.minimum(start + tl.program_id(0) * ROWS + tl.arange(0, ROWS), count - 1)
    own, nearest = tl.zeros((ROWS,), tl.float64), tl.full((ROWS,), float("inf"), tl.float64)
    for cluster in range(k):
        low, high = tl.load(bounds + cluster), tl.load(bounds + cluster + 1)
        total = tl.zeros((ROWS,), tl.float64)
        for first in range(low, high, _RUN):
            stop = tl.minimum(first + _RUN, high)
            sums = tl.full((ROWS,), float("nan"), tl.float64)
            if products is not None:
                sums = _by_products(products, count, rows, first, stop, COLUMNS, OTHERS, ROOT)
            if tl.max((sums != sums).to(tl.int32)) > 0:
                sums = _by_differences(points, count, rows, first, stop, COLUMNS, METRIC, OTHERS)
            total += sums
        mean = total / (high - low).to(tl.float64)
        is_own = (low <= rows) & (rows < high)
        own = tl.where(is_own, mean, own)
        nearest = tl.where(is_own, nearest, tl.minimum(nearest, mean))
    tl.store(means + rows, own)
    tl.store(means + count + rows, nearest)


@triton.jit
def _by_products(
    products: tuple,
    count: tl.tensor,
    rows: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    COLUMNS: tl.constexpr,
    OTHERS: tl.constexpr,
    ROOT: tl.constexpr,
) -> tl.tensor:
    """Each row's total distance to a run of others, or NaN if one of them is too near."""
    offsets, lengths, unit = products
    columns, count = tl.arange(0, _BLOCK), count.to(tl.int64)
    mine = offsets + columns[None, :] * count + rows[:, None]
    head = -2 * tl.load(mine, columns[None, :] < COLUMNS, 0.0)
    length = tl.load(lengths + rows)[:, None]
    floor = _high_word(length * _SAFE_SHARE + 2.0**-100)
    sums = tl.zeros((rows.shape[0], OTHERS), tl.float64)
    for start in range(first, stop, OTHERS):
        others = start + tl.arange(0, OTHERS)[None, :]
        theirs = offsets + columns[:, None] * count + others
        squares = length + tl.load(lengths + others, others < stop, 1.0)
        right = tl.load(theirs, (others < stop) & (columns[:, None] < COLUMNS), 0.0)
        squares = tl.dot(head, right, squares, out_dtype=tl.float64)
        for column in range(_BLOCK, COLUMNS, _BLOCK):
            inside = column + columns < COLUMNS
            left = -2 * tl.load(mine + column * count, inside[None, :], 0.0)
            right = tl.load(theirs + column * count, (others < stop) & inside[:, None], 0.0)
            squares = tl.dot(left, right, squares, out_dtype=tl.float64)
        # A float32 guess at 1 / root and one Newton step give 13 digits, far sooner than sqrt.
        if ROOT == 0:
            guess = tl.where(_high_word(squares) > floor, tl.rsqrt(_narrow(squares)), float("nan"))
            inverse = tl.where(others < stop, guess, 0.0).to(tl.float64)
            roots = squares * inverse
            sums += roots * (3 - roots * inverse)
        elif ROOT == 1:
            guess = _widen(tl.rsqrt(_narrow(squares)))
            guess = tl.where(_high_word(squares) > floor, guess, 0x7FF80000)
            inverse = (tl.where(others < stop, guess, 0).to(tl.int64) << 32).to(tl.float64, bitcast=True)
            roots = squares * inverse
            sums += roots * (3 - roots * inverse)
        elif ROOT == 2:
            sums += squares
        else:
            guess = tl.where(_high_word(squares) > floor, tl.sqrt(_narrow(squares)), float("nan"))
            sums += 2 * tl.sum(tl.where(others < stop, guess, 0.0), 1).to(tl.float64)[:, None] / OTHERS
    return tl.sum(sums, 1) * (tl.load(unit) / 2)


@triton.jit
def _high_word(values: tl.tensor) -> tl.tensor:
    """Enough of a float64 to compare it roughly, in cheaper arithmetic."""
    return (values.to(tl.int64, bitcast=True) >> 32).to(tl.int32)


@triton.jit
def _narrow(values: tl.tensor) -> tl.tensor:
    """Positive float64 as float32 by moving bits, as conversions run at a quarter of the speed."""
    return ((_high_word(values) - (_BIAS_GAP << 20)) << 3).to(tl.float32, bitcast=True)


@triton.jit
def _widen(values: tl.tensor) -> tl.tensor:
    return (values.to(tl.int32, bitcast=True) >> 3) + (_BIAS_GAP << 20)


@triton.jit
def _by_differences(
    points: tl.tensor,
    count: tl.tensor,
    rows: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    COLUMNS: tl.constexpr,
    METRIC: tl.constexpr,
    OTHERS: tl.constexpr,
) -> tl.tensor:
    """Each row's total distance to a run of others."""
    sums = tl.zeros((16, rows.shape[0]), tl.float64)
    for start in range(first, stop, 16):
        others = start + tl.arange(0, 16)
        tile = distance_tile(points, count, others, points, count, rows, COLUMNS, METRIC == "manhattan")
        if METRIC == "euclidean":
            tile = tl.sqrt(tile)
        elif METRIC == "cosine":
            tile /= 2
        elif METRIC == "haversine":
            tile = _arcs(tl.sqrt(tile))
        sums += tl.where(others[:, None] < stop, tile, 0.0)
    return tl.sum(sums, 0)


@triton.jit
def _arcs(chords: tl.tensor) -> tl.tensor:
    """The angles that chords of the unit sphere span, by the same series as on the CPU."""
    is_long = chords > 1
    sines = tl.where(is_long, tl.sqrt(tl.maximum(0.5 - chords / 4, 0.0)), chords / 2)
    series = tl.zeros_like(sines)
    for term in tl.static_range(len(_ARCSINE.value)):
        series = series * sines * sines + _ARCSINE[term]
    return tl.where(is_long, _PI - 4 * series * sines, 2 * series * sines)
