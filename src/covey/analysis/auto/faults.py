"""Why natural groups may serve the user less well than slices would."""

import numpy as np

from covey.analysis.auto.candidates import Candidate
from covey.analysis.auto.slices import size_fault
from covey.analysis.structure.groups import MOST_SHARE, Groups, is_lump
from covey.analysis.structure.survey import Survey
from covey.analysis.verdict import stand_apart
from covey.core.arrays import Floats, Ints
from covey.measures.stability import STABLE

_NEARLY_ALL = 0.9
_PLAIN_COLUMNS = 2  # in more, a shallow valley is often only a feature of a continuum


def find_fault(survey: Survey, groups: Groups, winner: Candidate, k_is_given: bool) -> str | None:
    labels = winner.labels
    if is_lump(labels):
        return "It is one lump with specks."
    if len(np.unique(winner.rule.assign(survey.sample.rows))) < groups.k:
        return "It would have to part equal rows."
    if survey.points.shape[1] <= _PLAIN_COLUMNS or (k_is_given and groups.are_components):
        return None
    is_even = np.bincount(labels).max() <= MOST_SHARE * len(labels)
    if not (is_even or k_is_given) and _rests_on_one_value(survey.sample.rows, labels):
        return "It sets apart rows that share one value, such as zero, and leaves a lump."
    # Like Gaussians may overlap, but unlike ones would also fit any skewed table.
    is_plain = groups.k <= survey.firm.k or groups.shared or survey.graph.dimension() <= 2
    if is_plain or stand_apart(survey, labels).all():
        return None
    return size_fault(labels) if survey.firm.k > 1 else "The groups run into each other."


def instability(survey: Survey, steadiness: Floats) -> str | None:
    is_unstable = survey.points.shape[1] > _PLAIN_COLUMNS and steadiness.mean() < STABLE
    return "The groups are unstable." if is_unstable else None


def _rests_on_one_value(rows: Floats, labels: Ints) -> bool:
    """Whether nearly all of some cluster has one value in a column, and most other rows do not."""
    for cluster in np.unique(labels):
        inside = labels == cluster
        has_value = rows == np.median(rows[inside], axis=0)
        is_shared = has_value[inside].mean(axis=0) >= _NEARLY_ALL
        if (is_shared & (has_value[~inside].mean(axis=0) < 0.5)).any():
            return True
    return False
