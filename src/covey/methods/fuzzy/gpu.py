"""The GPU's versions of fuzzy c-means' passes, in float64, a bounded run of rows at a time.

Each pass is described beside its CPU version. `kernels` defines affinities and powers.
"""

import math
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from covey.core.arrays import Floats
from covey.engines.gpu.device import block_width, ceil_div, upload
from covey.engines.gpu.distances import by_columns, distance_table, table_runs
from covey.engines.gpu.rows import GpuPart
from covey.methods.fuzzy.kernels import MOST_LOG_SCALE
from covey.methods.kmeans.gpu import relative_rows
from covey.methods.kmeans.passes import CentreSpace

_TILE_VALUES = 1024
_MOST_LOG_SCALE = tl.constexpr(MOST_LOG_SCALE)


def weighted_sums(part: GpuPart, space: CentreSpace, centres: Floats, m: float) -> Floats:
    sums = part.tensor.new_zeros((centres.shape[1] + 1, len(centres)), dtype=torch.float64)
    targets = by_columns(upload(centres, part.device))
    for run, columns in _runs(part, space, len(centres)):
        powers = _to_memberships(distance_table(columns[:-1], targets), m, powers=True)
        if part.weight_tensor is not None:
            powers *= part.weight_tensor[run, None]
        sums += columns @ powers
    return sums.T.contiguous().numpy(force=True)


def memberships(part: GpuPart, space: CentreSpace, centres: Floats, m: float) -> torch.Tensor:
    result = part.tensor.new_empty((len(part.tensor), len(centres)), dtype=torch.float64)
    for run, squares in _squares(part, space, centres):
        result[run] = _to_memberships(squares, m)
    return result


def greatest_change(
    part: GpuPart, space: CentreSpace, before: Floats, after: Floats, m: float
) -> tuple[float, int]:
    changes = part.tensor.new_empty(len(part.tensor), dtype=torch.float64)
    tables = zip(_squares(part, space, before), _squares(part, space, after), strict=True)
    for (run, old), (_, new) in tables:
        changes[run] = _to_memberships(old, m).sub_(_to_memberships(new, m)).abs_().amax(dim=1)
    change, row = changes.masked_fill_(part.counted_weights == 0, 0).max(dim=0)
    return float(change), part.start + int(row)


def score_sums(part: GpuPart, space: CentreSpace, centres: Floats, m: float) -> Floats:
    sums = part.tensor.new_zeros(4, dtype=torch.float64)
    for run, squares in _squares(part, space, centres):
        nearest = squares.amin(dim=1)
        degrees = _to_memberships(squares, m)
        scores = (
            nearest * degrees.amax(dim=1) ** (m - 1),
            degrees.square().sum(dim=1),
            torch.special.entr(degrees).sum(dim=1),
            torch.ones_like(nearest),
        )
        sums += (torch.stack(scores) * part.counted_weights[run]).sum(dim=1)
    return sums.numpy(force=True)


def _squares(
    part: GpuPart, space: CentreSpace, centres: Floats
) -> Iterator[tuple[slice, torch.Tensor]]:
    targets = by_columns(upload(centres, part.device))
    for run, columns in _runs(part, space, len(centres)):
        yield run, distance_table(columns[:-1], targets)


def _runs(part: GpuPart, space: CentreSpace, k: int) -> list[tuple[slice, torch.Tensor]]:
    """Runs of rows, each with its columns and then a column of ones."""
    key = "fuzzy on the GPU", k, space.key
    if key not in part.scratch:
        values = relative_rows(part, space)
        part.scratch[key] = [
            (run, by_columns(torch.nn.functional.pad(values[run], (0, 1), value=1)))
            for run in table_runs(len(values), max(k, values.shape[1]))
        ]
    return part.scratch[key]


def _to_memberships(squares: torch.Tensor, m: float, powers: bool = False) -> torch.Tensor:
    """Overwrite squared distances with memberships or, if `powers`, their m-th powers."""
    n_rows, k = squares.shape
    group = block_width(k, 2, 256)
    rows = _TILE_VALUES // group
    _membership_rows[(ceil_div(n_rows, rows),)](
        squares, n_rows, k, m, math.log(k), m == 2, powers, ROWS=rows, CENTRES=group
    )
    return squares


@triton.jit(do_not_specialize=["n_rows", "k"])
def _membership_rows(
    table: tl.tensor,
    n_rows: int,
    k: int,
    m: tl.float64,
    log_k: tl.float64,
    M_IS_TWO: tl.constexpr,
    POWERS: tl.constexpr,
    ROWS: tl.constexpr,
    CENTRES: tl.constexpr,
) -> None:
    rows, centres = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, CENTRES)
    table += rows.to(tl.int64) * k + centres[None, :]
    remaining = tl.where(rows < n_rows, k - centres[None, :], 0)
    nearest = tl.full((ROWS, 1), float("inf"), tl.float64)
    for start in range(0, k, CENTRES):
        squares = tl.load(table + start, start < remaining, float("inf"))
        nearest = tl.minimum(nearest, tl.min(squares, 1, keep_dims=True))
    normaliser = tl.zeros((ROWS, 1), tl.float64)
    for start in range(0, k, CENTRES):
        squares = tl.load(table + start, start < remaining, float("inf"))
        ratio = tl.where(squares <= nearest, 1.0, nearest / squares)
        affinity = ratio if M_IS_TWO else tl.exp(tl.log(ratio) / (m - 1))
        normaliser += tl.sum(affinity, 1, keep_dims=True)
        tl.debug_barrier()  # no thread may overwrite what another has yet to read
        tl.store(table + start, affinity * ratio if POWERS else affinity, start < remaining)
    tl.debug_barrier()
    if not POWERS:
        scale = 1 / normaliser
    elif M_IS_TWO:
        scale = 1 / (normaliser * normaliser)
    else:
        scale = tl.exp(tl.minimum((log_k - tl.log(normaliser)) * m, _MOST_LOG_SCALE))
    for start in range(0, k, CENTRES):
        inside = start < remaining
        tl.store(table + start, tl.load(table + start, inside) * scale, inside)
