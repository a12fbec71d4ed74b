"""Tests for clusters that no valley separates, against reference tables that have none."""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.quick import quick_centres
from covey.analysis.structure.sample import Sample
from covey.core.arrays import Floats
from covey.core.threads import map_threads
from covey.geometry.principal_axes import principal_axes

_MOST_ROWS, _MOST_COLUMNS, _MOST_AXES = 1000, 500, 10
_REFERENCES = 8
_KS = (2, 3, 6, 20)
_ROWS_PER_CLUSTER = 8
_BUDGET = 5e5
_LEAST_GAIN = 0.05
_STANDARD_ERRORS = 4
_LEAST_ASSOCIATION = 0.1


def numbers_cluster(sample: Sample, rng: np.random.Generator) -> bool:
    """Whether k-means fits the numbers clearly better than Gaussians with their correlations.

    Each column is first given a normal distribution by rank, with ties in random order. So skew,
    outliers and repeated values count for nothing.
    """
    columns = rng.permutation(sample.columns[~sample.is_indicator[sample.columns]])[:_MOST_COLUMNS]
    rows = sample.rows[-_MOST_ROWS:, columns]
    ks = [k for k in _KS if k * _ROWS_PER_CLUSTER <= len(rows)]
    if len(columns) < 2 or not ks:
        return False
    ranks = np.lexsort((rng.random(rows.shape), rows), axis=0).argsort(axis=0)
    normals = np.array([NormalDist().inv_cdf((n + 0.5) / len(rows)) for n in range(len(rows))])
    axes = principal_axes(normals[ranks], min(_MOST_AXES, len(rows) // _ROWS_PER_CLUSTER))

    def misfits(scores: Floats, rng: np.random.Generator) -> Floats:
        return np.log([quick_centres(scores, k, rng, _BUDGET)[1] for k in ks])

    def of_reference(rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(rows), len(axes.deviations)))
        uncorrelated = np.linalg.qr(noise - noise.mean(axis=0)).Q * np.sqrt(len(rows) - 1)
        return misfits(uncorrelated * axes.deviations, rng)

    references = np.array(map_threads(of_reference, rng.spawn(_REFERENCES)))
    gains = references.mean(axis=0) - misfits(axes.project(normals[ranks]), rng)
    return bool(np.any(gains > _LEAST_GAIN + _STANDARD_ERRORS * references.std(axis=0, ddof=1)))


def categories_cluster(sample: Sample, rng: np.random.Generator) -> bool:
    """Whether the categories go together with the other columns clearly more than when shuffled.

    The measure is the variance along the categories' best direction that other columns share.
    """
    columns = sample.columns[:_MOST_COLUMNS]
    is_indicator, rows = sample.is_indicator[columns], sample.rows[-_MOST_ROWS:, columns]
    # The numeric columns count as one variable, since their correlations are no sign of clusters.
    variables = np.where(is_indicator, sample.variables[columns], -1)
    distinct = list(dict.fromkeys(variables))
    if len(distinct) < 2:
        return False
    rows = rows - rows.mean(axis=0)
    are_apart = variables[:, None] != variables

    def association(table: Floats) -> float:
        return float(np.linalg.eigvalsh(table.T @ table * are_apart)[-1])

    def of_reference(rng: np.random.Generator) -> float:
        shuffled = np.empty_like(rows)
        for variable in distinct:
            shuffled[:, variables == variable] = rng.permutation(rows[:, variables == variable])
        return association(shuffled)

    references = np.array(map_threads(of_reference, rng.spawn(_REFERENCES)))
    margin = _STANDARD_ERRORS * references.std(ddof=1) + _LEAST_ASSOCIATION * references.mean()
    return bool(association(rows) > references.mean() + margin)
