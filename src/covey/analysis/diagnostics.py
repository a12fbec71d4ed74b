"""Figures on the whole table that the report gives beside the clusters. Both rest on samples."""

from dataclasses import replace

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.analysis.registry import METHODS
from covey.core.arrays import Floats
from covey.measures.choose_k import KChoice, choose_k
from covey.measures.hopkins import hopkins
from covey.model.space import some_rows

K_MAX, LARGEST_K_MAX = 20, 60  # where the elbow curves usually end, and at most

_ELBOW_ROWS_PER_K, _ELBOW_VALUES, _FEWEST_ELBOW_ROWS = 100, 400_000, 500
_SKETCH_COLUMNS = 200
_FEWEST_HOPKINS_ROWS = 10
_HOPKINS_VALUES, _HOPKINS_ROWS = 1_000_000, (100, 10_000)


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
