"""Keeps rows on a GPU with their nearest centres as the centres move.

As on the CPU, a row is looked at again only once the centres have moved as far as it led by.
Among many centres a few are always moving far, so rows that only those few could have taken are
screened against them alone.

Each step is a few kernels that hand lists of rows to each other, so the host never waits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl

from covey.core.errors import CoveyError
from covey.engines.gpu.device import Launch, block_width, looping_grid, tiles
from covey.engines.gpu.lists import SCAN_ROWS, reserve, scan_grid, scannable
from covey.methods.kmeans.gpu.codes import CodedRows, code_block, empty_codes, encoding
from covey.methods.kmeans.gpu.screen import ROUNDING, excess, reprieve, screen, settle

_MOST_COLUMNS = 2**16  # the screen's error grows with them, and must stay well below 1
_MOST_CENTRE_VALUES = 2**30
_LEAST_CENTRES_TO_REPRIEVE = 512
_MOVERS = tl.constexpr(64)
_SCREEN_ROWS, _SETTLE_ROWS = 128, 64
_MOST_GROUP = 128  # centres screened at once; a key spares 7 bits to tell them apart


class Search:
    """`nearest` holds each row's nearest of the k centres that were last aimed at."""

    def __init__(self, rows: CodedRows, k: int) -> None:
        values, frame, row_codes, _ = rows
        (n_rows, columns), device = values.shape, values.device
        if columns > _MOST_COLUMNS or k * columns > _MOST_CENTRE_VALUES:
            raise CoveyError(
                f"{k:,} centres of {columns:,} columns are too many for the GPU engine, which "
                f"takes {_MOST_COLUMNS:,} columns and {_MOST_CENTRE_VALUES:,} values in all."
            )
        self.nearest = scannable(n_rows, 0, torch.int32, device)
        self._leads = scannable(n_rows, 0, torch.float32, device, padding=torch.inf)
        # At least each row's distance to its centre, which only a reprieve needs.
        many = k >= _LEAST_CENTRES_TO_REPRIEVE
        self._nears = scannable(n_rows, 0, torch.float32, device) if many else None
        self._listed = torch.empty_like(self.nearest)
        self._centres, before = frame.new_zeros((k, columns)), frame.new_zeros((k, columns))
        tallies = self.nearest.new_empty((5, 4))  # one tensor, so that one launch clears them
        exposed, due, close = tallies[:3, 0]
        error, longest_move = tallies[3:, 0].view(torch.float32)
        drift = self.nearest, self._leads.new_empty(k), longest_move
        group = block_width(k, 16, _MOST_GROUP)
        self._row_codes = tuple(row_codes)
        self._codes = empty_codes(group * tiles(k, group), columns, error)

        common = tuple(self._codes), k, self.nearest
        self._steps = [
            tallies.zero_,
            Launch(_measure_moves, (k,), before, self._centres, frame, *drift[1:], columns),
            encoding(self._centres, frame, self._codes),
            *(self._reprieving(exposed, drift) if many else []),
            self._listing(due, None if many else drift),
            self._over(due, screen, (_SCREEN_ROWS, group), *common, self._leads, self._nears),
            self._listing(close),
            self._over(
                close, settle, (_SETTLE_ROWS, group), *common, values, self._centres, columns
            ),
        ]

    def aim(self, centres: torch.Tensor) -> None:
        self._centres.copy_(centres)
        for step in self._steps:
            step()

    def _reprieving(self, count: torch.Tensor, drift: tuple) -> list[Callable[[], Any]]:
        directions, lengths, error = self._codes
        moves = lengths.new_empty(_MOVERS.value)
        movers = torch.empty_like(moves, dtype=torch.int64)
        codes = empty_codes(len(movers), self._centres.shape[1], error)
        rows = self.nearest, self._leads, self._nears
        return [
            partial(torch.topk, drift[1], len(movers), out=(moves, movers)),
            partial(torch.index_select, directions, 0, movers, out=codes.directions),
            partial(torch.index_select, lengths, 0, movers, out=codes.lengths),
            self._listing(count, drift, moves),
            self._over(
                count, reprieve, (_SCREEN_ROWS, len(movers)), tuple(codes), movers, moves, *rows
            ),
        ]

    def _listing(
        self, count: torch.Tensor, drift: tuple | None = None, far_moves: torch.Tensor | None = None
    ) -> Launch:
        rows = self._leads, self._nears, self._listed
        return Launch(_list_unsure, scan_grid(len(self._leads)), *rows, count, drift, far_moves)

    def _over(self, count: torch.Tensor, kernel: Any, tile: tuple[int, int], *rest: Any) -> Launch:
        """One of the screen's kernels, over the `count` rows that were last listed."""
        shape = *tile, code_block(self._centres.shape[1]), self._codes.directions.shape[1]
        grid = looping_grid(tiles(len(self._leads), tile[0]), 4, self._leads.device)
        return Launch(
            kernel, grid, self._listed, count, self._row_codes, *rest, shape, num_stages=2
        )


@triton.jit
def _measure_moves(
    before: tl.tensor,
    after: tl.tensor,
    frame: tl.tensor,
    moves: tl.tensor,
    longest: tl.tensor,
    COLUMNS: tl.constexpr,
) -> None:
    """At least how far one centre has moved, in the codes' units. `before` then catches up."""
    centre, per_unit = tl.program_id(0), tl.load(frame + COLUMNS)
    squares = tl.zeros((128,), tl.float64)
    for start in range(0, COLUMNS, 128):
        columns = start + tl.arange(0, 128)
        at, inside = centre * COLUMNS + columns, columns < COLUMNS
        now = tl.load(after + at, inside, 0.0)
        steps = (now - tl.load(before + at, inside, 0.0)) * per_unit
        tl.store(before + at, now, inside)
        steps = tl.minimum(tl.abs(steps), 2.0**60)  # past any lead, and still finite as a float32
        squares += steps * steps
    move = tl.sqrt(tl.sum(squares)).to(tl.float32) * (1 + ROUNDING)
    tl.store(moves + centre, move)
    tl.atomic_max(longest, move, sem="relaxed")


@triton.jit
def _list_unsure(
    leads: tl.tensor,
    nears: tl.tensor,
    listed: tl.tensor,
    count: tl.tensor,
    drift: tl.tuple,
    far_moves: tl.tensor,
) -> None:
    """List the rows that have no lead left, after taking off any `drift`.

    With `far_moves`, list only those that would still lead but for these few moves.
    """
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    lead = tl.load(leads + rows)
    if drift is not None:
        labels, moves, longest = drift
        own = tl.load(moves + tl.load(labels + rows))
        lead = lead * (1 - ROUNDING) - (own + tl.load(longest))
        tl.store(leads + rows, lead)
        if nears is not None:
            tl.store(nears + rows, (tl.load(nears + rows) + own) * (1 + ROUNDING))
    unsure = lead <= 0
    if far_moves is not None:
        unsure &= lead + excess(far_moves, _MOVERS) > 0
    tl.store(listed + reserve(unsure, count), rows, unsure)
