"""Keeps rows on a GPU with their nearest centres as the centres move.

As on the CPU, a row is looked at again only once the centres have moved as far as it led by.
Each step is a few kernels that hand lists of rows to each other, so the host never waits.
"""

import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import block_width, looping_grid, tiles
from covey.engines.gpu.lists import SCAN_ROWS, reserve, scan_grid, scannable
from covey.errors import CoveyError
from covey.methods.kmeans.gpu.codes import CodedRows, code_block, empty_codes, encode
from covey.methods.kmeans.gpu.screen import screen, settle

_MOST_COLUMNS = 2**16  # the screen's error grows with them, and must stay well below 1
_MOST_CENTRE_VALUES = 2**30
_ROUNDING = tl.constexpr(2.0**-20)
TUNE = dict(rows=128, centres=128, warps=4, stages=2, grid=4, srows=64, swarps=4, sstages=2, sgrid=4)


class Search:
    """`nearest` holds each row's nearest of the k centres that were last aimed at."""

    def __init__(self, rows: CodedRows, k: int) -> None:
        (n_rows, columns), device = rows.values.shape, rows.values.device
        if columns > _MOST_COLUMNS or k * columns > _MOST_CENTRE_VALUES:
            raise CoveyError(
                f"{k:,} centres of {columns:,} columns are too many for the GPU engine, which "
                f"takes {_MOST_COLUMNS:,} columns and {_MOST_CENTRE_VALUES:,} values in all."
            )
        self._rows = rows
        self.nearest = scannable(n_rows, 0, torch.int32, device)
        self._leads = scannable(n_rows, 0, torch.float32, device, padding=torch.inf)
        self._listed = torch.empty_like(self.nearest)
        self._centres = rows.frame.new_zeros((k, columns))
        self._moves = self._leads.new_empty(k)
        # Counters and maxima share one tensor, which one launch clears before each step.
        self._tallies = self.nearest.new_empty((4, 4))
        self._due, self._close = self._tallies[:2, 0]
        error, self._longest_move = self._tallies[2:, 0].view(torch.float32)
        group = block_width(k, 16, TUNE["centres"])
        self._codes = empty_codes(group * tiles(k, group), columns, error)
        self._shape = group, code_block(columns), self._codes.directions.shape[1]

    def aim(self, centres: torch.Tensor) -> None:
        """Does nothing if these are the very centres that were last aimed at."""
        if centres is self._centres:
            return
        values, frame, row_codes, _ = self._rows
        (n_rows, columns), k, scan = values.shape, len(centres), scan_grid(len(values))
        self._tallies.zero_()
        moves = self._moves, self._longest_move
        _measure_moves[(k,)](self._centres, centres, frame, *moves, columns)
        _list_unsure[scan](self._leads, self._listed, self._due, self.nearest, *moves)
        encode(centres, frame, self._codes)
        codes = tuple(row_codes), tuple(self._codes), k, self.nearest
        screen[looping_grid(tiles(n_rows, TUNE["rows"]), TUNE["grid"], values.device)](
            self._listed, self._due, *codes, self._leads, (TUNE["rows"], *self._shape),
            num_warps=TUNE["warps"], num_stages=TUNE["stages"],
        )
        _list_unsure[scan](self._leads, self._listed, self._close, None, None, None)
        settle[looping_grid(tiles(n_rows, TUNE["srows"]), TUNE["sgrid"], values.device)](
            self._listed, self._close, *codes, values, centres, columns, (TUNE["srows"], *self._shape),
            num_warps=TUNE["swarps"], num_stages=TUNE["sstages"],
        )
        self._centres = centres


@triton.jit
def _measure_moves(
    before: tl.tensor,
    after: tl.tensor,
    frame: tl.tensor,
    moves: tl.tensor,
    longest: tl.tensor,
    COLUMNS: tl.constexpr,
) -> None:
    """At least how far one centre has moved, in the codes' units."""
    centre, per_unit = tl.program_id(0), tl.load(frame + COLUMNS)
    squares = tl.zeros((128,), tl.float64)
    for start in range(0, COLUMNS, 128):
        columns = start + tl.arange(0, 128)
        at, inside = centre * COLUMNS + columns, columns < COLUMNS
        steps = (tl.load(after + at, inside, 0.0) - tl.load(before + at, inside, 0.0)) * per_unit
        steps = tl.minimum(tl.abs(steps), 2.0**60)  # past any lead, and still finite as a float32
        squares += steps * steps
    move = tl.sqrt(tl.sum(squares)).to(tl.float32) * (1 + _ROUNDING)
    tl.store(moves + centre, move)
    tl.atomic_max(longest, move, sem="relaxed")


@triton.jit
def _list_unsure(
    leads: tl.tensor,
    listed: tl.tensor,
    count: tl.tensor,
    labels: tl.tensor,
    moves: tl.tensor,
    longest: tl.tensor,
) -> None:
    """List the rows that have no lead, after taking off the centres' `moves` if those are given."""
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    lead = tl.load(leads + rows)
    if moves is not None:
        lead *= 1 - _ROUNDING
        lead -= tl.load(moves + tl.load(labels + rows)) + tl.load(longest)
        tl.store(leads + rows, lead)
    tl.store(listed + reserve(lead <= 0, count), rows, lead <= 0)
