"""k-means on the rows of a SciPy sparse matrix, which are never made dense. Centres are dense.

A float32 pass of dot products rules out all but the nearest centre for nearly every row. Near
ties, and all the distances that are reported, are measured in float64 without cancellation.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import Sparse, check_sparse_rows, check_weights, is_sparse
from covey.core.host import LANES_32
from covey.core.kernel import kernel
from covey.core.threads import map_blocks, map_threads
from covey.core.vector import (
    convert,
    fma,
    gather_column,
    lane_bits,
    lane_numbers,
    least,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
)
from covey.engines.choose import open_rows
from covey.engines.rows import LocalRows, Rows
from covey.geometry.tiles import aligned_empty
from covey.methods.kmeans.tracker import NO_VALUES, LocalTracker

_PANEL = 4 * LANES_32  # centres multiplied at once
_BLOCK_WORK = 2**23
_FLOAT32_ROUNDING = 2.0**-23
_TINY = 1e-30  # more than underflow can take from a scaled dot product
_LONGEST = 1e30  # a scaled centre beyond this could overflow float32
_MOST_CANCELLATION = 1e4  # leaves a distance 12 digits


class SparseRows(LocalRows):
    """Rows whose values are a checked `csr_array`."""


def open_any_rows(X: Any, weights: Any = None, engine: str | None = None) -> Rows:
    """As `open_rows`, but the local engine also takes a sparse matrix."""
    if not is_sparse(X) or engine not in (None, "local"):
        return open_rows(X, weights, engine)
    values = check_sparse_rows(X)
    return SparseRows(values, check_weights(weights, values.shape[0]))


def to_dense(values: Floats | Sparse) -> Floats:
    """A few rows, as float64."""
    return np.asarray(values.toarray() if is_sparse(values) else values, np.float64)  # type: ignore[union-attr]


class _Csr(NamedTuple):
    """Indices are unsigned, which saves kernels the test for negative ones."""

    data: Floats
    columns: Ints
    starts: Ints

    @classmethod
    def of(cls, values: Sparse) -> "_Csr":
        indices = (np.ascontiguousarray(array) for array in (values.indices, values.indptr))
        return cls(values.data, *(array.view(f"u{array.itemsize}") for array in indices))


class _DenseCentres(NamedTuple):
    values: Floats
    norms: Floats  # (2, k): each squared norm, and the rounding error of that sum

    @classmethod
    def of(cls, values: Floats) -> "_DenseCentres":
        norms = np.empty((2, len(values)))
        map_threads(lambda first: _fill_norms(values, first, norms), range(0, len(values), _PANEL))
        return cls(values, norms)


class SparseTracker(LocalTracker):
    def __init__(self, values: Sparse, weights: Floats | None) -> None:
        super().__init__(values, weights)
        self._csr = _Csr.of(values)
        self._unit = float(max(values.data.max(initial=0), -values.data.min(initial=0))) or 1.0
        self._panels = np.empty((0, 0, 0), np.float32)

    def measure_by(
        self, labels: Ints, centres: Floats, squares: Floats = NO_VALUES
    ) -> tuple[Ints, Floats]:
        squares = squares if len(squares) else np.empty(len(labels))
        _measure_pairs(
            self._csr, np.arange(len(labels)), _DenseCentres.of(centres), labels, squares
        )
        weighted = squares * self._weights if len(self._weights) else squares
        k = len(centres)
        return np.bincount(labels, minlength=k), np.bincount(labels, weighted, k).astype(float)

    def _add_rows(self, labels: Ints, sums: Floats, moves: Ints) -> None:
        rows = np.arange(len(labels))
        weights = self._weights if len(self._weights) else np.ones(len(labels))
        if len(moves):
            moved, joined, left = moves.T
            rows, labels = np.tile(moved, 2).astype(np.int64), np.r_[joined, left].astype(np.int32)
            weights = np.r_[weights[moved], -weights[moved]]

        def add_clusters(start: int, stop: int) -> None:
            _add_to_clusters(self._csr, rows, weights, labels, start, stop, sums)

        # Each task has its own clusters, whose sums then stay in its cache.
        map_blocks(add_clusters, len(sums), len(sums) // (2 if len(moves) else 16) + 1)

    def _reassign(self, centres: Floats, is_first: bool) -> list[Ints]:
        k, columns = centres.shape
        shape = -(-k // _PANEL), columns, _PANEL
        if self._panels.shape != shape:
            self._panels = aligned_empty(shape, np.float32)
        panels, targets = self._panels, _DenseCentres(centres, np.empty((2, k)))
        map_threads(
            lambda panel: _fill_panel(targets, panel * _PANEL, self._unit, panels[panel]),
            range(len(panels)),
        )
        lengths = np.full(len(panels) * _PANEL, np.inf)
        lengths[:k] = np.minimum(np.sqrt(targets.norms[0]), 2 * _LONGEST * self._unit) / self._unit
        before, can_screen = self.labels.copy(), bool(lengths[:k].max() <= _LONGEST)

        def search(start: int, stop: int) -> None:
            screen = panels, lengths, self._unit, can_screen, np.empty(len(lengths))
            _search(self._csr, start, stop, targets, *screen, self.labels)

        work = (len(self._csr.data) // len(before) + 8) * len(lengths)
        map_blocks(search, len(before), _BLOCK_WORK // work + 1)
        moved = np.flatnonzero(self.labels != before)
        return [np.column_stack([moved, self.labels[moved], before[moved]])]


def sparse_distances(values: Sparse, centres: Floats, distances: Floats) -> None:
    """Fill `distances` (rows, k) with every row's distance to every centre."""
    csr, targets, transposed = _Csr.of(values), _DenseCentres.of(centres), centres.T.copy()

    def fill_block(start: int, stop: int) -> None:
        block = values[start:stop].astype(np.float64)
        norms = block.power(2).sum(axis=1)[:, None] + targets.norms[0]
        squares = norms - 2 * (block @ transposed)
        rows, labels = np.nonzero(squares * _MOST_CANCELLATION <= norms)
        exact = np.empty(len(rows))
        _measure_pairs(csr, rows + start, targets, labels.astype(np.int32), exact)
        squares[rows, labels] = exact
        distances[start:stop] = np.sqrt(squares)

    map_blocks(fill_block, len(distances), 2**18 // len(centres) + 1)


def least_distinct_rows(
    values: Sparse, rows: Ints, keys: Floats, weights: Floats, count: int
) -> tuple[Ints, Floats]:
    """The first `count` distinct `rows`, by key and then coordinates, and their total weights."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row in rows.tolist():
        stored = slice(values.indptr[row], values.indptr[row + 1])
        cells = zip(values.indices[stored].tolist(), values.data[stored].tolist(), strict=True)
        # As in a dense row, an early negative value sorts first and an early positive one last.
        order = [(-1, column, x) if x < 0 else (1, -column, x) for column, x in cells if x]
        groups.setdefault((keys[row], *order, (0,)), []).append(row)
    copies = [groups[key] for key in sorted(groups)[:count]]
    firsts = np.array([same[0] for same in copies], np.int64)
    return firsts, np.array([weights[same].sum() for same in copies])


@kernel(inline=True)
def _two_sum(high: Any, low: Any, term: Any) -> tuple[Any, Any]:
    """Add a term to `high`, and the rounding error of that addition to `low` (Knuth)."""
    total = high + term
    part = total - high
    return total, low + ((high - (total - part)) + (term - part))


@kernel
def _fill_norms(centres: Floats, first: int, norms: Floats) -> None:
    _fill_panel(_DenseCentres(centres, norms), first, 1.0, None)


@kernel
def _fill_panel(centres: _DenseCentres, first: int, unit: float, panel: Floats | None) -> None:
    """Sum the norms of the centres from `first` on, and copy them to `panel` (d, _PANEL)."""
    values, k = centres.values, len(centres.values)
    for lane in range(0, _PANEL, LANES_32):
        listed = minimum(lane_numbers(LANES_32) + (first + lane), k - 1)
        high = low = splat(0.0, LANES_32)
        for column in range(values.shape[1]):
            cells = gather_column(values, listed, column)
            high, low = _two_sum(high, low, cells * cells)
            if panel is not None:
                store(panel, (column, lane), convert(cells * (1 / unit), np.float32))
        for place in range(LANES_32):
            centres.norms[0, listed[place]] = high[place]
            centres.norms[1, listed[place]] = low[place]


@kernel
def _squared_distance(csr: _Csr, row: int, centres: _DenseCentres, centre: Any) -> float:
    """The row's stored columns are measured. The others add the rest of the centre's norm."""
    stored = high = low = 0.0
    for place in range(csr.starts[row], csr.starts[row + 1]):
        value = centres.values[centre, csr.columns[place]]
        stored += (csr.data[place] - value) ** 2
        high, low = _two_sum(high, low, value * value)
    return stored + max((centres.norms[0, centre] - high) + (centres.norms[1, centre] - low), 0.0)


def _measure_pairs(
    csr: _Csr, rows: Ints, centres: _DenseCentres, labels: Ints, squares: Floats
) -> None:
    def measure(start: int, stop: int) -> None:
        _measure_run(csr, rows[start:stop], centres, labels[start:stop], squares[start:stop])

    map_blocks(measure, len(rows), 2**18 * len(csr.starts) // (len(csr.data) + len(csr.starts)) + 1)


@kernel
def _measure_run(
    csr: _Csr, rows: Ints, centres: _DenseCentres, labels: Ints, squares: Floats
) -> None:
    for pair in range(len(rows)):
        squares[pair] = _squared_distance(csr, rows[pair], centres, np.int64(labels[pair]))


@kernel
def _add_to_clusters(
    csr: _Csr, rows: Ints, weights: Floats, labels: Ints, start: int, stop: int, sums: Floats
) -> None:
    for entry in range(len(rows)):
        if start <= labels[entry] < stop:
            row, weight, cluster = rows[entry], weights[entry], sums[labels[entry]]
            for place in range(csr.starts[row], csr.starts[row + 1]):
                cluster[csr.columns[place]] += weight * csr.data[place]
            cluster[-1] += weight


@kernel
def _search(
    csr: _Csr,
    start: int,
    stop: int,
    centres: _DenseCentres,
    panels: Floats,
    lengths: Floats,  # of the centres, in `unit`s like the panels; infinite after the last
    unit: float,
    can_screen: bool,
    bounds: Floats,  # scratch: lower bounds on |centre|^2 - 2 row.centre
    labels: Ints,
) -> None:
    k, per_unit = len(centres.values), 1 / unit
    for row in range(start, stop):
        first, end = csr.starts[row], csr.starts[row + 1]
        square = 0.0
        for place in range(first, end):
            square += (csr.data[place] * per_unit) ** 2
        rate = (end - first + 4) * _FLOAT32_ROUNDING
        uppers = splat(np.inf, _PANEL)
        for panel in range(len(panels)):
            products = splat(np.float32(0), _PANEL)
            for place in range(first, end):
                cells = load(panels, (panel, csr.columns[place], 0), _PANEL)
                products = fma(cells, csr.data[place] * per_unit, products)
            length = load(lengths, panel * _PANEL, _PANEL)
            estimates = length * length - convert(products, np.float64) * 2.0
            errors = length * (rate * np.sqrt(square) + _TINY + length * 1e-14) + _TINY
            store(bounds, panel * _PANEL, estimates - errors)
            uppers = minimum(estimates + errors, uppers)
        if not can_screen:
            for centre in range(k):
                bounds[centre] = -np.inf
        limit = least(uppers) if can_screen else 0.0
        labels[row] = _nearest_within(csr, row, centres, bounds, limit)


@kernel(inline=True)
def _nearest_within(
    csr: _Csr, row: int, centres: _DenseCentres, bounds: Floats, limit: float
) -> Any:
    """The nearest centre whose bound is within `limit`. If only one is, nothing is measured."""
    nearest, best = np.int64(-1), np.nan
    for first in range(0, len(bounds), _PANEL):
        lanes = lane_bits(load(bounds, first, _PANEL) <= limit)
        while lanes:
            centre = first + lowest_bit(lanes)
            lanes &= lanes - 1
            if nearest < 0:
                nearest = centre
                continue
            if np.isnan(best):
                best = _squared_distance(csr, row, centres, nearest)
            square = _squared_distance(csr, row, centres, centre)
            if square < best:
                nearest, best = centre, square
    return nearest
