"""Keeps rows on a GPU with their nearest centres as the centres move.

As on the CPU, a row is looked at again only once the centres have moved as far as it led by.
Among many centres a few are always moving far, so rows that only those few could have taken are
screened against them alone.

Each step is a few kernels that hand lists of rows to each other, so the host never waits.
"""

import torch
import triton
import triton.language as tl

from covey.engines.gpu.device import block_width, looping_grid, tiles
from covey.engines.gpu.lists import SCAN_ROWS, reserve, scan_grid, scannable
from covey.errors import CoveyError
from covey.methods.kmeans.gpu.codes import CodedRows, code_block, empty_codes, encode
from covey.methods.kmeans.gpu.screen import reprieve, screen, settle

_MOST_COLUMNS = 2**16  # the screen's error grows with them, and must stay well below 1
_MOST_CENTRE_VALUES = 2**30
_ROUNDING = tl.constexpr(2.0**-20)
TUNE = dict(rows=128, centres=128, warps=4, stages=2, grid=4, srows=64, swarps=4, sstages=2, sgrid=4, least=512, movers=64, mrows=128, mgrid=8)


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
        # At least each row's distance to its centre, which only a reprieve needs.
        self._nears = scannable(n_rows, 0, torch.float32, device) if k >= TUNE["least"] else None
        self._listed = torch.empty_like(self.nearest)
        self._centres = rows.frame.new_zeros((k, columns))
        self._moves = self._leads.new_empty(k)
        # Counters and maxima share one tensor, which one launch clears before each step.
        self._tallies = self.nearest.new_empty((5, 4))
        self._exposed, self._due, self._close = self._tallies[:3, 0]
        error, self._longest_move = self._tallies[3:, 0].view(torch.float32)
        self._group = block_width(k, 16, TUNE["centres"])
        self._codes = empty_codes(self._group * tiles(k, self._group), columns, error)
        self._widths = code_block(columns), self._codes.directions.shape[1]

    def aim(self, centres: torch.Tensor) -> None:
        """Does nothing if these are the very centres that were last aimed at."""
        if centres is self._centres:
            return
        values, frame, row_codes, _ = self._rows
        k, columns = centres.shape
        self._tallies.zero_()
        _measure_moves[(k,)](self._centres, centres, frame, self._moves, self._longest_move, columns)
        encode(centres, frame, self._codes)
        self._centres = centres
        drift = self.nearest, self._nears, self._moves, self._longest_move
        if self._nears is None:
            self._list(self._due, drift)
        else:
            self._reprieve(drift)
            self._list(self._due)
        codes = tuple(row_codes), tuple(self._codes), k, self.nearest
        screen[self._grid(TUNE["rows"], TUNE["grid"])](
            self._listed, self._due, *codes, self._leads, self._nears, (TUNE["rows"], self._group, *self._widths),
            num_warps=TUNE["warps"], num_stages=TUNE["stages"],
        )
        self._list(self._close)
        settle[self._grid(TUNE["srows"], TUNE["sgrid"])](
            self._listed, self._close, *codes, values, centres, columns, (TUNE["srows"], self._group, *self._widths),
            num_warps=TUNE["swarps"], num_stages=TUNE["sstages"],
        )

    def _reprieve(self, drift: tuple) -> None:
        moves, movers = self._moves.topk(TUNE["movers"])
        excess = moves[0] * (1 - _ROUNDING.value) - moves[-1]
        self._list(self._exposed, drift, excess)
        directions, lengths, error = self._codes
        mover_codes = directions.index_select(0, movers), lengths.index_select(0, movers), error
        reprieve[self._grid(TUNE["mrows"], TUNE["mgrid"])](
            *(self._listed, self._exposed, tuple(self._rows.codes), mover_codes, movers),
            *(self.nearest, self._leads, self._nears, excess, (TUNE["mrows"], TUNE["movers"], *self._widths)),
        )

    def _list(
        self, count: torch.Tensor, drift: tuple | None = None, excess: torch.Tensor | None = None
    ) -> None:
        _list_unsure[scan_grid(len(self._leads))](self._leads, self._listed, count, drift, excess)

    def _grid(self, rows: int, per_processor: int) -> tuple[int]:
        return looping_grid(tiles(len(self._leads), rows), per_processor, self._leads.device)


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
    leads: tl.tensor, listed: tl.tensor, count: tl.tensor, drift: tl.tuple, excess: tl.tensor
) -> None:
    """List the rows that have no lead left after any `drift`, but would have without `excess`."""
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    lead = tl.load(leads + rows)
    if drift is not None:
        own = tl.load(drift[2] + tl.load(drift[0] + rows))
        lead = lead * (1 - _ROUNDING) - (own + tl.load(drift[3]))
        tl.store(leads + rows, lead)
        if drift[1] is not None:
            tl.store(drift[1] + rows, (tl.load(drift[1] + rows) + own) * (1 + _ROUNDING))
    unsure = lead <= 0
    if excess is not None:
        unsure &= lead + tl.load(excess) > 0
    tl.store(listed + reserve(unsure, count), rows, unsure)
