"""Each cluster's sum of rows, in integers, so that the order of addition cannot matter.

Threads add in whatever order they arrive, and floating-point sums would differ from run to run.
Here each term is cut into digits of a fixed-point number that is wide enough for all the data.
Digits add exactly, so taking a row out of a cluster also leaves no trace of it.
"""

import math

import numpy as np
import torch
import triton
import triton.language as tl

from covey.core.arrays import Floats
from covey.engines.gpu.device import Launch, block_width, ceil_div, looping_grid, upload
from covey.engines.gpu.lists import SCAN_ROWS, padded_for_scans, reserve, scan_grid

_TILE_VALUES = 1024
_SPREAD_DIGITS = 2**17  # a small table of sums is held in copies, so that threads seldom collide
_MOST_COPIES = 256
_LEAST_EXPONENT = -900  # keeps the scale finite


class ClusterSums:
    """The weighted sums of `values` (rows, columns) by `padded_for_scans` labels, which may change.

    Each `update` fills `sums` (k, columns + 1), whose last column is the weight, and `means`. It
    counts in `moved` the rows whose labels changed, and keeps a copy of the labels in `labels`.
    """

    def __init__(
        self,
        values: torch.Tensor,
        weights: torch.Tensor | None,
        labels: torch.Tensor,
        k: int,
        known_magnitudes: tuple[float, float] | None = None,
    ) -> None:
        (n_rows, columns), device = values.shape, values.device
        self.labels = padded_for_scans(n_rows, -1, torch.int32, device)
        self.moved = labels.new_empty(())
        self.sums = values.new_empty((k, columns + 1), dtype=torch.float64)
        self.means = self.sums.new_empty((k, columns))
        scales = upload(_scales(values, weights, known_magnitudes or magnitudes(values)), device)
        places, width = len(scales) - 2, 4 * ceil_div(columns + 1, 4)  # whole sectors of the cache
        copies = block_width(ceil_div(_SPREAD_DIGITS, k * width), 1, _MOST_COPIES)
        digits = values.new_zeros((copies, places, k, width), dtype=torch.int64)
        moves, table = digits.new_empty(n_rows), (scales, digits, *digits.shape, columns)
        block = block_width(columns, 1, 128)
        rows = min(_TILE_VALUES // block, 256)
        inputs = values, weights, labels, moves, self.moved
        grid = looping_grid(ceil_div(n_rows, rows), 8, device)
        self._steps = [
            self.moved.zero_,
            Launch(_list_moves, scan_grid(n_rows), labels, self.labels, moves, self.moved),
            Launch(_add_moves, grid, *inputs, *table, rows, block),
            Launch(
                _read_out, (k,), *table, self.sums, self.means, min(_TILE_VALUES // copies, 128)
            ),
        ]

    def update(self) -> None:
        for step in self._steps:
            step()


def _scales(
    values: torch.Tensor, weights: torch.Tensor | None, ends: tuple[float, float]
) -> Floats:
    """The factor that scales a term to its first digit, the base, and each digit's place value."""
    # A cluster's weight is the sum of a column of ones.
    smallest, highest = _exponent(min(ends[0], 1.0)), _exponent(max(ends[1], 1.0))
    lowest = smallest - (24 if values.itemsize == 4 else 53)
    if weights is not None:
        lightest, heaviest = magnitudes(weights)
        lowest = smallest + _exponent(lightest) - 54
        highest = max(highest + _exponent(heaviest), _LEAST_EXPONENT)
    bits = 63 - len(values).bit_length()  # however many rows join, their digits' sum fits
    places = np.arange(1, max(ceil_div(highest - lowest, bits), 1) + 1)
    return np.ldexp(1.0, [bits - highest, bits, *(highest - bits * places)])


def _exponent(value: float) -> int:
    """The least e for which `value` is below 2 ** e."""
    return math.frexp(value)[1]


def magnitudes(values: torch.Tensor) -> tuple[float, float]:
    """The least magnitude above zero, or infinity, and the greatest."""
    grid = looping_grid(ceil_div(values.numel(), 4096), 8, values.device)
    ends = values.new_empty((2, *grid))
    _find_magnitudes[grid](values, values.numel(), ends, BLOCK=4096, num_warps=8)
    leasts, greatests = ends.numpy(force=True)
    return float(leasts.min()), float(greatests.max())


@triton.jit
def _find_magnitudes(
    values: tl.tensor, count: tl.tensor, ends: tl.tensor, BLOCK: tl.constexpr
) -> None:
    least = tl.full((BLOCK,), float("inf"), values.dtype.element_ty)
    greatest = tl.zeros_like(least)
    for first in range(tl.program_id(0).to(tl.int64) * BLOCK, count, tl.num_programs(0) * BLOCK):
        at = first + tl.arange(0, BLOCK).to(tl.int64)
        sizes = tl.abs(tl.load(values + at, at < count, 0.0))
        least = tl.where((sizes > 0) & (sizes < least), sizes, least)
        greatest = tl.maximum(greatest, sizes)
    tl.store(ends + tl.program_id(0), tl.min(least))
    tl.store(ends + tl.num_programs(0) + tl.program_id(0), tl.max(greatest))


@triton.jit
def _list_moves(labels: tl.tensor, summed: tl.tensor, moves: tl.tensor, count: tl.tensor) -> None:
    """List each row whose label has changed, with the label that it had."""
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    new, old = tl.load(labels + rows), tl.load(summed + rows)
    moved = new != old
    tl.store(moves + reserve(moved, count), (old.to(tl.int64) << 32) | rows, moved)
    tl.store(summed + rows, new)


# Knowing no alignment, Triton gives neighbouring digits to neighbouring threads, whose
# additions then share sectors of the cache.
@triton.jit(do_not_specialize=["copies", "places", "k"], do_not_specialize_on_alignment=["digits"])
def _add_moves(
    values: tl.tensor,
    weights: tl.tensor,
    labels: tl.tensor,
    moves: tl.tensor,
    count: tl.tensor,
    scales: tl.tensor,
    digits: tl.tensor,
    copies: int,
    places: int,
    k: int,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    listed, scale, base = tl.load(count), tl.load(scales), tl.load(scales + 1)
    stride = tl.cast(k, tl.int64) * WIDTH
    digits += tl.program_id(0) % copies * places * stride
    for first in range(tl.program_id(0) * ROWS, listed, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)[:, None]
        real = entries < listed
        move = tl.load(moves + entries, real, 0)
        rows, left = move & 0x7FFFFFFF, (move >> 32) * WIDTH
        joined = tl.load(labels + rows).to(tl.int64) * WIDTH
        scaled = tl.where(real, scale, 0.0)
        if weights is not None:
            scaled *= tl.load(weights + rows)
        _transfer(scaled, digits + COLUMNS, left, joined, places, stride, base)
        for start in range(0, COLUMNS, BLOCK):
            columns = start + tl.arange(0, BLOCK)[None, :]
            terms = tl.load(values + rows * COLUMNS + columns, columns < COLUMNS, 0.0)
            terms = terms.to(tl.float64) * scaled
            _transfer(terms, digits + columns, left, joined, places, stride, base)


@triton.jit
def _transfer(
    terms: tl.tensor,
    digits: tl.tensor,
    left: tl.tensor,  # negative for a row that had no cluster
    joined: tl.tensor,
    places: tl.tensor,
    stride: tl.tensor,
    base: tl.tensor,
) -> None:
    """Move scaled terms from one cluster's sums to another's, the highest digit first."""
    for place in range(places):
        digit = terms.to(tl.int64)
        terms = (terms - digit.to(tl.float64)) * base
        sums = digits + place * stride
        tl.atomic_add(sums + joined, digit, digit != 0, sem="relaxed")
        tl.atomic_add(sums + left, -digit, (digit != 0) & (left >= 0), sem="relaxed")


@triton.jit(do_not_specialize=["places", "k"])
def _read_out(
    scales: tl.tensor,
    digits: tl.tensor,
    COPIES: tl.constexpr,
    places: int,
    k: int,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    sums: tl.tensor,
    means: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """One cluster's sums and means. Without any weight, its means are 0."""
    cluster, stride = tl.program_id(0), tl.cast(k, tl.int64) * WIDTH
    digits += tl.arange(0, COPIES)[:, None] * places * stride + cluster * WIDTH
    weight = tl.sum(_value(digits + COLUMNS, scales, places, stride))
    tl.store(sums + cluster * (COLUMNS + 1) + COLUMNS, weight)
    for start in range(0, COLUMNS, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        total = _value(digits + tl.minimum(columns, COLUMNS)[None, :], scales, places, stride)
        tl.store(sums + cluster * (COLUMNS + 1) + columns, total, columns < COLUMNS)
        mean = total / tl.where(weight > 0, weight, 1.0)
        tl.store(means + cluster * COLUMNS + columns, mean, columns < COLUMNS)


@triton.jit
def _value(digits: tl.tensor, scales: tl.tensor, places: tl.tensor, stride: tl.tensor) -> tl.tensor:
    """The numbers whose first digits are at `digits` (copies, numbers)."""
    total = tl.zeros((digits.shape[1],), tl.float64)
    for place in range(places):
        digit = tl.sum(tl.load(digits + place * stride), 0)
        total += digit.to(tl.float64) * tl.load(scales + 2 + place)
    return total
