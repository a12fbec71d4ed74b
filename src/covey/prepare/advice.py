"""Notices when another option would serve the user better."""

import shlex
from collections import Counter
from collections.abc import Collection

import numpy as np

from covey.core.arrays import Ints
from covey.core.words import quoted
from covey.files import words
from covey.prepare.columns import extremes
from covey.prepare.features import CategoryFeature, NumberFeature
from covey.prepare.preparation import BY_DIRECTION, PreparedRows
from covey.prepare.scaling import mean_and_deviation
from covey.prepare.selection import ColumnSelection

_DOMINANT_SHARE = 0.9
_SIZE_SHARE, _SIZE_ROWS = 0.85, 10_000


def dominance_warnings(rows: PreparedRows) -> list[str]:
    """Unscaled, a column in large units outweighs all the others."""
    preparation = rows.preparation
    is_exempt = preparation.geo or preparation.compared_by not in ("euclidean", "manhattan")
    if preparation.scale != "none" or is_exempt or len(preparation.features) < 2:
        return []
    deviations = mean_and_deviation(rows.some_scaled()[1])[1]
    largest = int(deviations.argmax())
    share = (deviations[largest] / (np.hypot.reduce(deviations) or 1)) ** 2
    if share < _DOMINANT_SHARE:
        return []
    name = preparation.features[preparation.layout.owners[largest]].column
    return [
        f"Under --scale none, {name!r} dominates: it holds {share:.1%} of the variance, so the "
        "other columns hardly count. --scale auto puts them on one scale."
    ]


def letter_case_warnings(rows: PreparedRows) -> list[str]:
    """Names the categories that stayed apart although they differ only in letter case."""
    warnings = []
    for feature in rows.preparation.features:
        if isinstance(feature, CategoryFeature):
            counts = Counter(category.lower() for category in feature.categories)
            if alike := [each for each in feature.categories if counts[each.lower()] > 1]:
                warnings.append(
                    f"{feature.column!r} holds {quoted(alike)}, which count as different "
                    "categories. If their letter case means nothing, spell them alike."
                )
    return warnings


def geo_suggestions(rows: PreparedRows) -> list[str]:
    """Suggests --geo when latitude and longitude are half or more of the numbers in use."""
    numbers = [feature.column for feature in rows.preparation.features if feature.is_number]
    if rows.preparation.geo or len(numbers) > 4:
        return []
    place = []
    for names, most in ((words.LATITUDE, 90), (words.LONGITUDE, 360)):
        named = filter(names.occur_in, numbers)
        place += [name for name in named if (rows.originals[name].abs() <= most).all()][:1]
    if len(set(place)) < 2:
        return []
    return [
        "This table is mainly coordinates. To find places by their distance on the globe, use "
        f"--geo {shlex.quote(','.join(place))}."
    ]


def text_suggestions(selection: ColumnSelection, withheld: Collection[str]) -> list[str]:
    """Suggests --text, or a table of reviews would be clustered on its one rating alone."""
    prose = [name for name in selection.left_out if selection.roles[name].is_prose]
    prose = [name for name in prose if name not in withheld]
    if len(selection.used) > 1 or selection.text or not prose:
        return []
    return [
        f"The segments are based on {selection.used[0]!r} alone. To group the rows by what they "
        f"say, use --text {shlex.quote(prose[0])}."
    ]


def size_advice(rows: PreparedRows, labels: Ints) -> str | None:
    """Says so when the clusters are just large rows and small rows. `labels` are the kept rows'."""
    preparation, features = rows.preparation, rows.preparation.features
    if (
        preparation.scale == "shares"
        or preparation.compared_by in BY_DIRECTION
        or len(features) < 3
    ):
        return None
    if not all(isinstance(f, NumberFeature) and f.kind != "yes/no" for f in features):
        return None
    if all(f.kind == "ordinal" for f in features):  # type: ignore[attr-defined]
        return None  # ratings are not amounts
    positions, values = rows.some_scaled(_SIZE_ROWS)
    labels = labels[positions]
    values, labels = values[:, labels >= 0], labels[labels >= 0]
    clusters, sizes = np.unique(labels, return_counts=True)
    if len(clusters) < 2:
        return None
    scores = values - values.mean(axis=1, keepdims=True)
    scores /= np.maximum(mean_and_deviation(values)[1], np.finfo(float).tiny)[:, None]
    centres = np.array([scores[:, labels == cluster].mean(axis=1) for cluster in clusters])
    # The part of the clusters' differences that moves every column up or down together.
    if sizes @ centres.mean(axis=1) ** 2 <= _SIZE_SHARE * (sizes @ (centres**2).mean(axis=1)):
        return None
    if any(extremes(column)[0] < 0 for column in rows.originals):
        return None  # negative amounts have no shares
    return (
        "The segments mainly sort rows by overall size: each is higher or lower than the next in "
        "nearly every column. To group rows by their mix instead, use --scale shares."
    )
