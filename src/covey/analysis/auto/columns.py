"""How much each column counts in the automatic choice."""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.ordering import Ordering
from covey.analysis.structure.ties import tie_noise
from covey.analysis.structure.valleys import has_two_peaks
from covey.core.arrays import Floats, Ints, Mask
from covey.core.threads import map_blocks
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.scaling import quantile

_SAMPLE_VALUES, _LEAST_ROWS = 200_000, 1000
_BLOCK_VALUES = 2**17
_USUAL_RANGE = 4.2  # standard deviations from a typical column's 1st percentile to its 99th
_MOST_WEIGHT = 1.5
_CATEGORY_WEIGHT = 0.85
_MOST_TESTED_COLUMNS = 300  # among more, a few columns of noise do no harm
_FALSE_ALARMS = 0.01  # the chance that a column of pure noise keeps its influence
_PEAK_EVIDENCE = 3.5  # standard errors


def weigh_columns(X: Floats, features: FeatureInfo, ordering: Ordering) -> Floats:
    """A multiplier for each column of the matrix. It is 0 for one that carries no structure."""
    rng, columns = np.random.default_rng(0), ordering.columns
    drawn = ordering.draw(max(_SAMPLE_VALUES // X.shape[1], _LEAST_ROWS), rng)
    weights, is_indicator = np.ones(X.shape[1]), features.is_indicator[columns]
    by_range = _range_weights(X, drawn)[columns]
    weights[columns] = np.where(is_indicator, _CATEGORY_WEIGHT, by_range)
    variables = np.unique(features.columns[columns], return_inverse=True)[1]
    if len(columns) <= _MOST_TESTED_COLUMNS and variables.max(initial=0) >= 2:
        values = X[np.ix_(drawn, columns)]
        weights[columns] *= _carry_structure(values, variables, is_indicator, rng)[variables]
    return weights


def _range_weights(X: Floats, drawn: Ints) -> Floats:
    """Dividing by the range favours columns with two peaks over those with a long tail.

    Standardising alone does the opposite (Milligan and Cooper, 1988).
    """

    def ranges_of(start: int, stop: int) -> Floats:
        ordered = np.ascontiguousarray(X[drawn, start:stop].T)
        ordered.sort()
        low, high = quantile(ordered, 0.01), quantile(ordered, 0.99)
        return np.where(high > low, high - low, ordered[:, -1] - ordered[:, 0])

    ranges = np.concatenate(map_blocks(ranges_of, X.shape[1], _BLOCK_VALUES // len(drawn) + 1))
    return _USUAL_RANGE / np.maximum(ranges, _USUAL_RANGE / _MOST_WEIGHT)


def _carry_structure(
    values: Floats, variables: Ints, is_indicator: Mask, rng: np.random.Generator
) -> Mask:
    """For each of the table's columns, whether it depends on another or has two peaks.

    Clusters that differ in a column must cause one or the other. If no column shows either beyond
    doubt, there is no reason to prefer some, and all are kept.
    """
    count = variables.max() + 1
    has_peaks = np.zeros(count, bool)
    for column in np.flatnonzero(~is_indicator):
        noise = tie_noise(values[:, column], rng)
        spread = (values[:, column] + noise.rounding)[~noise.is_repeated]
        has_peaks[variables[column]] = len(spread) > 0 and has_two_peaks(spread, _PEAK_EVIDENCE)
    evidence = _dependence(values, variables, is_indicator)
    # Bonferroni's correction. The constant keeps a few added columns from moving the threshold.
    threshold = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * count + 20))
    if evidence.max() < threshold + 1 and not has_peaks.any():
        return np.ones(count, bool)
    return has_peaks | (evidence > threshold)


def _dependence(values: Floats, variables: Ints, is_indicator: Mask) -> Floats:
    """For each variable, the strongest evidence that it depends on others, as a normal score.

    Each is tested against each other, and against all together. A test of ranks sees trends in few
    rows, and a chi-squared test of quantile bins sees any other pattern.
    """
    n_rows, count = len(values), variables.max() + 1
    bins = int(np.clip(np.sqrt(n_rows / 4.5), 2, 5))
    trends, patterns = [], []
    for variable in range(count):
        own = values[:, variables == variable]
        if is_indicator[variables == variable].any():
            is_set = own > (own.min(axis=0) + own.max(axis=0)) / 2
            codes = np.where(is_set.any(axis=1), is_set.argmax(axis=1) + 1, 0)
            patterns.append(_contrasts(codes))
            trends.append(patterns[-1])
        else:
            _, codes, sizes = np.unique(own[:, 0], return_inverse=True, return_counts=True)
            ranks = (np.cumsum(sizes) - sizes / 2)[codes] / n_rows
            patterns.append(_contrasts((ranks * bins).astype(np.int64)))
            trends.append((ranks[:, None] - 0.5) / (np.linalg.norm(ranks - 0.5) or 1))

    evidence = np.zeros(count)
    for bases in (trends, patterns):
        basis, widths = np.hstack(bases), np.array([each.shape[1] for each in bases])
        belongs = np.eye(count).repeat(widths, axis=1)
        squares = (n_rows - 1) * belongs @ (basis.T @ basis) ** 2 @ belongs.T
        np.fill_diagonal(squares, 0)
        pairs = _normal_scores(squares, np.maximum(np.outer(widths, widths), 1))
        evidence = np.maximum(evidence, pairs.max(axis=1))
        # Correlated partners repeat one another's evidence (Satterthwaite's approximation).
        freedom = max(widths.sum() - 1, 1)
        repeats = 1 + max(squares.sum() / (n_rows - 1), 0) / freedom
        together = np.maximum(widths * (widths.sum() - widths), 1) / repeats
        evidence = np.maximum(evidence, _normal_scores(squares.sum(axis=1) / repeats, together))
    return evidence


def _contrasts(codes: Ints) -> Floats:
    """Orthonormal columns that span the differences between the codes that enough rows hold."""
    sizes = np.bincount(codes)
    # The chi-squared test needs a few expected rows in each cell of the table of two variables.
    is_common = sizes >= np.sqrt(len(codes))
    sizes, indicators = sizes[is_common], codes[:, None] == np.flatnonzero(is_common)
    if len(codes) - sizes.sum() < np.sqrt(len(codes)):
        sizes, indicators = sizes[1:], indicators[:, 1:]
    return np.linalg.qr(indicators - sizes / len(codes)).Q


def _normal_scores(chi_squared: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_squared / freedom) - 1 + variance) / np.sqrt(variance)
