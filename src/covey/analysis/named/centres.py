"""k-means and fuzzy c-means."""

import numpy as np

from covey.analysis.auto.slices import choose_slices, reslice
from covey.analysis.clustering import Clustering
from covey.analysis.elbow import K_MAX, LONGEST_CURVE
from covey.analysis.named.job import Fitted, Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError, warn
from covey.measures.choose_k import KChoice, choose_k
from covey.measures.stability import STABLE, stability
from covey.methods.fuzzy import fuzzy_cmeans, fuzzy_memberships
from covey.methods.kmeans import kmeans, nearest_centres
from covey.model.rules import NearestCentre
from covey.model.space import some_rows

_CLEAR_SILHOUETTE = 0.5
_SAMPLE_ROWS = 3000
_STILL_RISING = 0.02


def run_kmeans(job: Job) -> Fitted:
    center, seed = job.options.center or "mean", job.options.seed
    k, choice, reasons = _pick_k(job)
    init = job.init
    fit = kmeans(job.open_rows(), k, init=init, center=center, seed=seed)
    metric = "manhattan" if center == "median" else "euclidean"
    rule = NearestCentre(fit.centres, np.arange(k), metric)
    parameters = {"k": int(np.count_nonzero(fit.sizes)), "center": center}

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return kmeans(rows, k, init=init, center=center, seed=seed).labels

    return Fitted(Clustering("kmeans", parameters, fit.labels, rule, choice), reasons, recluster)


def run_fuzzy(job: Job) -> Fitted:
    m, seed = job.options.fuzzifier or 2.0, job.options.seed
    k, choice, reasons = _pick_k(job)
    init = job.init
    fit = fuzzy_cmeans(job.open_rows(), k, m=m, init=init, seed=seed)
    centres, labels, memberships = fit.centres, fit.labels, fit.memberships
    if not (held := np.bincount(labels, minlength=k) > 0).all():
        warn_of_idle_centres(int(held.sum()), k)
        centres, labels = centres[held], (held.cumsum() - 1)[labels]
        memberships = fuzzy_memberships(job.open_rows(), centres, m)
    parameters = {
        "k": len(centres),
        "fuzzifier": m,
        "partition_coefficient": float(fit.partition_coefficient),
    }

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return fuzzy_cmeans(rows, k, m=m, init=init, tol=1e-3, seed=seed).labels

    rule = NearestCentre(centres, np.arange(len(centres)))
    clustering = Clustering("fuzzy", parameters, labels, rule, choice, memberships)
    return Fitted(clustering, reasons, recluster)


def warn_of_idle_centres(held: int, k: int) -> None:
    if held < k:
        warn(f"Only {held} of the {k} fuzzy centres are nearest to any row. The rest are dropped.")


def _pick_k(job: Job) -> tuple[int, KChoice | None, list[str]]:
    k = job.options.k
    if job.starts is not None:
        if k not in (None, len(job.starts)):
            raise CoveyError(f"-k is {k}, but --init holds {len(job.starts)} centres.")
        k = len(job.starts)
        return k, None, [f"It started from the {k} centres that were given."]
    if k is not None:
        return k, None, []
    choice = choose_k(job.open_rows(), K_MAX, random_state=job.options.seed)
    last = choice.silhouettes[K_MAX - 5 :]
    if choice.k == K_MAX or (len(last) and last[-1] > last[0] + _STILL_RISING):
        choice = choose_k(job.open_rows(), LONGEST_CURVE, random_state=job.options.seed)
    sample = some_rows(job.geometry.points, _SAMPLE_ROWS, job.options.seed)
    if _is_convincing(choice, sample, job.options.seed):
        k, why = choice.k, f"it separates the rows best of any from 1 to {len(choice.ks)}."
    else:
        slices = choose_slices(sample, job.options.seed)
        k, why = slices.winner.k, "no k stands out, and it cuts useful segments."
    return k, choice, [f"k = {k} was picked because {why} -k sets another."]


def _is_convincing(choice: KChoice, sample: Floats, seed: int) -> bool:
    """In a continuum the best silhouette is a low one, at a k that resampling does not bear out."""
    if choice.k == 1:
        return False
    if choice.silhouettes[choice.k - 1] >= _CLEAR_SILHOUETTE:
        return True
    labels = nearest_centres(sample, choice.centres[choice.k - 1])
    return bool(stability(sample, labels, reslice(choice.k, seed), seed).min() >= STABLE)
