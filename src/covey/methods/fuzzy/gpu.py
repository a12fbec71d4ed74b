"""The GPU's versions of fuzzy c-means' passes, in float64, a bounded run of rows at a time.

Each pass is described beside its CPU version, and the shares and their scale in `kernels`.
"""

import math
from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from covey.core.arrays import Floats
from covey.engines.gpu.device import block_width, tiles, upload
from covey.engines.gpu.distances import by_columns, distance_table, table_runs
from covey.engines.gpu.rows import GpuPart
from covey.methods.fuzzy.kernels import MOST_LOG_PULL
from covey.methods.kmeans.gpu import relative_rows
from covey.methods.kmeans.passes import Space

_TILE_VALUES = 1024
_MOST_LOG_PULL = tl.constexpr(MOST_LOG_PULL)


def weighted_sums(part: GpuPart, space: Space, centres: Floats, m: float) -> Floats:
    sums = part.tensor.new_zeros((centres.shape[1] + 1, len(centres)), dtype=torch.float64)
    targets = by_columns(upload(centres, part.device))
    for run, columns in _runs(part, space, len(centres)):
        pulls = _weigh(distance_table(columns[:-1], targets), m, pulls=True)
        if part.weight_tensor is not None:
            pulls *= part.weight_tensor[run, None]
        sums += columns @ pulls
    return sums.T.contiguous().numpy(force=True)


def memberships(part: GpuPart, space: Space, centres: Floats, m: float) -> torch.Tensor:
    result = part.tensor.new_empty((len(part.tensor), len(centres)), dtype=torch.float64)
    for run, squares in _squares(part, space, centres):
        result[run] = _weigh(squares, m)
    return result


def greatest_change(
    part: GpuPart, space: Space, before: Floats, after: Floats, m: float
) -> tuple[float, int]:
    changes = part.tensor.new_empty(len(part.tensor), dtype=torch.float64)
    tables = zip(_squares(part, space, before), _squares(part, space, after), strict=True)
    for (run, old), (_, new) in tables:
        changes[run] = _weigh(old, m).sub_(_weigh(new, m)).abs_().amax(dim=1)
    change, row = changes.masked_fill_(part.counted_weights == 0, 0).max(dim=0)
    return float(change), part.start + int(row)


def score_sums(part: GpuPart, space: Space, centres: Floats, m: float) -> Floats:
    sums = part.tensor.new_zeros(4, dtype=torch.float64)
    for run, squares in _squares(part, space, centres):
        nearest = squares.amin(dim=1)
        shares = _weigh(squares, m)
        scores = (
            nearest * shares.amax(dim=1) ** (m - 1),
            shares.square().sum(dim=1),
            torch.special.entr(shares).sum(dim=1),
            torch.ones_like(nearest),
        )
        sums += (torch.stack(scores) * part.counted_weights[run]).sum(dim=1)
    return sums.numpy(force=True)


def _squares(part: GpuPart, space: Space, centres: Floats) -> Iterator[tuple[slice, torch.Tensor]]:
    targets = by_columns(upload(centres, part.device))
    for run, columns in _runs(part, space, len(centres)):
        yield run, distance_table(columns[:-1], targets)


def _runs(part: GpuPart, space: Space, k: int) -> list[tuple[slice, torch.Tensor]]:
    """Runs of rows, each with its columns and then a column of ones."""
    key = "fuzzy on the GPU", k, space.key
    if key not in part.scratch:
        values = relative_rows(part, space)
        part.scratch[key] = [
            (run, by_columns(torch.nn.functional.pad(values[run], (0, 1), value=1)))
            for run in table_runs(len(values), max(k, values.shape[1]))
        ]
    return part.scratch[key]


def _weigh(squares: torch.Tensor, m: float, pulls: bool = False) -> torch.Tensor:
    """Overwrite squared distances with memberships or, as `pulls`, their m-th powers."""
    n_rows, k = squares.shape
    group = block_width(k, 2, 256)
    rows = _TILE_VALUES // group
    _weigh_rows[(tiles(n_rows, rows),)](
        squares, n_rows, k, m, math.log(k), m == 2, pulls, ROWS=rows, CENTRES=group
    )
    return squares


@triton.jit(do_not_specialize=["n_rows", "k"])
def _weigh_rows(
    table: tl.tensor,
    n_rows: int,
    k: int,
    m: tl.float64,
    log_k: tl.float64,
    M_IS_TWO: tl.constexpr,
    PULLS: tl.constexpr,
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
    whole = tl.zeros((ROWS, 1), tl.float64)
    for start in range(0, k, CENTRES):
        squares = tl.load(table + start, start < remaining, float("inf"))
        ratio = tl.where(squares <= nearest, 1.0, nearest / squares)
        share = ratio if M_IS_TWO else tl.exp(tl.log(ratio) / (m - 1))
        whole += tl.sum(share, 1, keep_dims=True)
        tl.debug_barrier()  # no thread may overwrite what another has yet to read
        tl.store(table + start, share * ratio if PULLS else share, start < remaining)
    tl.debug_barrier()
    if not PULLS:
        scale = 1 / whole
    elif M_IS_TWO:
        scale = 1 / (whole * whole)
    else:
        scale = tl.exp(tl.minimum((log_k - tl.log(whole)) * m, _MOST_LOG_PULL))
    for start in range(0, k, CENTRES):
        tl.store(
            table + start, tl.load(table + start, start < remaining) * scale, start < remaining
        )
