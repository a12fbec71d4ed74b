"""The Tracker for rows on a GPU.

As on the CPU, a row is looked at again only once the centres have moved as far as it led by.
Each step is a few kernels that hand lists of rows to each other, and the host waits only once.
"""

import numpy as np
import torch
import triton
import triton.language as tl

from covey.arrays import Floats, Ints
from covey.engines.gpu.device import block_width, looping_grid, tiles, upload
from covey.engines.gpu.distances import gaps_to_labelled
from covey.engines.gpu.lists import SCAN_ROWS, reserve
from covey.engines.gpu.sums import ClusterSums
from covey.errors import CoveyError
from covey.methods.kmeans.gpu.codes import code_block, empty_codes, encode
from covey.methods.kmeans.gpu.screen import screen, settle

_MOST_COLUMNS = 2**16  # the screen's error grows with them, and must stay well below 1
_MOST_CENTRE_VALUES = 2**30
_ROUNDING = tl.constexpr(2.0**-20)
TUNE = dict(rows=128, centres=128, warps=4, stages=2, grid=4, srows=64, swarps=4, sstages=2, sgrid=4)


class GpuTracker:
    def __init__(self, values: torch.Tensor, weights: torch.Tensor | None) -> None:
        self.centres: Floats | None = None
        self.labels = values.new_zeros(len(values), dtype=torch.int32)
        self._values, self._weights = values, weights
        self._leads = values.new_empty(len(values), dtype=torch.float32)
        self._listed = torch.empty_like(self.labels)
        # Counters and maxima share one tensor, which one launch clears before each step.
        self._tallies = values.new_zeros((5, 4), dtype=torch.int32)
        self._due, self._close, self._moved = self._tallies[:3, 0]
        self._centre_error, self._longest_move = self._tallies[3:, 0].view(torch.float32)

    def assign(self, centres: Floats) -> int:
        targets = upload(centres, self._values.device)
        self._tallies.zero_()
        if self.centres is None or len(self.centres) != len(centres):
            self._restart(targets)
        encode(targets, self._frame, self._centre_codes)
        _measure_moves[(len(centres),)](
            self._targets, targets, self._frame, self._moves, self._longest_move, centres.shape[1]
        )
        self.centres, self._targets = centres, targets
        self._search()
        self._sums = self._running.follow(self.labels, self._moved).to("cpu", non_blocking=True)
        return int(self._moved)  # waits for the sums too

    def sums(self, fresh: bool) -> Floats:
        return self._sums.numpy()  # they are exact, so always as good as fresh

    def measure(self) -> tuple[Ints, Floats]:
        k = len(self._targets)
        within = ClusterSums(self.squares()[:, None], self._weights, k)
        totals = within.follow(self.labels, self._moved.zero_()).numpy(force=True)
        if self._weights is None:
            return totals[:, 1].astype(np.int64), totals[:, 0]
        return self.labels.bincount(minlength=k).numpy(force=True), totals[:, 0]

    def squared_distances(self) -> tuple[Ints, Floats]:
        return self.labels.numpy(force=True), self.squares().numpy(force=True)

    def squares(self) -> torch.Tensor:
        """Each row's squared distance to its centre, on the card."""
        return gaps_to_labelled(self._values, self._targets, self.labels)

    def _restart(self, targets: torch.Tensor) -> None:
        (k, columns), values = targets.shape, self._values
        if columns > _MOST_COLUMNS or k * columns > _MOST_CENTRE_VALUES:
            raise CoveyError(
                f"{k:,} centres of {columns:,} columns are too many for the GPU engine, which "
                f"takes {_MOST_COLUMNS:,} columns and {_MOST_CENTRE_VALUES:,} values in all."
            )
        self._running = ClusterSums(values, self._weights, k)
        if self.centres is None:
            # The screen's error grows with distance from this point, so outliers must not drag it.
            middle = np.median(values[:: len(values) // 64 + 1].double().numpy(force=True), axis=0)
            per_unit = 1 / max(self._running.largest or 1.0, 1e-150)
            self._frame = upload(np.append(middle, per_unit), values.device)
            self._row_codes = empty_codes(len(values), columns, self._leads.new_zeros(1))
            encode(values, self._frame, self._row_codes)
        self._group = block_width(k, 16, TUNE["centres"])
        self._centre_codes = empty_codes(
            self._group * tiles(k, self._group), columns, self._centre_error
        )
        self._targets, self._moves = targets, self._leads.new_empty(k)
        self.labels.zero_()
        self._leads.zero_()

    def _search(self) -> None:
        (n_rows, columns), k, device = self._values.shape, len(self._targets), self._values.device
        scan = (tiles(n_rows, SCAN_ROWS.value),)
        shape = self._group, code_block(columns), self._row_codes.directions.shape[1]
        codes = tuple(self._row_codes), tuple(self._centre_codes), k, self.labels
        _list_unsure[scan](
            self._leads, n_rows, self._listed, self._due, self.labels, self._moves, self._longest_move
        )
        screen[looping_grid(tiles(n_rows, TUNE["rows"]), TUNE["grid"], device)](
            self._listed, self._due, *codes, self._leads, (TUNE["rows"], *shape),
            num_warps=TUNE["warps"], num_stages=TUNE["stages"],
        )
        _list_unsure[scan](self._leads, n_rows, self._listed, self._close, None, None, None)
        settle[looping_grid(tiles(n_rows, TUNE["srows"]), TUNE["sgrid"], device)](
            self._listed, self._close, *codes, self._values, self._targets, columns, (TUNE["srows"], *shape),
            num_warps=TUNE["swarps"], num_stages=TUNE["sstages"],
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


@triton.jit(do_not_specialize=["n_rows"])
def _list_unsure(
    leads: tl.tensor,
    n_rows: int,
    listed: tl.tensor,
    count: tl.tensor,
    labels: tl.tensor,
    moves: tl.tensor,
    longest: tl.tensor,
) -> None:
    """List the rows that have no lead, after taking off the centres' `moves` if those are given."""
    rows = tl.program_id(0) * SCAN_ROWS + tl.arange(0, SCAN_ROWS)
    real = rows < n_rows
    lead = tl.load(leads + rows, real, 0.0)
    if moves is not None:
        own = tl.load(moves + tl.load(labels + rows, real, 0))
        lead = lead * (1 - _ROUNDING) - (own + tl.load(longest))
        tl.store(leads + rows, lead, real)
    unsure = real & (lead <= 0)
    tl.store(listed + reserve(unsure, count), rows, unsure)
