"""Distances in float64, from the differences of the columns, which lose nothing to an offset."""

import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import block_width, ceil_div

TABLE_VALUES = 2**26
_COLUMN_BLOCK = tl.constexpr(32)
PADDING = 512  # the longest side of any tile
_TILE_PAIRS = 4096


def squares_to_own_centres(
    values: torch.Tensor, centres: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    """Each row's squared distance to the centre that its label names."""
    squares = values.new_empty(len(values), dtype=torch.float64)
    _squares_to_own_centres[(ceil_div(len(values), 64),)](
        values, len(values), centres, labels, squares, COLUMNS=values.shape[1], ROWS=64
    )
    return squares


def by_columns(points: torch.Tensor) -> torch.Tensor:
    """(columns, points) in float64. It is padded, so that `distance_tile` needs no masks."""
    across = points.new_zeros(
        (points.shape[1], PADDING * (ceil_div(len(points), PADDING) + 1)), dtype=torch.float64
    )
    across[:, : len(points)] = points.T
    return across[:, : len(points)]


def table_runs(n_rows: int, width: int) -> list[slice]:
    """Runs of rows whose tables of `width` values a row take bounded memory."""
    size = max(TABLE_VALUES // width, 64)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def distance_table(
    these: torch.Tensor, those: torch.Tensor, manhattan: bool = False
) -> torch.Tensor:
    """Squared or Manhattan distances between the points of two `by_columns` tables."""
    table = these.new_empty((these.shape[1], those.shape[1]))
    group = block_width(table.shape[1], 8, 128)
    rows = _TILE_PAIRS // group
    _fill_table[(ceil_div(len(table), rows) * ceil_div(table.shape[1], group),)](
        *(these, these.stride(0), those, those.stride(0), table, *table.shape),
        *(len(those), manhattan, rows, group),
    )
    return table


@triton.jit
def paired_squared_distances(
    values: tl.tensor,
    rows: tl.tensor,
    centres: tl.tensor,
    labels: tl.tensor,
    wanted: tl.tensor,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """From each wanted row to one centre of its own."""
    BLOCK: tl.constexpr = _COLUMN_BLOCK if COLUMNS > 16 else 16
    squares = tl.zeros((rows.shape[0], BLOCK), tl.float64)
    for start in range(0, COLUMNS, BLOCK):
        columns = start + tl.arange(0, BLOCK)[None, :]
        inside = wanted[:, None] & (columns < COLUMNS)
        differences = tl.load(values + rows[:, None] * COLUMNS + columns, inside, 0.0).to(
            tl.float64
        )
        differences -= tl.load(centres + labels[:, None] * COLUMNS + columns, inside, 0.0)
        squares += differences * differences
    return tl.sum(squares, 1)


@triton.jit
def distance_tile(
    these: tl.tensor,
    this_stride: tl.tensor,
    those: tl.tensor,
    that_stride: tl.tensor,
    COLUMNS: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> tl.tensor:
    """Squared or Manhattan distances between two vectors of pointers into `by_columns` tables."""
    sums = tl.zeros((these.shape[0], those.shape[0]), tl.float64)
    for _ in range(COLUMNS):
        differences = tl.load(these)[:, None] - tl.load(those)[None, :]
        sums += tl.abs(differences) if MANHATTAN else differences * differences
        these += this_stride
        those += that_stride
    return sums


@triton.jit(do_not_specialize=["n_rows"])
def _squares_to_own_centres(
    values: tl.tensor,
    n_rows: int,
    centres: tl.tensor,
    labels: tl.tensor,
    squares: tl.tensor,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    real = rows < n_rows
    own = tl.load(labels + rows, real, 0)
    tl.store(
        squares + rows, paired_squared_distances(values, rows, centres, own, real, COLUMNS), real
    )


@triton.jit(do_not_specialize=["n_these", "n_those"])
def _fill_table(
    these: tl.tensor,
    this_stride: int,
    those: tl.tensor,
    that_stride: int,
    table: tl.tensor,
    n_these: int,
    n_those: int,
    COLUMNS: tl.constexpr,
    MANHATTAN: tl.constexpr,
    ROWS: tl.constexpr,
    OTHERS: tl.constexpr,
) -> None:
    across = tl.cdiv(n_those, OTHERS)
    rows = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)
    others = tl.program_id(0) % across * OTHERS + tl.arange(0, OTHERS)
    distances = distance_tile(
        these + rows, this_stride, those + others, that_stride, COLUMNS, MANHATTAN
    )
    inside = (rows < n_these)[:, None] & (others < n_those)[None, :]
    tl.store(table + rows[:, None].to(tl.int64) * n_those + others[None, :], distances, inside)
