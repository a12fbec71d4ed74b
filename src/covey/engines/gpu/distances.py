"""Distances in float64, from the differences of the columns, which lose nothing to an offset."""

from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import block_width, tiles

TABLE_VALUES = 2**26
_GAP_COLUMNS = tl.constexpr(32)
TUNE = dict(rows=64, others=64, warps=4)


def gaps_to_labelled(
    values: torch.Tensor, centres: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    """Each row's squared distance to the centre that its label names."""
    squares = values.new_empty(len(values), dtype=torch.float64)
    _gaps_to_labelled[(tiles(len(values), 64),)](
        values, len(values), centres, labels, squares, COLUMNS=values.shape[1], ROWS=64
    )
    return squares


def distance_tables(
    values: torch.Tensor, others: torch.Tensor, manhattan: bool = False
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Runs of `values`, each with its table of squared or Manhattan distances to `others`."""
    size, columns = max(TABLE_VALUES // len(others), 64), values.shape[1]
    across = others.T.contiguous()
    group = block_width(len(others), 8, TUNE["others"])
    rows = TUNE["rows"]
    for start in range(0, len(values), size):
        run = values[start : start + size].T.contiguous()
        table = values.new_empty((run.shape[1], len(others)), dtype=torch.float64)
        grid = (tiles(len(table), rows) * tiles(len(others), group),)
        _fill_table[grid](run, across, table, *table.shape, columns, manhattan, rows, group, num_warps=TUNE["warps"])
        yield slice(start, start + len(table)), table


@triton.jit
def squared_gaps(
    values: tl.tensor,
    rows: tl.tensor,
    centres: tl.tensor,
    labels: tl.tensor,
    wanted: tl.tensor,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """From each wanted row to one centre of its own."""
    BLOCK: tl.constexpr = _GAP_COLUMNS if COLUMNS > 16 else 16
    squares = tl.zeros((rows.shape[0], BLOCK), tl.float64)
    for start in range(0, COLUMNS, BLOCK):
        columns = start + tl.arange(0, BLOCK)[None, :]
        inside = wanted[:, None] & (columns < COLUMNS)
        gaps = tl.load(values + rows[:, None] * COLUMNS + columns, inside, 0.0).to(tl.float64)
        gaps -= tl.load(centres + labels[:, None] * COLUMNS + columns, inside, 0.0)
        squares += gaps * gaps
    return tl.sum(squares, 1)


@triton.jit
def distance_tile(
    these: tl.tensor,
    n_these: tl.tensor,
    rows: tl.tensor,
    those: tl.tensor,
    n_those: tl.tensor,
    others: tl.tensor,
    COLUMNS: tl.constexpr,
    MANHATTAN: tl.constexpr,
) -> tl.tensor:
    """(rows, others): squared or Manhattan distances between tables held column by column."""
    sums = tl.zeros((rows.shape[0], others.shape[0]), tl.float64)
    for _ in range(COLUMNS):
        mine = tl.load(these + rows, rows < n_these, 0.0).to(tl.float64)
        theirs = tl.load(those + others, others < n_those, 0.0).to(tl.float64)
        gaps = mine[:, None] - theirs[None, :]
        sums += tl.abs(gaps) if MANHATTAN else gaps * gaps
        these += n_these
        those += n_those
    return sums


@triton.jit(do_not_specialize=["n_rows"])
def _gaps_to_labelled(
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
    tl.store(squares + rows, squared_gaps(values, rows, centres, own, real, COLUMNS), real)


@triton.jit(do_not_specialize=["n_these", "n_those"])
def _fill_table(
    these: tl.tensor,
    those: tl.tensor,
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
    distances = distance_tile(these, n_these, rows, those, n_those, others, COLUMNS, MANHATTAN)
    inside = (rows < n_these)[:, None] & (others < n_those)[None, :]
    tl.store(table + rows[:, None].to(tl.int64) * n_those + others[None, :], distances, inside)
