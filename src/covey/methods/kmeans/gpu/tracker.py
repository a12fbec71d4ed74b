"""Keeps rows on a GPU with their nearest centres as the centres move.

As on the CPU, a row is searched again only once the centres' moves have used up its margin, which
is how much nearer its own centre is than any other. Among many centres a few always move far, so
a row whose margin only those few have used up is screened against them alone.

Each step is a few kernels that hand lists of rows to each other, so the host never waits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.engines.gpu.device import (
    Launch,
    block_width,
    ceil_div,
    looping_grid,
    start_download,
    upload,
)
from covey.engines.gpu.distances import squares_to_own_centres
from covey.engines.gpu.lists import SCAN_ROWS, padded_for_scans, reserve, scan_grid
from covey.engines.gpu.sums import ClusterSums
from covey.methods.kmeans.gpu.codes import QuantisedRows, code_block, empty_codes, encoding
from covey.methods.kmeans.gpu.screen import (
    ROUNDING,
    decide_exactly,
    far_excess,
    screen,
    screen_far_movers,
)

_MOST_COLUMNS = 2**16  # the screen's error grows with them, and must stay well below 1
_MOST_CENTRE_VALUES = 2**30
_LEAST_CENTRES_FOR_FAR_MOVERS = 512
_MOVERS = tl.constexpr(64)
_SCREEN_ROWS, _EXACT_ROWS = 128, 64
_MOST_GROUP = 128  # centres screened at once; a key spares 7 bits to tell them apart


class GpuTracker:
    """The Tracker for rows on a GPU.

    The next centres are usually the clusters' means, so the GPU starts searching for those instead
    of idling while the host decides. A wrong guess costs only time: to the search it is one more
    move of the centres, and the labels follow only the centres that the caller gives.
    """

    def __init__(self, values: torch.Tensor, weights: torch.Tensor | None) -> None:
        self.centres: Floats | None = None
        self._values, self._weights = values, weights
        self._rows = QuantisedRows.of(values)

    def assign(self, centres: Floats) -> int:
        if self.centres is None or len(self.centres) != len(centres):
            k = len(centres)
            self._search = _CentreSearch(self._rows, k)
            self._running = ClusterSums(
                self._values, self._weights, self._search.nearest, k, self._rows.range
            )
            self.labels = self._running.labels
            self._means: Floats | None = None
            self._is_ahead = False
        was_predicted = self._means is not None and np.array_equal(centres, self._means)
        if not (was_predicted and self._is_ahead):
            self._search.set_centres(upload(centres, self._values.device))
        running = self._running
        running.update()
        finish_download = start_download(running.moved, running.sums, running.means)
        if was_predicted:
            self._search.set_centres(running.means)
        self.centres, self._is_ahead = centres, was_predicted
        moved, self._sums, self._means = finish_download()
        return int(moved)

    def sums(self, fresh: bool) -> Floats:
        return self._sums  # they are exact, so always as good as fresh

    def measure(self) -> tuple[Ints, Floats]:
        k = len(self._sums)
        squares = ClusterSums(self.squares()[:, None], self._weights, self.labels, k)
        squares.update()
        within, weights = squares.sums.numpy(force=True).T
        if self._weights is None:
            return weights.astype(np.int64), within
        return self.labels.bincount(minlength=k).numpy(force=True), within

    def squared_distances(self) -> tuple[Ints, Floats]:
        return self.labels.numpy(force=True), self.squares().numpy(force=True)

    def squares(self) -> torch.Tensor:
        """Each row's squared distance to its centre, on the GPU."""
        assert self.centres is not None
        centres = upload(self.centres, self._values.device)
        return squares_to_own_centres(self._values, centres, self.labels)


class _CentreSearch:
    """`nearest` holds each row's nearest of the k centres that were last set."""

    def __init__(self, rows: QuantisedRows, k: int) -> None:
        values, scaling, row_codes, _ = rows
        (n_rows, columns), device = values.shape, values.device
        if columns > _MOST_COLUMNS or k * columns > _MOST_CENTRE_VALUES:
            raise CoveyError(
                f"{k:,} centres of {columns:,} columns are too many for the GPU engine, which "
                f"takes {_MOST_COLUMNS:,} columns and {_MOST_CENTRE_VALUES:,} values in all."
            )
        self.nearest = padded_for_scans(n_rows, 0, torch.int32, device)
        self._margins = padded_for_scans(n_rows, 0, torch.float32, device, padding=torch.inf)
        # Upper bounds on the rows' distances to their centres, for `screen_far_movers`.
        many = k >= _LEAST_CENTRES_FOR_FAR_MOVERS
        self._radii = padded_for_scans(n_rows, 0, torch.float32, device) if many else None
        self._listed = torch.empty_like(self.nearest)
        self._centres, before = scaling.new_zeros((k, columns)), scaling.new_zeros((k, columns))
        counters = self.nearest.new_empty((5, 4))  # one tensor, so that one launch clears them
        at_risk, due, undecided = counters[:3, 0]
        error, longest_move = counters[3:, 0].view(torch.float32)
        drift = self.nearest, self._margins.new_empty(k), longest_move
        group = block_width(k, 16, _MOST_GROUP)
        self._row_codes = tuple(row_codes)
        self._codes = empty_codes(group * ceil_div(k, group), columns, error)

        common = tuple(self._codes), k, self.nearest
        exact_inputs = values, self._centres, columns
        self._steps = [
            counters.zero_,
            Launch(_measure_moves, (k,), before, self._centres, scaling, *drift[1:], columns),
            encoding(self._centres, scaling, self._codes),
            *(self._far_mover_steps(at_risk, drift) if many else []),
            self._list_rows(due, None if many else drift),
            self._screen(due, screen, (_SCREEN_ROWS, group), *common, self._margins, self._radii),
            self._list_rows(undecided),
            self._screen(undecided, decide_exactly, (_EXACT_ROWS, group), *common, *exact_inputs),
        ]

    def set_centres(self, centres: torch.Tensor) -> None:
        self._centres.copy_(centres)
        for step in self._steps:
            step()

    def _far_mover_steps(self, count: torch.Tensor, drift: tuple) -> list[Callable[[], Any]]:
        directions, lengths, error = self._codes
        moves = lengths.new_empty(_MOVERS.value)
        movers = torch.empty_like(moves, dtype=torch.int64)
        codes = empty_codes(len(movers), self._centres.shape[1], error)
        inputs = tuple(codes), movers, moves, self.nearest, self._margins, self._radii
        return [
            partial(torch.topk, drift[1], len(movers), out=(moves, movers)),
            partial(torch.index_select, directions, 0, movers, out=codes.directions),
            partial(torch.index_select, lengths, 0, movers, out=codes.lengths),
            self._list_rows(count, drift, moves),
            self._screen(count, screen_far_movers, (_SCREEN_ROWS, len(movers)), *inputs),
        ]

    def _list_rows(
        self, count: torch.Tensor, drift: tuple | None = None, far_moves: torch.Tensor | None = None
    ) -> Launch:
        rows = self._margins, self._radii, self._listed
        return Launch(_list_due, scan_grid(len(self._margins)), *rows, count, drift, far_moves)

    def _screen(
        self, count: torch.Tensor, kernel: Any, tile: tuple[int, int], *rest: Any
    ) -> Launch:
        """The launch of one of screen.py's kernels on the `count` rows that were last listed."""
        shape = *tile, code_block(self._centres.shape[1]), self._codes.directions.shape[1]
        grid = looping_grid(ceil_div(len(self._margins), tile[0]), 4, self._margins.device)
        return Launch(
            kernel, grid, self._listed, count, self._row_codes, *rest, shape, num_stages=2
        )


@triton.jit
def _measure_moves(
    before: tl.tensor,
    after: tl.tensor,
    scaling: tl.tensor,
    moves: tl.tensor,
    longest: tl.tensor,
    COLUMNS: tl.constexpr,
) -> None:
    """At least how far one centre has moved, in the codes' units. Then update `before`."""
    centre, per_unit = tl.program_id(0), tl.load(scaling + COLUMNS)
    squares = tl.zeros((128,), tl.float64)
    for start in range(0, COLUMNS, 128):
        columns = start + tl.arange(0, 128)
        at, inside = centre * COLUMNS + columns, columns < COLUMNS
        now = tl.load(after + at, inside, 0.0)
        steps = (now - tl.load(before + at, inside, 0.0)) * per_unit
        tl.store(before + at, now, inside)
        steps = tl.minimum(tl.abs(steps), 2.0**60)  # beyond any margin, but finite as a float32
        squares += steps * steps
    move = tl.sqrt(tl.sum(squares)).to(tl.float32) * (1 + ROUNDING)
    tl.store(moves + centre, move)
    tl.atomic_max(longest, move, sem="relaxed")


@triton.jit
def _list_due(
    margins: tl.tensor,
    radii: tl.tensor,
    listed: tl.tensor,
    count: tl.tensor,
    drift: tl.tuple,
    far_moves: tl.tensor,
) -> None:
    """List the rows that have no margin left, after subtracting any `drift`.

    With `far_moves`, list only those that would still have a margin but for these few moves.
    """
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    margin = tl.load(margins + rows)
    if drift is not None:
        labels, moves, longest = drift
        own = tl.load(moves + tl.load(labels + rows))
        margin = margin * (1 - ROUNDING) - (own + tl.load(longest))
        tl.store(margins + rows, margin)
        if radii is not None:
            tl.store(radii + rows, (tl.load(radii + rows) + own) * (1 + ROUNDING))
    is_due = margin <= 0
    if far_moves is not None:
        is_due &= margin + far_excess(far_moves, _MOVERS) > 0
    tl.store(listed + reserve(is_due, count), rows, is_due)
