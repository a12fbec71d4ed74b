"""Whether clusters are real: distinct, overlapping, or only slices of a table that has none."""

import numpy as np

from covey.analysis.fit import Verdict
from covey.analysis.structure.groups import is_lump
from covey.analysis.structure.survey import Survey
from covey.analysis.structure.valleys import measure_valleys
from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.words import percent
from covey.geometry.neighbours import nearest_neighbours

_GAP_FLOOR = 0.15  # a valley is a gap when it is this much as dense as the lesser peak, or less
_SEALING_LINKS, _MOST_LEAKS = 8, 0.01  # from each row, and the share that may leave its cluster
_MOST_FOR_LINES = 100
_SCALES = (2, 4, 8, 16)  # counts of rows by which density is measured
_SLICES = (
    "The clusters are slices of a continuum: useful as segments, but rows near a border could go "
    "either way."
)


def judge(X: Floats, labels: Ints, seed: int = 0, features: object = None) -> Verdict:
    """The verdict on any method's clusters of `X`."""
    return judge_surveyed(Survey(X, seed), labels)


def judge_surveyed(survey: Survey, labels: Ints) -> Verdict:
    """`labels` covers every row of the table, not only the survey's sample."""
    groups = survey.groups
    sampled = _without_noise(survey.points, labels[survey.sample.positions])
    k = int(sampled.max()) + 1
    apart = np.count_nonzero(stand_apart(survey, sampled)) if min(k, groups.k) > 1 else 0
    if apart == k:
        return Verdict("distinct", "Real gaps, with few or no rows in them, part the clusters.")
    if is_lump(groups.labels):
        return _without_valleys(survey, k)
    if k == 1:
        found = f"The rows form {groups.k} natural groups"
        return Verdict("overlapping", f"{found}, which this clustering does not tell apart.")
    if k != groups.k or not groups.are_refined_by(sampled):
        return Verdict(
            "overlapping",
            "The rows bunch in places, but some borders between these clusters cut through a "
            "continuum, where rows could go either way.",
        )
    some = f"Real gaps surround only {apart} of the {k} clusters" if apart else "There are no gaps"
    return Verdict(
        "overlapping",
        f"{some}. Each cluster is dense in its own right, but where two meet, rows could go "
        "either way.",
    )


def _without_valleys(survey: Survey, k: int) -> Verdict:
    rows = "the rows" if survey.groups.k == 1 else "the rows, but for a few strays"
    gain = survey.lumpiness
    bunching = f"yet they bunch {percent(gain)} more" if gain else "and they bunch no more"
    slices = f" {_SLICES}" if k > 1 else ""
    return Verdict(
        "overlapping" if gain else "none",
        f"No gap parts {rows}, {bunching} tightly than data with the same spread and correlations "
        f"but no clusters.{slices}",
    )


def _without_noise(points: Floats, labels: Ints) -> Ints:
    """Noise joins its nearest cluster, or leaving out a valley's rows would make it a gap."""
    clustered = labels != NOISE
    if clustered.any() and not clustered.all():
        labels = labels[clustered][nearest_neighbours(points[clustered], 1, points).rows[:, 0]]
    return np.unique(labels, return_inverse=True)[1]


def stand_apart(survey: Survey, labels: Ints) -> Mask:
    """The clusters of the sample with a gap all round, along its links or along straight lines."""
    k = int(labels.max()) + 1
    apart = _apart_along_links(survey, labels, k)
    if k <= _MOST_FOR_LINES and not apart.all():
        apart |= measure_valleys(survey.axes.scores, labels, k).floors <= _GAP_FLOOR
    return apart


def _apart_along_links(survey: Survey, labels: Ints, k: int) -> Mask:
    """Hardly a link leaves the cluster, and the densest that does is far sparser than its peak."""
    graph, points = survey.graph, survey.points
    leaks = labels[graph.nearest[:, 1 : _SEALING_LINKS + 1]] != labels[:, None]
    is_sealed = np.bincount(labels, leaks.mean(axis=1), k) <= _MOST_LEAKS * np.bincount(labels)
    is_deep = np.zeros(k, bool)
    for scale in _SCALES:
        radii, passes = graph.radii(scale - 1), np.exp(graph.passes(labels, scale - 1))
        for cluster in np.flatnonzero(is_sealed & ~is_deep):
            summit = points[np.where(labels == cluster, radii, np.inf).argmin()]
            within_pass = np.linalg.norm(points - summit, axis=1) <= passes[cluster]
            is_deep[cluster] = scale <= _GAP_FLOOR * np.count_nonzero(within_pass)
    return is_deep
