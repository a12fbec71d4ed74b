"""How far to trust the clusters: the verdict, stability, the Hopkins statistic and elbow curves."""

from dataclasses import replace

import numpy as np

from covey.analysis.fit import Fit, best_of
from covey.analysis.job import Job
from covey.analysis.registry import METHODS
from covey.analysis.verdict import judge
from covey.core.arrays import Floats
from covey.core.errors import collect_warnings
from covey.measures.choose_k import KChoice, choose_k
from covey.measures.hopkins import hopkins
from covey.measures.silhouette import silhouette_score
from covey.measures.stability import MOST_ROWS, RESAMPLES, stability
from covey.model.space import some_rows
from covey.prepare.feature_info import FeatureInfo

K_MAX, LARGEST_K_MAX = 20, 60  # where the elbow curves usually end, and at most

_ELBOW_ROWS_PER_K, _ELBOW_VALUES, _FEWEST_ELBOW_ROWS = 100, 400_000, 500
_SKETCH_COLUMNS = 200
_FEWEST_HOPKINS_ROWS = 10
_HOPKINS_VALUES, _HOPKINS_ROWS = 1_000_000, (100, 10_000)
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


def hopkins_statistic(values: Floats, seed: int) -> float | None:
    if len(values) < _FEWEST_HOPKINS_ROWS:
        return None
    size = int(np.clip(_HOPKINS_VALUES // values.shape[1], *_HOPKINS_ROWS))
    return hopkins(some_rows(values, size, seed), random_state=seed).statistic


def elbow_curves(job: Job, fit: Fit) -> KChoice | None:
    """Those that picked k, or else new ones. Their sums of squares stand for all the rows."""
    curves, rows, seed = fit.k_choice, job.points, job.options.seed
    if curves is None:
        if "elbow" not in METHODS[fit.method].charts or fit.k > LARGEST_K_MAX:
            return None
        k_max = max(K_MAX, fit.k + 2)
        affordable = max(_ELBOW_VALUES // rows.shape[1], _FEWEST_ELBOW_ROWS)
        rows = some_rows(job.compact_points, min(_ELBOW_ROWS_PER_K * k_max, affordable), seed)
        curves = choose_k(_sketched(rows), k_max, random_state=seed)
    return replace(curves, within=curves.within * (fit.rows / len(rows)))


def _sketched(rows: Floats) -> Floats:
    """Wide rows in fewer columns, at about the same distances: a CountSketch projection."""
    width = rows.shape[1]
    if width <= 2 * _SKETCH_COLUMNS:
        return rows
    signs = np.random.default_rng(0).choice([-1.0, 1.0], width)
    starts = np.arange(_SKETCH_COLUMNS) * width // _SKETCH_COLUMNS
    return np.add.reduceat(rows * signs, starts, axis=1)
