"""The local search: take the centre that is least missed, split a cluster with it, and keep the
swap if the sample's sum of squares falls.

It makes hundreds of short trials on a few thousand rows, so unlike Lloyd's loop it is compiled
whole, and each step looks only at the centres that have just moved.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.tiles import TILE, squared_distances
from covey.compute.vector import (
    fma,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    select,
    splat,
    store,
    total,
)
from covey.methods.kmeans.lloyd import Rule, lloyd
from covey.methods.kmeans.passes import Space
from covey.methods.kmeans.screen import squared_gap
from covey.methods.kmeans.starts import Sample, pick_row

_WORTHWHILE = 1e-4  # the least share of the sum of squares that counts as progress
_HOPE = 4  # a trial is dropped once this many more steps like its last would not be enough
_MOST_STEPS = 30
_TRIALS_PER_CALL = 8
_LEAST_PATIENCE = 24  # failures in a row
_FRESH_LOOK = 64  # failures after which favour is level again, as it can settle into a rut
_PATIENT_WORK = 1_600_000  # values that those failures may visit
_OVERHEAD = 4  # the cost of one distance beyond its columns, in columns
# Ctrl-C waits for a compiled call. Where one step takes this many multiplications, Lloyd's own
# loop settles the start and trials run singly; past the second limit there are none.
_HEAVY_STEP, _LONGEST_STEP = 2**27, 2**32


class _Layout(NamedTuple):
    """Centres with the sample's rows assigned to them, as views that one copy duplicates."""

    whole: Floats
    centres: Floats  # (k, d)
    sums: Floats  # (k, d + 1), the last column being the weight
    labels: Floats  # (rows,), held as floats to share a vector's type with the distances
    squares: Floats  # (rows,)


class _Scratch(NamedTuple):
    moved: Ints  # (k,) whether each centre has moved since rows were last assigned
    movers: Ints  # (k,) those centres, listed
    errors: Floats  # (k,)
    chances: Floats  # (rows,)
    favour: Floats  # (2, k) for splitting and for removal; it fades as a cluster's trials fail


def improve(
    sample: Sample, centres: Floats, rng: np.random.Generator, budget: float
) -> tuple[Floats, float]:
    """Better centres and their sum of squares, found within about `budget` multiplications."""
    k, columns = centres.shape
    n_rows = len(sample.weights)
    step_work = n_rows * k * (columns + _OVERHEAD)
    if is_heavy := step_work > _HEAVY_STEP:
        run = lloyd(sample.as_rows(), Space(), centres, Rule(max_iter=_MOST_STEPS))
        if step_work > _LONGEST_STEP:
            return run.centres, float(run.within.sum())
        centres = run.centres
    best, trial = _layout(k, columns, n_rows), _layout(k, columns, n_rows)
    flags = np.ones(k, np.int64), np.empty(k, np.int64)
    scratch = _Scratch(*flags, np.empty(k), np.empty(n_rows), np.ones((2, k)))
    best.centres[:], best.labels[:] = centres, -1
    cost, work = _settle(sample, best, scratch, np.inf)
    if work < budget:
        sample = _sort_by_cluster(sample, best)

    # Small problems can afford to try most pairs of clusters.
    affordable = _PATIENT_WORK // (n_rows * (columns + _OVERHEAD))
    patience = min(k**3 * max(k, 8) // 8, max(_LEAST_PATIENCE, affordable))
    failures = 0
    while k > 1 and cost > 0 and failures < patience and work < budget:
        draws = rng.random((1 if is_heavy else _TRIALS_PER_CALL, 4))
        cost, failures, spent = _try_swaps(sample, best, trial, scratch, draws, cost, failures)
        work += spent
        if failures >= _FRESH_LOOK and failures % _FRESH_LOOK < len(draws):
            scratch.favour.fill(1)
        is_due = _LEAST_PATIENCE <= failures < min(patience, _LEAST_PATIENCE + _TRIALS_PER_CALL)
        if is_due and _is_clear_cut(sample, best):
            break
    return best.centres.copy(), cost


def _is_clear_cut(sample: Sample, layout: _Layout) -> bool:
    """Whether merging any two clusters would cost over twice the whole error of any one."""
    labels = layout.labels[: len(sample.points)].astype(np.intp)
    errors = np.bincount(labels, (sample.weights * layout.squares)[: len(labels)])
    centres, weights = layout.centres, np.maximum(layout.sums[:, -1], 1e-12)
    gaps = np.array([np.square(centres - centre).sum(axis=1) for centre in centres])
    np.fill_diagonal(gaps, np.inf)
    return bool((gaps / np.add.outer(1 / weights, 1 / weights)).min() > 2 * errors.max())


def _layout(k: int, columns: int, n_rows: int) -> _Layout:
    whole = np.zeros(2 * n_rows + k * (2 * columns + 1))
    labels, squares, rest = whole[:n_rows], whole[n_rows : 2 * n_rows], whole[2 * n_rows :]
    centres, sums = rest[: k * columns].reshape(k, -1), rest[k * columns :].reshape(k, -1)
    return _Layout(whole, centres, sums, labels, squares)


def _sort_by_cluster(sample: Sample, layout: _Layout) -> Sample:
    """With each tile's rows in one cluster, a swap leaves most tiles as they were."""
    order = np.argsort(layout.labels[: len(sample.points)], kind="stable")
    for per_row in (layout.labels, layout.squares):
        per_row[: len(order)] = per_row[order]
    return Sample.of(sample.points[order], sample.weights[order])


@kernel
def _try_swaps(
    sample: Sample,
    best: _Layout,
    trial: _Layout,
    scratch: _Scratch,
    draws: Floats,
    cost: float,
    failures: int,
) -> tuple[float, int, int]:
    """One trial for each row of uniform `draws`. Returns the cost, failures in a row, and work."""
    work = 0
    for turn in range(len(draws)):
        split, row = _choose_split(sample, best, scratch, draws[turn, 0])
        removed = _least_missed(best, scratch.favour, split)
        _copy(best.whole, trial.whole)
        # Part of the way to the row: in many columns, a centre on a row wins no other row.
        for column in range(best.centres.shape[1]):
            step = sample.points[row, column] - best.centres[split, column]
            trial.centres[removed, column] = best.centres[split, column] + step * draws[turn, 1]
        for centre in range(len(best.centres)):
            scratch.moved[centre] = centre == removed
        trial_cost, spent = _settle(sample, trial, scratch, cost)
        work += spent + best.centres.size * len(best.centres) + _OVERHEAD * len(best.whole)
        if trial_cost < cost * (1 - _WORTHWHILE):
            failures = 0
            for centre in range(len(best.centres)):
                scratch.favour[0, centre] = np.sqrt(scratch.favour[0, centre])
                scratch.favour[1, centre] = np.sqrt(scratch.favour[1, centre])
        else:
            failures += 1
            scratch.favour[0, split] *= 0.4 + 0.6 * draws[turn, 2]
            scratch.favour[1, removed] *= 0.4 + 0.6 * draws[turn, 3]
        if trial_cost < cost:
            cost = trial_cost
            _copy(trial.whole, best.whole)
    return cost, failures, work


@kernel(inline=True)
def _copy(source: Floats, target: Floats) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@kernel(inline=True)
def _choose_split(
    sample: Sample, layout: _Layout, scratch: _Scratch, draw: float
) -> tuple[int, int]:
    """The favoured cluster with the greatest error, and one of its rows, by squared distance."""
    errors, split = scratch.errors, 0
    for centre in range(len(errors)):
        errors[centre] = 0
    for row in range(len(sample.points)):
        errors[np.uint64(layout.labels[row])] += sample.weights[row] * layout.squares[row]
    for centre in range(len(errors)):
        if errors[centre] * scratch.favour[0, centre] > errors[split] * scratch.favour[0, split]:
            split = centre
    for row in range(len(sample.weights)):
        error = sample.weights[row] * layout.squares[row]
        scratch.chances[row] = error if layout.labels[row] == split else 0.0
    return split, pick_row(scratch.chances, draw)


@kernel(inline=True)
def _least_missed(layout: _Layout, favour: Floats, split: int) -> int:
    """The favoured centre whose cluster is cheapest to merge into another, by Ward's formula."""
    lowest, removed = np.inf, 0
    for centre in range(len(layout.centres)):
        for other in range(len(layout.centres)):
            if centre != split and centre != other:
                a, b = layout.sums[centre, -1], layout.sums[other, -1]
                gap = squared_gap(layout.centres, other, layout.centres[centre])
                price = gap * a * b / (a + b) / favour[1, centre] if a > 0 else 0.0
                if price < lowest and (b > 0 or a <= 0):
                    lowest, removed = price, centre
    return removed


@kernel
def _settle(
    sample: Sample, layout: _Layout, scratch: _Scratch, to_beat: float
) -> tuple[float, int]:
    """Alternate rows and centres until they rest or cannot win. Returns the cost and the work."""
    k, columns = layout.centres.shape
    cost, work = np.inf, 0
    for step in range(_MOST_STEPS):
        mover_count = 0
        for centre in range(k):
            if scratch.moved[centre]:
                scratch.movers[mover_count] = centre
                mover_count += 1
                if step > 0 and layout.sums[centre, -1] > 1e-12:
                    for column in range(columns):
                        mean = layout.sums[centre, column] / layout.sums[centre, -1]
                        layout.centres[centre, column] = mean
        if mover_count == 0:
            break
        before = cost
        cost, distances = _reassign(sample, layout, scratch, mover_count)
        work += distances * TILE * (columns + _OVERHEAD)
        gain = before - cost
        if cost - _HOPE * gain > to_beat or gain < cost * _WORTHWHILE / 10:
            break
    return cost, work


@kernel(inline=True)
def _reassign(
    sample: Sample, layout: _Layout, scratch: _Scratch, mover_count: int
) -> tuple[float, int]:
    """Assign the rows and mark the clusters that changed. Returns the cost and tiles measured."""
    k, columns = layout.centres.shape
    for centre in range(k):
        scratch.moved[centre] = 0
    costs, distances = splat(0.0, TILE), 0
    for tile in range(len(sample.tiles)):
        first = tile * TILE
        winner = old = load(layout.labels, first, TILE)
        unsettled = old < 0
        for position in range(mover_count):
            unsettled |= old == scratch.movers[position]
        # While a row's own centre stands still, only one that has moved can take it.
        search_all = lane_bits(unsettled) != 0
        best = splat(np.inf, TILE) if search_all else load(layout.squares, first, TILE)
        for position in range(k if search_all else mover_count):
            centre = position if search_all else scratch.movers[position]
            squares = squared_distances(sample.tiles, tile, layout.centres, centre)
            winner = select(squares < best, centre, winner)
            best = minimum(best, squares)
            distances += 1
        store(layout.squares, first, best)
        costs = fma(best, load(sample.weights, first, TILE), costs)

        changed = lane_bits(winner != old)
        while changed:
            lane = lowest_bit(changed)
            changed &= changed - 1
            for cluster, sign in ((int(old[lane]), -1.0), (int(winner[lane]), 1.0)):
                if cluster >= 0:
                    weight = sign * sample.weights[first + lane]
                    for column in range(columns):
                        layout.sums[cluster, column] += weight * sample.tiles[tile, column, lane]
                    layout.sums[cluster, columns] += weight
                    scratch.moved[cluster] = 1
        store(layout.labels, first, winner)
    return total(costs), distances
