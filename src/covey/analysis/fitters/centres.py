"""k-means, with or without bounds on the clusters' sizes, and fuzzy c-means."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from covey.analysis.assessment import K_MAX, LARGEST_K_MAX, best_by_silhouette
from covey.analysis.fit import Fit
from covey.analysis.fitters.automatic import choose_within
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError, warn
from covey.measures.choose_k import KChoice, choose_k
from covey.methods.balanced import bounded_kmeans
from covey.methods.fuzzy import fuzzy_cmeans
from covey.methods.kmeans import kmeans
from covey.model.rules import FuzzyCentres, NearestCentre, OffsetCentres

_CLEAR_SILHOUETTE = 0.5
_STILL_RISING = 0.02


def fit_kmeans(job: Job) -> Fit:
    bounds = _SizeBounds.of(job)
    ks, curves, reasons = _pick_ks(job)
    if bounds is not None and not job.ks and (k := bounds.nearest_feasible(ks[0])) != ks[0]:
        reasons = (f"k = {k} was picked as the nearest to {ks[0]} that the shares allow.",)
        ks = [k]
    fits = [_kmeans(job, k, job.starts) for k in ks]
    return replace(best_by_silhouette(job, fits), k_choice=curves, reasons=reasons)


def refit_kmeans(job: Job, rule: NearestCentre | OffsetCentres) -> Fit:
    return _kmeans(job, len(rule.centres), rule.centres)


def fit_fuzzy(job: Job) -> Fit:
    ks, curves, reasons = _pick_ks(job)
    fits = [_fuzzy(job, k, job.starts) for k in ks]
    return replace(best_by_silhouette(job, fits), k_choice=curves, reasons=reasons)


def refit_fuzzy(job: Job, rule: FuzzyCentres) -> Fit:
    return _fuzzy(job, len(rule.centres), rule.centres)


def _kmeans(job: Job, k: int, starts: Floats | None) -> Fit:
    if (bounds := _SizeBounds.of(job)) is not None:
        return _kmeans_within_bounds(job, k, starts, bounds)
    center, seed = job.options.center or "mean", job.options.seed
    init = "k-means++" if starts is None else starts
    on_all_rows = center == "mean"  # medians and medoids need their rows in one place
    rows = job.open_all_rows() if on_all_rows else job.open_points()
    found = kmeans(rows, k, init=init, center=center, seed=seed)
    metric = "manhattan" if center == "median" else "euclidean"
    rule = NearestCentre(found.centres, np.arange(k), metric)

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return kmeans(rows, k, init=init, center=center, seed=seed).labels

    labels = job.labels_of_points(found.labels, rule)
    parameters = {"k": k, "center": center}
    return Fit("kmeans", parameters, labels, rule, recluster=recluster, used_all_rows=on_all_rows)


def _fuzzy(job: Job, k: int, starts: Floats | None) -> Fit:
    m, seed = job.options.fuzzifier or 2.0, job.options.seed
    init = "k-means++" if starts is None else starts
    found = fuzzy_cmeans(job.open_all_rows(), k, m=m, init=init, seed=seed)
    rule = FuzzyCentres(found.centres, np.arange(k), fuzzifier=m)
    labels = job.labels_of_points(found.labels, rule)
    if not job.is_sample and (held := np.count_nonzero(np.bincount(labels))) < k:
        warn(f"Only {held} of the {k} fuzzy centres are nearest to any row. The rest are dropped.")

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return fuzzy_cmeans(rows, k, m=m, init=init, tol=1e-3, seed=seed).labels

    coefficient = float(found.partition_coefficient)
    parameters = {"k": k, "fuzzifier": m, "partition_coefficient": coefficient}
    return Fit("fuzzy", parameters, labels, rule, recluster=recluster, used_all_rows=True)


def _pick_ks(job: Job) -> tuple[list[int], KChoice | None, tuple[str, ...]]:
    """The counts to fit, the curves that picked them, and why."""
    if job.starts is not None:
        return job.ks, None, (f"It started from the {len(job.starts)} centres that were given.",)
    if job.ks:
        return job.ks, None, ()
    curves = choose_k(job.open_points(), K_MAX, random_state=job.options.seed)
    last = curves.silhouettes[K_MAX - 5 :]
    if curves.k == K_MAX or (len(last) and last[-1] > last[0] + _STILL_RISING):
        curves = choose_k(job.open_points(), LARGEST_K_MAX, random_state=job.options.seed)
    if curves.k > 1 and curves.silhouettes[curves.k - 1] >= _CLEAR_SILHOUETTE:
        k, why = curves.k, f"it separates the rows best of any from 1 to {len(curves.ks)}."
    else:
        k = choose_within(job, "kmeans", may_weigh_columns=False).k
        why = "no k stands out by its silhouette, and the automatic choice prefers this one."
    return [k], curves, (f"k = {k} was picked because {why} -k sets another.",)


class _SizeBounds(NamedTuple):
    """--min-share and --max-share, as counts of rows."""

    rows: int
    least: int
    most: int

    @classmethod
    def of(cls, job: Job) -> "_SizeBounds | None":
        """None if no share was given. Refuses shares that no partition can meet."""
        options, rows = job.options, len(job.points)
        if options.min_share is None and options.max_share is None:
            return None
        obstacles = {
            f"--engine {options.engine or 'dask'}": job.is_sample or job.engine == "gpu",
            "--row-weight": job.weights is not None,
            f"--center {options.center}": options.center not in (None, "mean"),
        }
        for option in filter(obstacles.get, obstacles):
            raise CoveyError(f"--min-share and --max-share cannot be kept with {option}.")
        # As a float, 0.07 times 100 rows is a little over 7.
        low, high = (
            Fraction(default if share is None else share).limit_denominator(10**9) * rows
            for share, default in ((options.min_share, 0), (options.max_share, 1))
        )
        bounds = cls(rows, max(math.ceil(low), 1), math.floor(high))
        if not bounds.feasible or any(k not in bounds.feasible for k in job.ks):
            raise CoveyError(bounds._refusal(job.ks))
        return bounds

    @property
    def feasible(self) -> range:
        """The numbers of clusters that can meet the bounds."""
        if self.most < self.least:
            return range(0)
        return range(math.ceil(self.rows / self.most), self.rows // self.least + 1)

    def nearest_feasible(self, k: int) -> int:
        return min(max(k, self.feasible[0]), self.feasible[-1])

    def _refusal(self, ks: list[int]) -> str:
        wrong = next((k for k in ks if k not in self.feasible), "any number of")
        remedy = "Widen the shares."
        if self.feasible:
            counts = " to ".join(map(str, sorted({self.feasible[0], self.feasible[-1]})))
            remedy = f"Widen the shares, or use -k {counts}."
        return (
            f"--min-share and --max-share ask for {self.least:,} to {self.most:,} rows in each "
            f"cluster, and {self.rows:,} rows cannot be split so into {wrong} clusters. {remedy}"
        )


def _kmeans_within_bounds(job: Job, k: int, starts: Floats | None, bounds: _SizeBounds) -> Fit:
    options = job.options
    found = bounded_kmeans(job.points, k, bounds.least, bounds.most, init=starts, seed=options.seed)

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        least, most = math.floor(bounds.least * share), math.ceil(bounds.most * share)
        return bounded_kmeans(rows, k, least, most, n_init=1, seed=options.seed).labels

    shares = {name: value for name, value in options.given().items() if name.endswith("_share")}
    rule = OffsetCentres(found.centres, found.offsets, np.arange(k))
    return Fit("kmeans", {"k": k, **shares}, found.labels, rule, recluster=recluster)
