"""Rows and centres as float16 directions and float32 lengths, for the tensor cores to screen.

Both are taken from the rows' median, in units of the rows' greatest magnitude, so neither
an offset nor a scale costs any precision.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import Launch, block_width, ceil_div, upload
from covey.engines.gpu.sums import magnitudes
from covey.geometry.moments import approximate_median

_TILE_VALUES = 2048
# No row is nearly this long, so a centre that is shortened to it is still far from them all.
_LONGEST = tl.constexpr(2.0**40)
_SHORTEST = tl.constexpr(2.0**-100)


class Float16Codes(NamedTuple):
    directions: torch.Tensor  # (points, width) float16, padded with zeros
    lengths: torch.Tensor  # (points,) float32
    error: torch.Tensor  # (1,) float32: the farthest that rounding moved any direction


class QuantisedRows(NamedTuple):
    values: torch.Tensor
    scaling: torch.Tensor  # the rows' median, then 1 / the unit
    codes: Float16Codes
    range: tuple[float, float]  # the values' `magnitudes`

    @classmethod
    def of(cls, values: torch.Tensor) -> "QuantisedRows":
        # The screen's error grows with distance from this point, so outliers must not drag it.
        median = approximate_median(values[:: len(values) // 64 + 1].numpy(force=True))
        least, greatest = magnitudes(values)
        per_unit = np.float64(1 / max(greatest or 1.0, 1e-150))
        scaling = upload(np.append(median, per_unit), values.device)
        codes = empty_codes(len(values), values.shape[1], values.new_zeros(1, dtype=torch.float32))
        encoding(values, scaling, codes)()
        return cls(values, scaling, codes, (least, greatest))


def code_block(columns: int) -> int:
    """How many columns are multiplied at once. A code's width is a multiple of this."""
    return block_width(columns, 16, 128) if columns <= 128 else 64


def empty_codes(count: int, columns: int, error: torch.Tensor) -> Float16Codes:
    """Room for `count` points. Any that stay empty are farther off than every real one."""
    width = code_block(columns) * ceil_div(columns, code_block(columns))
    directions = error.new_zeros((count, width), dtype=torch.float16)
    return Float16Codes(directions, error.new_full((count,), _LONGEST.value * 1024), error)


def encoding(points: torch.Tensor, scaling: torch.Tensor, codes: Float16Codes) -> Launch:
    """The launch that fills `codes`, whose error must start at 0."""
    count, columns = points.shape
    block = code_block(columns)
    rows = _TILE_VALUES // block
    return Launch(
        _encode, (ceil_div(count, rows),), points, count, scaling, *codes, columns, rows, block
    )


@triton.jit(do_not_specialize=["count"])
def _encode(
    points: tl.tensor,
    count: int,
    scaling: tl.tensor,
    directions: tl.tensor,
    lengths: tl.tensor,
    error: tl.tensor,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    WIDTH: tl.constexpr = (COLUMNS + BLOCK - 1) // BLOCK * BLOCK
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    real = rows < count
    squares = tl.zeros((ROWS,), tl.float64)
    for start in range(0, WIDTH, BLOCK):
        offsets = _offsets(points, rows, real, scaling, start + tl.arange(0, BLOCK), COLUMNS)
        squares += tl.sum(offsets * offsets, 1)
    length = tl.maximum(tl.sqrt(squares), _SHORTEST)
    tl.store(lengths + rows, tl.minimum(length, _LONGEST), real)

    residuals = tl.zeros((ROWS,), tl.float32)
    for start in range(0, WIDTH, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        offsets = _offsets(points, rows, real, scaling, columns, COLUMNS)
        direction = (offsets * (1 / length)[:, None]).to(tl.float32)
        code = direction.to(tl.float16)
        tl.store(directions + rows[:, None] * WIDTH + columns[None, :], code, real[:, None])
        residual = code.to(tl.float32) - direction
        residuals += tl.sum(residual * residual, 1)
    tl.atomic_max(error, tl.sqrt(tl.max(residuals)), sem="relaxed")


@triton.jit
def _offsets(
    points: tl.tensor,
    rows: tl.tensor,
    real: tl.tensor,
    scaling: tl.tensor,
    columns: tl.tensor,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    inside = real[:, None] & (columns < COLUMNS)[None, :]
    values = tl.load(points + rows[:, None] * COLUMNS + columns[None, :], inside, 0.0)
    median = tl.load(scaling + columns, columns < COLUMNS, 0.0)
    offsets = (values.to(tl.float64) - median[None, :]) * tl.load(scaling + COLUMNS)
    return tl.where(real[:, None], offsets, 0.0)
