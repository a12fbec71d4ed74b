"""k-means and fuzzy c-means."""

from dataclasses import replace

import numpy as np

from covey.analysis.assessment import best_by_silhouette
from covey.analysis.diagnostics import K_MAX, LARGEST_K_MAX
from covey.analysis.fit import Fit
from covey.analysis.fitters.automatic import choose_within
from covey.analysis.fitters.bounded import SizeBounds, fit_within_bounds
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import warn
from covey.measures.choose_k import KChoice, choose_k
from covey.methods.fuzzy import fuzzy_cmeans
from covey.methods.kmeans import kmeans
from covey.model.rules import FuzzyCentres, NearestCentre, OffsetCentres

_CLEAR_SILHOUETTE = 0.5
_STILL_RISING = 0.02


def fit_kmeans(job: Job) -> Fit:
    bounds = SizeBounds.of(job)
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
    if (bounds := SizeBounds.of(job)) is not None:
        return fit_within_bounds(job, k, starts, bounds)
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
