"""k-means from end to end: a start, the local search, then Lloyd's loop on every row."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_rows
from covey.core.errors import CoveyError, warn
from covey.core.parameters import (
    check_choice,
    check_cluster_count,
    check_count,
    check_number,
    check_seed,
)
from covey.engines.choose import open_rows
from covey.engines.rows import LocalRows, Rows
from covey.methods.kmeans import passes
from covey.methods.kmeans.lloyd import Rule, Run, lloyd
from covey.methods.kmeans.origin import find_origin
from covey.methods.kmeans.passes import Space
from covey.methods.kmeans.robust import robust_cost
from covey.methods.kmeans.starts import Sample, random_centres, spread_centres, summarise
from covey.methods.kmeans.swaps import improve

CENTRE_KINDS = ("mean", "median", "medoid")

_ROBUST_SWAPS = 8


@dataclass(frozen=True, eq=False)
class KMeansFit:
    """Sums of squares are weighted, and Euclidean whatever the kind of centre."""

    offsets: Floats  # (k, d) the centres at full precision, from `space.origin`
    space: Space
    labels: Any  # (n,) int32, held by the engine
    sizes: Ints
    withinss: Floats
    totss: float
    n_iter: int
    converged: bool

    @property
    def centres(self) -> Floats:
        return self.space.absolute(self.offsets)

    @property
    def inertia(self) -> float:
        return float(self.withinss.sum())

    @property
    def explained(self) -> float:
        return 1 - self.inertia / self.totss if self.totss > 0 else 0.0


def kmeans(
    X: Any,
    k: int,
    *,
    weights: Any = None,
    init: Any = "k-means++",
    center: str = "mean",
    n_init: int = 1,
    local_search: bool = True,
    max_iter: int = 300,
    tol: float | None = None,
    seed: Any = 0,
) -> KMeansFit:
    """Cluster an array, or an engine's Rows. From given centres the fit is plain Lloyd."""
    rows = open_rows(X, weights)
    k = check_cluster_count(k, rows.shape[0])
    rule = Rule(
        check_choice(center, "center", CENTRE_KINDS),
        check_count(max_iter, "max_iter"),
        None if tol is None else check_number(tol, "tol"),
    )
    if center != "mean" and not isinstance(rows, LocalRows):
        raise CoveyError(f"center={center!r} needs the local engine. Use center='mean' here.")
    space = Space(center == "median", find_origin(rows))
    if isinstance(init, str):
        at_random = check_choice(init, "init", ("k-means++", "random")) == "random"
        start = random_centres if at_random else partial(spread_centres, device=rows.device)
        rng = check_seed(seed)
        sample = summarise(rows, space, k, rng)
        starts = (start(sample, k, rng) for _ in range(check_count(n_init, "n_init")))
        if local_search:
            starts = (_searched(sample, centres, rule, rows.shape, rng) for centres in starts)
        run = _best_run(rows, space, list(starts), rule)
    else:
        run = lloyd(rows, space, space.relative(check_centres(init, k, rows.shape[1])), rule)

    if run.converged and (distinct := np.count_nonzero(run.sums[:, -1])) < k:
        warn(f"{k} clusters were asked for, but there are only {distinct} distinct rows.")
    labels = rows.per_row(passes.labels, space, run.centres, dtype=np.int32)
    totals = run.sizes, run.within, run.total_squares
    return KMeansFit(run.centres, space, labels, *totals, run.n_iter, run.converged)


def nearest_centres(X: Any, centres: Floats, metric: str = "euclidean") -> Any:
    """Each row's nearest centre, exactly; a tie goes to the lowest index."""
    space = Space(check_choice(metric, "metric", ("euclidean", "manhattan")) == "manhattan")
    rows = open_rows(X)
    centres = check_centres(centres, len(centres), rows.shape[1], "centres")
    return rows.per_row(passes.label_once, space, centres, dtype=np.int32)


def check_centres(centres: Any, k: int, columns: int, name: str = "init") -> Floats:
    checked = check_rows(centres, name).astype(np.float64)
    if checked.shape != (k, columns):
        raise CoveyError(
            f"{name} has shape {checked.shape}, but {k} centres of {columns} columns are needed."
        )
    return checked


def search_budget(shape: tuple[int, int], k: int) -> float:
    """Multiplications for the local search: about what k-means++ would take on every row."""
    n_rows, columns = shape
    return max(n_rows * k * (2 * columns + 200), 1e9)


def _searched(
    sample: Sample, centres: Floats, rule: Rule, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    k = len(centres)
    centres, _ = improve(sample, centres, rng, search_budget(shape, k))
    if rule.center == "mean":
        return centres
    # A mean may be spent on stray rows that a robust centre would pass over, so swap once more.
    rows = sample.as_rows()
    space, brief = Space(rule.center == "median"), Rule(rule.center, max_iter=5)
    best = lloyd(rows, space, centres, brief)
    for turn in range(_ROBUST_SWAPS):
        swapped = best.centres.copy()
        swapped[np.argsort(best.sums[:, -1])[turn // 2 % k]] = random_centres(sample, 1, rng)
        cost = _cost(rows, space, best, rule)
        if _cost(rows, space, trial := lloyd(rows, space, swapped, brief), rule) < cost:
            best = trial
    return best.centres


def _best_run(rows: Rows, space: Space, starts: list[Floats], rule: Rule) -> Run:
    runs = (lloyd(rows, space, centres, rule) for centres in starts)
    return min(runs, key=lambda run: _cost(rows, space, run, rule) if len(starts) > 1 else 0)


def _cost(rows: Rows, space: Space, run: Run, rule: Rule) -> float:
    if rule.center == "mean":
        return float(run.within.sum())
    return sum(rows.gather(robust_cost, space, run.centres))
