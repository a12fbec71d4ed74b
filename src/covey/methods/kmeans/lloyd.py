"""Lloyd's loop: assign each row to its nearest centre, recompute the centres, repeat."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.engines.rows import Rows
from covey.methods.kmeans import passes
from covey.methods.kmeans.hamerly import squared_moves
from covey.methods.kmeans.passes import CentreSpace
from covey.methods.kmeans.robust import robust_centres

_EXACT_UP_TO_ROWS = 10_000
_CONVERGED_SHARE = 1 / 1000  # on more rows, the loop stops once fewer than this share move


class LloydSettings(NamedTuple):
    """How centres are recomputed, and when to stop."""

    center: str = "mean"
    max_iter: int = 300
    tol: float | None = None  # of the centres' squared moves, as a share of the mean variance
    dtype: Any = np.float64  # the final centres are rounded to this
    verbose: bool = False  # print each iteration, which takes one more pass over the rows


class LloydRun(NamedTuple):
    centres: Floats
    sums: Floats  # (k, d + 1), as Tracker.sums
    sizes: Ints
    within: Floats
    n_iter: int
    converged: bool

    @property
    def total_squares(self) -> float:
        """The sum of squares about the overall mean, from each cluster's about its centre."""
        sums, weights = self.sums[:, :-1], self.sums[:, -1]
        mean = sums.sum(axis=0) / weights.sum()
        between = 0.0
        # A block at a time, since sparse rows can have millions of values in their centres.
        for first in range(0, len(sums), size := 2**15 // len(mean) + 1):
            block = slice(first, first + size)
            centres, weight = self.centres[block], weights[block, None]
            offsets = centres - mean
            between += (offsets * (weight * offsets + 2 * (sums[block] - weight * centres))).sum()
        return max(float(self.within.sum() + between), 0.0)


def lloyd(rows: Rows, space: CentreSpace, centres: Floats, settings: LloydSettings) -> LloydRun:
    """Run from `centres`. Iterations are counted as scikit-learn counts them.

    The final centres are rounded to their dtype, and the rows are labelled by the rounded ones.
    """
    n_rows, columns = rows.shape
    may_stop_early = settings.tol is None and n_rows > _EXACT_UP_TO_ROWS
    few = n_rows * _CONVERGED_SHARE if may_stop_early else 1  # the loop stops if fewer rows move
    moved, sums = _step(rows, space, None, centres)
    tolerance = None
    if settings.tol:
        squares = _measure(rows, space, centres, sums).total_squares
        tolerance = settings.tol * squares / sums[:, -1].sum() / columns

    if settings.verbose:
        print("Initialization complete.")
    is_rounding = False
    for iteration in range(1, settings.max_iter + 1):
        updated, refilled = _recompute(rows, space, centres, sums, settings.center)
        if iteration == 1 and (updated == centres).all():
            moved = 0  # the first assignment counts every row as moved, but the start is stable
        none_moved = moved == 0
        shift = None if tolerance is None else squared_moves(centres, updated).sum()
        converged = not refilled and (moved < few or (shift is not None and shift <= tolerance))
        if settings.verbose:
            inertia = _measure(rows, space, centres, sums).within.sum()
            ending = f" Stopping: {_why_converged(moved, shift, tolerance)}." if converged else ""
            print(f"Iteration {iteration}, inertia {inertia:.10g}.{ending}")
        if converged or iteration == settings.max_iter:
            is_rounding = True  # it stays on, or the loop could return to the unrounded centres
            if settings.center == "mean":
                # Running sums carry the rounding error of every row that has passed through them.
                sums = reduce(np.add, rows.gather(passes.fresh_sums, space, centres))
                updated, _ = _recompute(rows, space, centres, sums, settings.center)
        if is_rounding:
            updated = _round_centres(updated, space, settings.dtype)
        if converged and none_moved and (updated == centres).all():
            break
        filled = np.count_nonzero(sums[:, -1])
        moved, sums = _step(rows, space, centres, updated)
        centres = updated
        # Rounding the centres may have set rows moving again, or emptied a cluster.
        is_disturbed = (none_moved and moved > 0) or np.count_nonzero(sums[:, -1]) < filled
        converged = converged and not is_disturbed
        if converged:
            break
    run = _measure(rows, space, centres, sums.copy())
    return run._replace(n_iter=iteration, converged=bool(converged or moved == 0))


def _why_converged(moved: int, shift: float | None, tolerance: float | None) -> str:
    if not moved:
        return "no row moved (strict convergence)"
    if shift is None:
        return f"only {moved:,} rows moved"
    return f"the center shift of {shift:.3g} is within tolerance ({tolerance:.3g})"


def _round_centres(offsets: Floats, space: CentreSpace, dtype: Any) -> Floats:
    """The offsets of the nearest centres that `dtype` can hold."""
    centres = space.absolute(offsets)
    if dtype == np.float32:
        largest = float(np.finfo(dtype).max)
        centres = centres.clip(-largest, largest).astype(dtype).astype(np.float64)
    return space.relative(centres)


def _step(
    rows: Rows, space: CentreSpace, previous: Floats | None, centres: Floats
) -> tuple[int, Floats]:
    moved, sums = zip(*rows.gather(passes.step, space, previous, centres), strict=True)
    return sum(moved), reduce(np.add, sums)


def _measure(rows: Rows, space: CentreSpace, centres: Floats, sums: Floats) -> LloydRun:
    sizes, within = zip(*rows.gather(passes.measure, space, centres), strict=True)
    return LloydRun(centres, sums, reduce(np.add, sizes), reduce(np.add, within), 0, False)


def _recompute(
    rows: Rows, space: CentreSpace, centres: Floats, sums: Floats, center: str
) -> tuple[Floats, bool]:
    """The next centres, and whether an empty cluster took a row."""
    if center == "mean" and np.count_nonzero(sums[:, -1]) == len(sums):
        return sums[:, :-1] / sums[:, -1:], False
    sums = sums.copy()
    taken, lone = _refill(rows, space, centres, sums)
    if center == "mean":
        updated = passes.cluster_means(sums, centres)
    else:
        (updated,) = rows.gather(robust_centres, space, centres, center, list(taken.values()))
    # The mean of a row's copies can miss it by a rounding, and lose them all to an empty cluster.
    for cluster, row in (taken | lone).items():
        updated[cluster] = row
    return updated, bool(taken)


def _refill(
    rows: Rows, space: CentreSpace, centres: Floats, sums: Floats
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """The row that each empty cluster takes, and the rows skipped as the last of their cluster.

    A taken row is subtracted from `sums`, with all its copies.
    """
    empty = np.flatnonzero(sums[:, -1] == 0).tolist()
    taken: dict[int, Floats] = {}
    lone: dict[int, Floats] = {}
    if not empty:
        return taken, lone
    candidates = rows.gather(passes.farthest_rows, space, centres, len(centres))
    for candidate in passes.merge_copies(np.concatenate(candidates)):
        row, donor, weight = candidate[1:-2], int(candidate[-2]), candidate[-1]
        if weight < sums[donor, -1] * (1 - 1e-10):
            sums[donor] -= np.append(row * weight, weight)
            taken[empty[len(taken)]] = row
            if len(taken) == len(empty):
                break
        else:
            lone.setdefault(donor, row)
    return taken, lone
