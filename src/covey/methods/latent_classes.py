"""Latent class analysis: a mixture in which the columns are independent within each class."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints, Mask

_PRIOR_ROWS = 1.0  # each class also holds this many average rows, so that no probability is 0
_LEAST_VARIANCE = 0.1  # within the classes, as a share of a numeric column's whole variance
_MAX_ITER, _TOL = 15, 1e-3


class LatentClasses(NamedTuple):
    """A row's log-probability of each class is `row @ coefficients.T + intercepts`, plus a term
    that is the same for every class."""

    coefficients: Floats  # (k, columns)
    intercepts: Floats
    labels: Ints  # a class may have no row


def fit_latent_classes(
    X: Floats, start: Ints, variables: Ints, is_indicator: Mask
) -> LatentClasses:
    """EM from the clusters in `start`.

    Indicator columns with the same number in `variables` are the categories of one variable, and
    their lowest and highest values mean no and yes. Any other column is Gaussian, with one variance
    for all the classes. Constant columns are ignored.
    """
    lows, ranges = X.min(axis=0), np.ptp(X, axis=0)
    is_category, is_number = is_indicator & (ranges > 0), ~is_indicator & (ranges > 0)
    ranges[ranges == 0] = 1
    unit = (X - lows) / ranges
    overall, variances = unit.mean(axis=0), unit[:, is_number].var(axis=0)
    # (categories, variables). Rows with none of a variable's indicators form one more category.
    belongs = variables[is_category, None] == np.unique(variables[is_category])

    shares, previous = np.eye(start.max() + 1)[:, start], -np.inf  # (k, rows)
    for _ in range(_MAX_ITER):
        sizes = shares.sum(axis=1) + _PRIOR_ROWS
        means = (shares @ unit + _PRIOR_ROWS * overall) / sizes[:, None]
        weights, coefficients = sizes / sizes.sum(), np.zeros_like(means)

        chances, centres = means[:, is_category], means[:, is_number]
        others = np.log(np.maximum(1 - chances @ belongs, 1e-9))
        coefficients[:, is_category] = np.log(chances) - others @ belongs.T
        between = weights @ (centres - overall[is_number]) ** 2
        within = np.maximum(variances - between, _LEAST_VARIANCE * variances)
        coefficients[:, is_number] = centres / within
        intercepts = np.log(weights) + others.sum(axis=1) - (centres**2 / within).sum(axis=1) / 2

        logs = coefficients @ unit.T + intercepts[:, None]
        highest = logs.max(axis=0)
        shares = np.exp(np.maximum(logs - highest, -50))  # smaller ones are slow, and add nothing
        totals = shares.sum(axis=0)
        shares /= totals
        gaussian = np.sum((variances + overall[is_number] ** 2) / within + np.log(within)) / 2
        likelihood = np.mean(highest + np.log(totals)) - gaussian
        if abs(likelihood - previous) < _TOL:
            break
        previous = likelihood
    coefficients /= ranges
    return LatentClasses(coefficients, intercepts - coefficients @ lows, logs.argmax(axis=0))
