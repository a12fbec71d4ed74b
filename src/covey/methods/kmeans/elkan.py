"""Assignment among many centres in many columns: the 8-bit screen, with Elkan's (2003) bounds.

Here some centre always moves far, so Hamerly's one bound for each row rules out nothing, and
Elkan's bound for each row and centre takes too much memory. Instead, rows are sorted by cluster,
so that a tile's rows are alike, and each *tile* has a bound for each centre.

Each row has a radius, which is at least its distance to the nearest centre. A tile's margin for a
centre is the least by which that centre lies outside its rows' radii. The margin is used up by the
centre's drift (the sum of its moves) and by the growth of the radii. Only then is the centre
screened against the tile again. Near ties on the screen are decided in float64.

Lengths are float32, in units of the longest row.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    convert,
    fma,
    gather,
    greatest,
    lane_bits,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    scatter,
    splat,
    sqrt,
    store,
)
from covey.geometry.int8_screen import Int8Codes, encode_bytes, group_products, make_unsigned
from covey.geometry.int16_screen import gather_words
from covey.geometry.moments import approximate_median
from covey.geometry.tiles import GROUP, TILE, aligned_empty, row_squared_distance
from covey.methods.kmeans.hamerly import UNDERFLOW, squared_moves
from covey.methods.kmeans.screened import two_least

# Below these, data with no clusters for the bounds to exploit is quicker on the 16-bit screen.
_LEAST_CENTRES, _LEAST_ROWS = 192, 1024
_LEAST_SAVING, _OVERHEAD_COLUMNS = 24_000, 32  # k times the columns beyond the overhead
_MOST_BOUNDS_PER_VALUE = 2  # so the bounds take no more memory than float64 rows would
_EXACT_COST = 16  # an exact distance takes as long as screening this many centres
_PROBE_ROWS = 4 * TILE
_FLOAT32_ERROR = 2.0**-18  # more than the float32 roundings in one bound add up to
_TINY, _HUGE = 1e-30, 1e15  # lengths up to _HUGE have squares that fit float32
_BLOCK_WORK = 2**28


class _Rows(NamedTuple):
    values: Floats
    codes: Int8Codes
    lengths: Floats
    unit: float


class _DriftingCentres(NamedTuple):
    values: Floats
    codes: Int8Codes
    lengths: Floats
    drift: Floats  # padded to whole tiles


class _Bounds(NamedTuple):
    """Without a row of `expiry` for each tile, every centre is screened and nothing is stored."""

    expiry: Floats  # (tiles, k): the centre's drift plus the tile's growth that leaves no margin
    growth: Floats  # (tiles,) the greatest growth of a radius, summed over the passes; NaN at first
    radii: Floats  # (tiles, TILE)


class _Scratch(NamedTuple):
    tile: Ints  # (words, TILE)
    listed: Ints  # the centres to screen, ascending
    squares: Floats  # (k, TILE): lower bounds on the squared distances to the listed centres
    nearest: Ints  # (TILE,)
    least: Floats  # (TILE,) float64: the least exact squared distance so far
    limits: Floats  # (TILE,) the same, in the screen's units


def suits_elkan(shape: tuple[int, int], k: int) -> bool:
    n_rows, columns = shape
    is_large = k >= _LEAST_CENTRES and n_rows >= _LEAST_ROWS
    saves_time = k * (columns - _OVERHEAD_COLUMNS) >= _LEAST_SAVING
    return is_large and saves_time and k <= _MOST_BOUNDS_PER_VALUE * TILE * columns


class ElkanBounds:
    """Keeps the uint32 `labels` up to date as the centres move, or change in number."""

    def __init__(self, values: Floats, labels: Ints) -> None:
        self._labels, self._origin = labels, approximate_median(values)
        codes = encode_bytes(values, self._origin)
        unit = float(codes.lengths.max())
        self._rows = _Rows(values, codes, (codes.lengths / unit).astype(np.float32), unit)
        self._centres, self._drift = values[:0], np.empty(0)
        self._is_sorted = False
        self._reset_tiles(np.arange(len(values)), 0)

    def reassign(self, centres: Floats, list_moves: bool) -> list[Ints] | None:
        """As `Reassigner.reassign`. It gives up if 8 bits cannot tell these centres apart."""
        labels, k = self._labels, len(centres)
        codes = encode_bytes(centres, self._origin)
        if codes.lengths.max() > _HUGE * self._rows.unit:
            return None
        is_first = k != len(self._centres)
        if is_first:
            self._reset_tiles(np.arange(len(labels)), 0)
        elif not self._is_sorted:
            self._reset_tiles(labels.astype(np.min_scalar_type(k)).argsort(kind="stable"), k)
        else:
            moves = np.sqrt(squared_moves(self._centres, centres)) + UNDERFLOW
            self._drift += moves / self._rows.unit
        drift = np.zeros(k + -k % TILE, np.float32)
        drift[: len(self._drift)] = self._drift * (1 + _FLOAT32_ERROR)
        lengths = (codes.lengths / self._rows.unit).astype(np.float32)
        targets = _DriftingCentres(centres, codes, lengths, drift)
        if not self._is_precise_enough(targets):
            return None

        before, block = labels.copy(), min(_BLOCK_WORK // centres.size, len(labels) // 8)

        def search(start: int, stop: int) -> None:
            self._search(self._order, start, stop, targets, self._bounds, labels)

        map_blocks(search, len(self._order) // TILE, max(block // TILE, 16))
        moved = np.flatnonzero(labels != before).astype(np.uint32)
        self._centres, self._is_sorted = centres, not is_first and len(moved) < len(labels) / 2
        return [np.column_stack([moved, labels[moved], before[moved]])]

    def _reset_tiles(self, order: Ints, k: int) -> None:
        """Make tiles of the rows in this order, with no margin for any of k centres."""
        self._order = np.pad(order.astype(np.uint32), (0, -len(order) % TILE), "edge")
        self._bounds = _new_bounds(len(self._order) // TILE if k else 0, k)
        self._drift, self._is_sorted = np.zeros(k), False

    def _is_precise_enough(self, centres: _DriftingCentres) -> bool:
        """Whether, on a few rows, 8 bits leave so few near ties that they beat 16 bits."""
        rows = np.linspace(0, len(self._labels) - 1, _PROBE_ROWS).astype(np.uint32)
        labels = np.empty_like(self._labels)
        exact = self._search(rows, 0, len(rows) // TILE, centres, _new_bounds(0, 0), labels)
        return exact * _EXACT_COST < len(rows) * len(centres.values)

    def _search(
        self,
        order: Ints,
        start: int,
        stop: int,
        centres: _DriftingCentres,
        bounds: _Bounds,
        labels: Ints,
    ) -> int:
        k = len(centres.values)
        scratch = _Scratch(
            tile=aligned_empty((centres.codes.words.shape[1], TILE), np.int32),
            listed=np.empty(k + 2 * GROUP, np.uint32),
            squares=aligned_empty((k + GROUP, TILE), np.float32),
            nearest=np.empty(TILE, np.uint32),
            least=np.empty(TILE),
            limits=np.empty(TILE, np.float32),
        )
        return _search_tiles(self._rows, order, start, stop, centres, bounds, scratch, labels)


def _new_bounds(tiles: int, k: int) -> _Bounds:
    expiry = np.empty((tiles, k + -k % TILE), np.float32)
    return _Bounds(expiry, np.full(tiles, np.nan), np.zeros((tiles, TILE), np.float32))


@kernel
def _search_tiles(
    rows: _Rows,
    order: Ints,
    start: int,
    stop: int,
    centres: _DriftingCentres,
    bounds: _Bounds,
    scratch: _Scratch,
    labels: Ints,
) -> int:
    """Label the rows of a run of tiles. Returns how many distances were measured exactly."""
    exact, has_bounds = 0, len(bounds.expiry) > 0
    for tile in range(start, stop):
        members = order[tile * TILE :]
        positions = load(members, 0, TILE)
        gather_words(rows.codes.words, members, scratch.tile)
        make_unsigned(scratch.tile)
        for lane in range(TILE, 2 * TILE if tile + 1 < stop else 0):
            for word in range(0, len(scratch.tile), 16):
                prefetch(rows.codes.words, (members[lane], word))

        radii = splat(np.float32(np.inf), TILE)
        has_margins = has_bounds and not np.isnan(bounds.growth[tile])
        if has_margins:
            count = _list_distinct(gather(labels, positions), scratch.listed)
            radii = sqrt(_screen(rows, positions, centres, count, scratch)[0])
            count = _list_due(bounds, tile, radii, centres.drift, scratch.listed)
        else:
            count = len(centres.values)
            for centre in range(count):
                scratch.listed[centre] = centre
        upper, second = _screen(rows, positions, centres, count, scratch)

        undecided = lane_bits(second <= upper)
        _prefetch_rows(rows.values, members, undecided)
        if has_bounds:
            radii = minimum(radii, sqrt(upper))
            _store_margins(bounds, tile, has_margins, radii, centres.drift, count, scratch)
        if undecided:
            exact += _decide_exactly(rows, members, undecided, centres.values, count, scratch)
        found = load(scratch.nearest, 0, TILE)
        if not has_margins or lane_bits(found != gather(labels, positions)):
            scatter(labels, positions, found)
    return exact


@kernel(inline=True)
def _list_distinct(labels: Vector, listed: Ints) -> int:
    count, lanes = 0, (1 << TILE) - 1
    while lanes:
        listed[count] = labels[lowest_bit(lanes)]
        lanes &= lane_bits(labels != listed[count])
        count += 1
    return count


@kernel(inline=True)
def _growth(bounds: _Bounds, tile: int, radii: Vector) -> float:
    before = convert(load(bounds.radii, (tile, 0), TILE), np.float64)
    return bounds.growth[tile] + greatest(convert(radii, np.float64) - before)


@kernel(inline=True)
def _list_due(bounds: _Bounds, tile: int, radii: Vector, drift: Floats, listed: Ints) -> int:
    """List the centres that may lie within these radii, which include every row's nearest."""
    count, growth = 0, _growth(bounds, tile, radii)
    limit = growth + abs(growth) * _FLOAT32_ERROR
    for first in range(0, len(drift), TILE):
        due = lane_bits(
            load(bounds.expiry, (tile, first), TILE) - load(drift, first, TILE) <= limit
        )
        while due:
            listed[count] = first + lowest_bit(due)
            due &= due - 1
            count += 1
    return count


@kernel(inline=True)
def _screen(
    rows: _Rows, positions: Vector, centres: _DriftingCentres, count: int, scratch: _Scratch
) -> tuple[Vector, Vector]:
    """Fill `scratch.squares`, and `scratch.nearest` with the centres of the least of them.

    Returns an upper bound on the squared distance to that centre, and a lower bound for the others.
    """
    listed, squares, lengths = scratch.listed, scratch.squares, gather(rows.lengths, positions)
    steps, errors = gather(rows.codes.steps, positions), gather(rows.codes.errors, positions)
    terms = lengths * lengths * (1 - _FLOAT32_ERROR) - _TINY, steps * lengths, errors * lengths
    for spare in range(count, count + 2 * GROUP):
        listed[spare] = listed[0]
    for first in range(0, count, GROUP):
        a, b, c, d = group_products(scratch.tile, centres.codes, listed, first)
        store(squares, (first, 0), _lower(a, lengths, terms, centres, listed[first]))
        store(squares, (first + 1, 0), _lower(b, lengths, terms, centres, listed[first + 1]))
        store(squares, (first + 2, 0), _lower(c, lengths, terms, centres, listed[first + 2]))
        store(squares, (first + 3, 0), _lower(d, lengths, terms, centres, listed[first + 3]))
    place, lower, second = two_least(squares, count)
    nearest = gather(listed, place)
    store(scratch.nearest, 0, nearest)
    own = gather(centres.lengths, nearest)
    quantising = lengths * own * (errors + gather(centres.codes.errors, nearest)) * 4.01
    rounding = (lengths * lengths + own * own) * (4 * _FLOAT32_ERROR) + 4 * _TINY
    return lower + quantising + rounding, second


@kernel(inline=True)
def _lower(
    products: Vector,
    lengths: Vector,
    terms: tuple[Vector, Vector, Vector],
    centres: _DriftingCentres,
    centre: int,
) -> Vector:
    """|row|^2 + |centre|^2 - 2 |row| |centre| cosine, at the greatest cosine that is possible."""
    squares, steps, errors = terms
    length, codes = centres.lengths[centre], centres.codes
    slack = fma(lengths, codes.errors[centre], errors)
    projections = fma(convert(products, np.float32) * codes.steps[centre], steps, slack)
    shrunk = length * np.float32(1 - _FLOAT32_ERROR)
    return fma(fma(projections, -2.0, shrunk), length, squares)


@kernel(inline=True)
def _store_margins(
    bounds: _Bounds,
    tile: int,
    has_margins: bool,
    radii: Vector,
    drift: Floats,
    count: int,
    scratch: _Scratch,
) -> None:
    growth = bounds.growth[tile] = _growth(bounds, tile, radii) if has_margins else 0.0
    store(bounds.radii, (tile, 0), radii)
    for spare in range(0 if has_margins else len(drift) - count):
        bounds.expiry[tile, count + spare] = np.inf
    for place in range(count):
        centre = scratch.listed[place]
        margin = least(sqrt(maximum(load(scratch.squares, (place, 0), TILE), 0.0)) - radii)
        rounding = (abs(margin) + 2 * drift[centre] + abs(growth)) * _FLOAT32_ERROR
        bounds.expiry[tile, centre] = margin + growth + drift[centre] - rounding


@kernel(inline=True)
def _prefetch_rows(values: Floats, members: Ints, lanes: int) -> None:
    while lanes:
        for column in range(0, values.shape[1], 16):
            prefetch(values, (members[lowest_bit(lanes)], column))
        lanes &= lanes - 1


@kernel(inline=True)
def _decide_exactly(
    rows: _Rows, members: Ints, undecided: int, centres: Floats, count: int, scratch: _Scratch
) -> int:
    """Measure each undecided row's likeliest centre, and then any that could still be as near."""
    nearest, least, limits = scratch.nearest, scratch.least, scratch.limits
    likeliest, exact = load(nearest, 0, TILE), 0
    # Place -1 stands for each row's likeliest centre. One loop measures all, so ties are exact.
    for place in range(-1, count):
        lanes, candidates = undecided, likeliest
        if place >= 0:
            candidates = splat(scratch.listed[place], TILE)
            lanes &= lane_bits(load(scratch.squares, (place, 0), TILE) <= load(limits, 0, TILE))
            lanes &= lane_bits(candidates != likeliest)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            centre = candidates[lane]
            square = row_squared_distance(rows.values, members[lane], centres[centre])
            if place < 0 or (square, centre) < (least[lane], nearest[lane]):
                least[lane], nearest[lane] = square, centre
                limits[lane] = square / rows.unit / rows.unit * (1 + _FLOAT32_ERROR)
            exact += 1
    return exact
