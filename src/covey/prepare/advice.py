"""Notices when another option would serve the user better."""

import shlex

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.files import words
from covey.prepare.fitting import glance_at
from covey.prepare.preparation import PreparedRows
from covey.prepare.scaling import mean_and_deviation

_DOMINANT_SHARE = 0.9
_SIZE_SHARE = 0.85


def dominance_warnings(rows: PreparedRows) -> list[str]:
    """Unscaled, a column in large units leaves the others no say."""
    preparation = rows.preparation
    if preparation.scale != "none" or preparation.geo or len(preparation.features) < 2:
        return []
    deviations = _deviations(glance_at(rows)[1])
    largest = int(deviations.argmax())
    share = (deviations[largest] / (np.hypot.reduce(deviations) or 1)) ** 2
    if share < _DOMINANT_SHARE:
        return []
    return [
        f"Under --scale none, {preparation.features[largest].column!r} dominates: it holds "
        f"{share:.1%} of the variance, so the other columns hardly count. --scale auto evens them."
    ]


def geo_suggestions(rows: PreparedRows) -> list[str]:
    """Suggests --geo when latitude and longitude are half or more of what is clustered."""
    columns = dict(zip(rows.preparation.feature_names, rows.originals, strict=True))
    if rows.preparation.geo or len(columns) > 4:
        return []
    place = []
    for names, most in ((words.LATITUDE, 90), (words.LONGITUDE, 360)):
        fitting = [n for n, c in columns.items() if names.occur_in(n) and (c.abs() <= most).all()]
        place += fitting[:1]
    if len(set(place)) < 2:
        return []
    return [
        "This table is mainly coordinates. To find places by their distance on the globe, use "
        f"--geo {shlex.quote(','.join(place))}."
    ]


def column_suggestions(used: list[str], describing: list[str]) -> list[str]:
    """A questionnaire in words, or a table of flags, would be clustered on its one number."""
    if len(used) > 1 or len(describing) < 3:
        return []
    return [
        f"The clusters rest on {used[0]!r} alone, since the other columns are text, yes/no or "
        "codes. To cluster on those too, name them in --columns."
    ]


def size_advice(rows: PreparedRows, labels: Ints) -> str | None:
    """Says so when the clusters are just large rows and small rows. `labels` are the kept rows'."""
    preparation = rows.preparation
    amounts = all(feature.is_number for feature in preparation.features)
    if preparation.scale == "shares" or len(preparation.features) < 3 or not amounts:
        return None
    if any((column < 0).any() for column in rows.originals):
        return None
    positions, values = glance_at(rows)
    labels = labels[positions]
    values, labels = values[labels >= 0], labels[labels >= 0]
    clusters, sizes = np.unique(labels, return_counts=True)
    if len(clusters) < 2:
        return None
    scores = (values - values.mean(axis=0)) / np.maximum(_deviations(values), np.finfo(float).tiny)
    centres = np.array([scores[labels == cluster].mean(axis=0) for cluster in clusters])
    # The part of the clusters' differences that moves every column up or down together.
    if sizes @ centres.mean(axis=1) ** 2 <= _SIZE_SHARE * (sizes @ (centres**2).mean(axis=1)):
        return None
    return (
        "The clusters mainly sort rows by overall size: each is higher or lower than the next in "
        "nearly every column. To group rows by their mix instead, use --scale shares."
    )


def _deviations(values: Floats) -> Floats:
    return np.array([mean_and_deviation(column)[1] for column in values.T])
