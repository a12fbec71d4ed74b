"""Lloyd's loop: assign each row to its nearest centre, recompute the centres, repeat."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.engines.rows import Rows
from covey.methods.kmeans import passes
from covey.methods.kmeans.passes import Space
from covey.methods.kmeans.robust import robust_centres

_EXACT_UP_TO_ROWS = 10_000
_SETTLED_SHARE = 1 / 1000


class Rule(NamedTuple):
    """How centres are recomputed, and when to stop."""

    center: str = "mean"
    max_iter: int = 300
    tol: float | None = None  # of the centres' squared moves, as a share of the mean variance


class Run(NamedTuple):
    centres: Floats
    sums: Floats  # (k, d + 1), as Tracker.sums
    sizes: Ints
    within: Floats
    n_iter: int
    converged: bool

    @property
    def total_squares(self) -> float:
        """The sum of squares about the overall mean, from each cluster's about its centre."""
        sums, weights = self.sums[:, :-1], self.sums[:, -1:]
        offsets = self.centres - sums.sum(axis=0) / weights.sum()
        shifts = offsets * (weights * offsets + 2 * (sums - weights * self.centres))
        return max(float(self.within.sum() + shifts.sum()), 0.0)


def lloyd(rows: Rows, space: Space, centres: Floats, rule: Rule) -> Run:
    """Run from `centres`. Iterations are counted as scikit-learn counts them."""
    n_rows, columns = rows.shape
    few = n_rows * _SETTLED_SHARE if rule.tol is None and n_rows > _EXACT_UP_TO_ROWS else 1
    moved, sums = _step(rows, space, None, centres)
    small_shift = -1.0
    if rule.tol:
        squares = _measured(rows, space, centres, sums).total_squares
        small_shift = rule.tol * squares / sums[:, -1].sum() / columns

    for iteration in range(1, rule.max_iter + 1):
        updated, refilled = _recompute(rows, space, centres, sums, rule.center)
        still = moved == 0
        settled = not refilled and (
            moved < few or (small_shift >= 0 and np.square(updated - centres).sum() <= small_shift)
        )
        if rule.center == "mean" and (settled or iteration == rule.max_iter):
            # Running sums carry the rounding of every row that passed through.
            sums = reduce(np.add, rows.gather(passes.fresh_sums, space, centres))
            updated, _ = _recompute(rows, space, centres, sums, rule.center)
        if settled and still and (updated == centres).all():
            break
        filled = np.count_nonzero(sums[:, -1])
        moved, sums = _step(rows, space, centres, updated)
        centres = updated
        # The last step must not upset a run that was still, nor empty a cluster.
        settled = settled and not (still and moved) and np.count_nonzero(sums[:, -1]) >= filled
        if settled:
            break
    converged = bool(settled or moved == 0)
    return _measured(rows, space, centres, sums)._replace(n_iter=iteration, converged=converged)


def _step(rows: Rows, space: Space, previous: Floats | None, centres: Floats) -> tuple[int, Floats]:
    moved, sums = zip(*rows.gather(passes.step, space, previous, centres), strict=True)
    return sum(moved), reduce(np.add, sums)


def _measured(rows: Rows, space: Space, centres: Floats, sums: Floats) -> Run:
    sizes, within = zip(*rows.gather(passes.measure, space, centres), strict=True)
    return Run(centres, sums, reduce(np.add, sizes), reduce(np.add, within), 0, False)


def _recompute(
    rows: Rows, space: Space, centres: Floats, sums: Floats, center: str
) -> tuple[Floats, bool]:
    """The next centres, and whether an empty cluster took a row."""
    if center == "mean" and np.count_nonzero(sums[:, -1]) == len(sums):
        return sums[:, :-1] / sums[:, -1:], False
    sums = sums.copy()
    taken, lone = _refill(rows, space, centres, sums)
    if center == "mean":
        weights = sums[:, -1:]
        updated = np.divide(sums[:, :-1], weights, out=centres.copy(), where=weights > 0)
    else:
        (updated,) = rows.gather(robust_centres, space, centres, center, list(taken.values()))
    # The mean of a row's copies can miss it by a rounding, and lose them all to an empty cluster.
    for cluster, row in (taken | lone).items():
        updated[cluster] = row
    return updated, bool(taken)


def _refill(
    rows: Rows, space: Space, centres: Floats, sums: Floats
) -> tuple[dict[int, Floats], dict[int, Floats]]:
    """The row that each empty cluster takes, and the rows passed over as their cluster's last.

    A taken row leaves `sums`, with all its copies.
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
