"""Whether clusters are real: distinct, overlapping, or only slices of a table that has none."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.analysis.structure.survey import Survey
from covey.analysis.structure.valleys import measure_valleys
from covey.analysis.words import percent
from covey.arrays import NOISE, Floats, Ints, Mask
from covey.compute.neighbours import nearest_neighbours

_GAP_FLOOR = 0.15  # a valley is a gap when it is this much as dense as the lesser peak, or less
_SCALES = np.array([2, 4, 8, 16])
_SLICES = "slices of a continuum: useful as segments, but rows near a border could go either way"


@dataclass(frozen=True)
class Verdict:
    kind: Literal["distinct", "overlapping", "none"]
    explanation: str


def judge(X: Floats, labels: Ints, seed: int = 0) -> Verdict:
    """The verdict on any method's clusters of `X`."""
    return judge_surveyed(Survey(X, seed), labels)


def judge_surveyed(survey: Survey, labels: Ints) -> Verdict:
    """`labels` covers every row of the table, not only the survey's sample."""
    natural = survey.groups.k
    sampled = _without_noise(survey.points, labels[survey.sample.positions])
    k = int(sampled.max()) + 1
    if natural == 1:
        return _without_valleys(survey, k)
    found = f"Valleys in the density part the rows into {natural} groups"
    if k < 2:
        return Verdict("overlapping", f"{found}, which this clustering does not tell apart.")
    apart = np.count_nonzero(stand_apart(survey, sampled))
    if apart == k:
        return Verdict("distinct", "Real gaps, with few or no rows in them, part the clusters.")
    if k != natural or not survey.groups.are_refined_by(sampled):
        return Verdict("overlapping", f"{found}. These clusters differ, and are partly {_SLICES}.")
    some = (
        f"Real gaps surround {apart} of the {k} clusters. The others" if apart else "The clusters"
    )
    return Verdict(
        "overlapping",
        f"{some} have peaks of their own but run into each other, so rows near a border could go "
        "either way.",
    )


def _without_valleys(survey: Survey, k: int) -> Verdict:
    slices = f" The clusters are {_SLICES}." if k > 1 else ""
    reference = "data with the same spread and correlations but no clusters"
    if gain := survey.lumpiness:
        return Verdict(
            "overlapping",
            f"No gap parts the rows, though they bunch {percent(gain)} more tightly than "
            f"{reference}.{slices}",
        )
    return Verdict(
        "none", f"No gap parts the rows, and they bunch no more than {reference}.{slices}"
    )


def _without_noise(points: Floats, labels: Ints) -> Ints:
    """Noise joins its nearest cluster, or leaving out a valley's rows would make it a gap."""
    clustered = labels != NOISE
    if clustered.any() and not clustered.all():
        labels = labels[clustered][nearest_neighbours(points[clustered], 1, points).rows[:, 0]]
    return np.unique(labels, return_inverse=True)[1]


def stand_apart(survey: Survey, labels: Ints) -> Mask:
    """The clusters with a gap all round: along straight lines, or along the neighbour graph."""
    k = int(labels.max()) + 1
    apart = measure_valleys(survey.axes.scores, labels, k).floors <= _GAP_FLOOR
    graph = survey.graph
    ends = labels[graph.edges]
    crossing = ends[:, 0] != ends[:, 1]
    for neighbours in _SCALES[_SCALES < len(labels)]:
        passes = np.full(k, np.inf)
        np.minimum.at(passes, ends[crossing], graph.reaches(neighbours)[crossing, None])
        by_density = np.lexsort((graph.distances[:, neighbours - 1], labels))
        summits = by_density[labels[by_density].searchsorted(np.arange(k))]
        counts = (graph.distances[summits] <= passes[:, None]).sum(axis=1)
        apart |= neighbours <= _GAP_FLOOR * counts
    return apart
