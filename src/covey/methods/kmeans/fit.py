"""k-means from end to end: a start, the local search, then Lloyd's loop on every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_any_rows
from covey.core.errors import CoveyError, warn
from covey.core.memory import require_memory
from covey.core.parameters import (
    check_choice,
    check_cluster_count,
    check_count,
    check_number,
    check_seed,
)
from covey.engines.rows import LocalRows, Rows
from covey.methods.kmeans import passes
from covey.methods.kmeans.lloyd import LloydRun, LloydSettings, lloyd
from covey.methods.kmeans.passes import CentreSpace, find_origin
from covey.methods.kmeans.robust import robust_cost
from covey.methods.kmeans.sparse import SparseRows, open_any_rows, to_dense
from covey.methods.kmeans.split_merge import split_and_merge
from covey.methods.kmeans.starts import (
    draw_sample,
    is_large,
    random_centres,
    seed_centres,
    tile_sample,
)
from covey.methods.kmeans.swaps import swap_centres

_ROBUST_SWAPS = 8  # trials of `_swap_small_clusters`
_COPIES_OF_CENTRES = 15  # the most that a fit holds at once, in the local search


@dataclass(frozen=True, eq=False)
class KMeansFit:
    """Sums of squares are weighted, and Euclidean whatever the kind of centre."""

    centres: Floats  # (k, d) float64
    labels: Any  # (n,) int32, held by the engine
    sizes: Ints
    withinss: Floats
    totss: float
    n_iter: int
    converged: bool

    @property
    def inertia(self) -> float:
        return float(self.withinss.sum())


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
    dtype: Any = np.float64,
    warning: type[Warning] | None = None,
    verbose: bool = False,
) -> KMeansFit:
    """Cluster an array, a sparse matrix or an engine's Rows.

    init: "k-means++", "random", an array of centres, or a function of no arguments that returns
        one. With an array or a function there is no local search.
    dtype: the centres are rounded to it before the rows are labelled and measured.
    warning: a class that the warning about too few distinct rows should also have.
    """
    rows = open_any_rows(X, weights)
    k = check_cluster_count(k, rows.shape[0])
    n_init = check_count(n_init, "n_init")
    settings = LloydSettings(
        check_choice(center, "center", ("mean", "median", "medoid")),
        check_count(max_iter, "max_iter"),
        None if tol is None else check_number(tol, "tol"),
        dtype,
        verbose,
    )
    _check_engine(rows, k, center)
    space = CentreSpace(center == "median", find_origin(rows))
    if isinstance(init, str):
        starts = list(_drawn_starts(rows, space, k, init, n_init, settings, local_search, seed))
    else:
        starts = [space.relative(start) for start in given_starts(init, n_init, k, rows.shape[1])]
    runs = (lloyd(rows, space, centres, settings) for centres in starts)
    run = min(runs, key=lambda run: _cost(rows, space, run, settings) if len(starts) > 1 else 0)

    if run.converged and (distinct := np.count_nonzero(run.sums[:, -1])) < k:
        warn(f"{k} clusters were asked for, but there are only {distinct} distinct rows.", warning)
    labels = rows.per_row(passes.labels, space, run.centres, dtype=np.int32)
    totals = run.sizes, run.within, run.total_squares
    return KMeansFit(space.absolute(run.centres), labels, *totals, run.n_iter, run.converged)


def nearest_centres(X: Any, centres: Floats, metric: str = "euclidean") -> Any:
    """Each row's nearest centre, exactly. A tie goes to the lowest index."""
    space = CentreSpace(check_choice(metric, "metric", ("euclidean", "manhattan")) == "manhattan")
    rows = open_any_rows(X)
    centres = check_centres(centres, len(centres), rows.shape[1], "centres")
    return rows.per_row(passes.label_once, space, centres, dtype=np.int32)


def given_starts(init: Any, n_init: int, k: int, columns: int) -> list[Floats]:
    """The starting centres: `n_init` sets from a function, or just one from an array."""
    given = (init() for _ in range(n_init)) if callable(init) else [init]
    return [check_centres(centres, k, columns) for centres in given]


def check_centres(centres: Any, k: int, columns: int, name: str = "init") -> Floats:
    checked = check_any_rows(centres, name)
    if checked.shape != (k, columns):
        raise CoveyError(
            f"{name} has shape {checked.shape}, but {k} centres of {columns} columns are needed."
        )
    return to_dense(checked).copy()


def search_locally(
    sample: LocalRows, centres: Floats, rng: np.random.Generator, budget: float
) -> Floats:
    """Better centres for a sample. Swaps one at a time may take `budget` multiplications."""
    if is_large(sample, len(centres)):
        return split_and_merge(sample, centres, rng)
    return swap_centres(tile_sample(sample), centres, rng, budget)[0]


def _check_engine(rows: Rows, k: int, center: str) -> None:
    if center != "mean" and not isinstance(rows, LocalRows):
        raise CoveyError(f"center={center!r} needs the local engine. Use center='mean' here.")
    if isinstance(rows, SparseRows):
        if center != "mean":
            raise CoveyError(
                f"center={center!r} needs dense rows. Pass X.toarray(), or use 'mean'."
            )
        job = f"k-means with {k:,} dense centres of {rows.shape[1]:,} columns"
        remedy = "Use fewer columns or clusters."
        require_memory(_COPIES_OF_CENTRES * 8 * k * rows.shape[1], job, remedy)


def _drawn_starts(
    rows: Rows,
    space: CentreSpace,
    k: int,
    init: str,
    count: int,
    settings: LloydSettings,
    search: bool,
    seed: Any,
) -> Iterator[Floats]:
    check_choice(init, "init", ("k-means++", "random"))
    rng = check_seed(seed)
    sample = draw_sample(rows, space, k, rng)
    # The local search may cost about as much as greedy k-means++ would on every row.
    budget = max(rows.shape[0] * k * (2 * rows.shape[1] + 200), 1e9)
    for _ in range(count):
        if init == "random":
            centres = random_centres(sample, k, rng)
        else:
            centres = seed_centres(rows, sample, k, rng)
        if search:
            centres = search_locally(sample, centres, rng, budget)
        if search and settings.center != "mean":
            centres = _swap_small_clusters(sample, centres, settings.center, rng)
        yield centres


def _swap_small_clusters(
    sample: LocalRows, centres: Floats, center: str, rng: np.random.Generator
) -> Floats:
    """The search for means may spend a centre on outliers, which a median or medoid can ignore."""
    space, settings = CentreSpace(center == "median"), LloydSettings(center, max_iter=5)
    best = lloyd(sample, space, centres, settings)
    for turn in range(_ROBUST_SWAPS):
        swapped, small = best.centres.copy(), np.argsort(best.sums[:, -1])[turn // 2 % len(centres)]
        swapped[small] = random_centres(sample, 1, rng)
        cost = _cost(sample, space, best, settings)
        if _cost(sample, space, trial := lloyd(sample, space, swapped, settings), settings) < cost:
            best = trial
    return best.centres


def _cost(rows: Rows, space: CentreSpace, run: LloydRun, settings: LloydSettings) -> float:
    if settings.center == "mean":
        return float(run.within.sum())
    return sum(rows.gather(robust_cost, space, run.centres))
