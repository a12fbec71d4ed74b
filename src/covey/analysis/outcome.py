"""Finds the clusters, by a named method or unaided, and tests how far to trust them."""

from dataclasses import dataclass, replace

import numpy as np

from covey.analysis.auto import RunnerUp, select
from covey.analysis.clustering import Clustering
from covey.analysis.named import Fitted, Job, run_named
from covey.analysis.verdict import Verdict, judge
from covey.core import progress
from covey.core.arrays import Floats
from covey.core.errors import collect_warnings
from covey.core.words import method_name
from covey.measures.stability import MOST_ROWS, RESAMPLES, stability

_RESAMPLED_PER_CLUSTER = 20
_RESAMPLED_VALUES = 200_000  # larger resamples are fewer
_FEWEST_RESAMPLES = 2


@dataclass(frozen=True, eq=False)
class Outcome:
    """Clusters, numbered largest first, and how far to trust them."""

    clustering: Clustering
    verdict: Verdict
    stability: Floats | None
    reasons: tuple[str, ...]
    runners_up: tuple[RunnerUp, ...] = ()


def find_clusters(job: Job) -> Outcome:
    outcome = _select(job) if job.options.method == "auto" else _run_named(job)
    clustering, order = outcome.clustering.largest_first()
    steadiness = None if outcome.stability is None else outcome.stability[order]
    return replace(outcome, clustering=clustering, stability=steadiness)


def _select(job: Job) -> Outcome:
    with progress.stage("Choosing the method and the number of clusters"):
        selection = select(job.geometry.points, job.options.k, job.options.seed)
    reasons = [selection.reason]
    if selection.sampled_rows:
        reasons.append(
            f"The choice was made on a sample of {selection.sampled_rows:,} rows, and then every "
            "row was labelled."
        )
    return Outcome(
        selection.clustering,
        selection.verdict,
        selection.stability,
        tuple(reasons),
        selection.runners_up,
    )


def _run_named(job: Job) -> Outcome:
    with progress.stage(f"Clustering ({method_name(job.options.method)})"):
        fitted = run_named(job)
    return assess(job, fitted)


def assess(job: Job, fitted: Fitted) -> Outcome:
    """The verdict on a named method's clusters, and their stability."""
    points, seed, clustering = job.geometry.points, job.options.seed, fitted.clustering
    reasons = [f"The options set the method: {method_name(job.options.method)}.", *fitted.reasons]
    steadiness = None
    with progress.stage("Testing the clusters"), collect_warnings():  # resamples' do not count
        verdict = judge(points, clustering.labels, seed)
        if fitted.recluster and clustering.k:
            rows, count = _resampling(fitted, *points.shape)
            steadiness = stability(points, clustering.labels, fitted.recluster, seed, rows, count)
            if count < RESAMPLES:
                reasons.append(f"Stability rests on only {count} resamples, since each is large.")
    return Outcome(clustering, verdict, steadiness, tuple(reasons))


def _resampling(fitted: Fitted, rows: int, columns: int) -> tuple[int, int]:
    """How many rows each resample draws from, and how many resamples there are."""
    # A resample must be full enough to show every cluster, and for density it must be whole.
    needed = rows if fitted.by_density else _RESAMPLED_PER_CLUSTER * fitted.clustering.k
    size = min(max(needed, MOST_ROWS), rows)
    affordable = RESAMPLES * max(MOST_ROWS, _RESAMPLED_VALUES // columns) // size
    return size, int(np.clip(affordable, _FEWEST_RESAMPLES, RESAMPLES))
