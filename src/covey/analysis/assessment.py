"""How far to trust a method's clusters: their verdict and their stability."""

from dataclasses import replace

import numpy as np

from covey.analysis.fit import Fit, best_of
from covey.analysis.job import Job
from covey.analysis.verdict import judge
from covey.core.errors import collect_warnings
from covey.measures.silhouette import silhouette_score
from covey.measures.stability import MOST_ROWS, RESAMPLES, stability
from covey.prepare.feature_info import FeatureInfo

_RESAMPLED_PER_CLUSTER = 20
_RESAMPLED_VALUES = 200_000  # larger resamples are fewer
_FEWEST_RESAMPLES = 2
_SILHOUETTE_ROWS = 4000


def assess(job: Job, fit: Fit) -> Fit:
    """Fill in whichever of the verdict and the stability the method did not measure itself."""
    seed, features = job.options.seed, FeatureInfo.of(job.prepared.preparation)
    with collect_warnings():  # a resample's warnings do not concern the user
        if fit.verdict is None:
            points = job.drawn_points
            labels = fit.labels if points is job.points else fit.rule.assign(points)
            fit = replace(fit, verdict=judge(points, labels, seed, features))
        if fit.stability is None and fit.recluster and fit.k:
            rows, resamples = _resampling(fit, *job.points.shape)
            measured = stability(job.points, fit.labels, fit.recluster, seed, rows, resamples)
            few = f"Stability rests on only {resamples} resamples, since each is large."
            reasons = (*fit.reasons, few) if resamples < RESAMPLES else fit.reasons
            fit = replace(fit, stability=measured, reasons=reasons)
    return replace(fit, recluster=None)  # a result must be able to be pickled


def best_by_silhouette(job: Job, levels: list[Fit]) -> Fit:
    """The level whose clusters are best separated, with the rest as its other levels."""

    def score(fit: Fit) -> float:
        metric, seed = job.space.metric, job.options.seed
        rows = job.compact_points if metric == "euclidean" else job.space.values
        return silhouette_score(
            rows, fit.labels, metric, sample_size=_SILHOUETTE_ROWS, random_state=seed
        )

    if len(levels) == 1:
        return levels[0]
    scores = [score(fit) if np.ptp(fit.labels) else -1 for fit in levels]
    return best_of(levels, int(np.argmax(scores)))


def _resampling(fit: Fit, rows: int, columns: int) -> tuple[int, int]:
    """How many rows each resample draws from, and how many resamples there are."""
    needed = rows if fit.needs_full_resamples else _RESAMPLED_PER_CLUSTER * fit.k
    size = min(max(needed, MOST_ROWS), rows)
    affordable = RESAMPLES * max(MOST_ROWS, _RESAMPLED_VALUES // columns) // size
    return size, int(np.clip(affordable, _FEWEST_RESAMPLES, RESAMPLES))
