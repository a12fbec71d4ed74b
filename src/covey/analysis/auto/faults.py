"""Why natural groups may serve the user less well than slices would."""

import numpy as np

from covey.analysis.auto.candidates import Choice
from covey.analysis.auto.slices import COUNTS, size_fault
from covey.analysis.structure.groups import MOST_SHARE, Groups, is_lump
from covey.analysis.structure.survey import Survey
from covey.analysis.verdict import stand_apart
from covey.arrays import Floats, Ints
from covey.measures.stability import STABLE

_FAIRLY_STABLE = 0.6
_NEARLY_ALL = 0.9
_CONTINUUM = "The groups run into each other, and describe the rows poorly."


def find_fault(survey: Survey, groups: Groups, choice: Choice, k_is_given: bool) -> str | None:
    labels = choice.winner.labels
    if is_lump(labels):
        return "It is one lump with specks."
    if len(np.unique(choice.winner.rule.assign(survey.sample.rows))) < groups.k:
        return "It would have to part equal rows."
    if survey.points.shape[1] <= 2:
        return None
    # In more columns, a shallow valley is often only a feature of a continuum.
    if choice.stability.mean() < _FAIRLY_STABLE:
        return "The groups are unstable."
    is_even = np.bincount(labels).max() <= MOST_SHARE * len(labels)
    if not (is_even or k_is_given) and _rests_on_one_value(survey.sample.rows, labels):
        return "It sets apart rows that share one value, such as zero, and leaves a lump."
    if stand_apart(survey, labels).all() or (k_is_given and groups.peaks is None):
        return None
    if groups.k > COUNTS[-1]:
        has_shape = survey.is_flat or choice.winner.method != "density"
        return None if is_even and has_shape else _CONTINUUM
    return None if survey.is_flat else _overlap_fault(survey, groups, choice)


def _rests_on_one_value(rows: Floats, labels: Ints) -> bool:
    """Whether nearly all of some cluster has one value in a column, and most other rows do not."""
    for cluster in np.unique(labels):
        inside = labels == cluster
        has_value = rows == np.median(rows[inside], axis=0)
        is_shared = has_value[inside].mean(axis=0) >= _NEARLY_ALL
        if (is_shared & (has_value[~inside].mean(axis=0) < 0.5)).any():
            return True
    return False


def _overlap_fault(survey: Survey, groups: Groups, choice: Choice) -> str | None:
    """Like Gaussians may overlap. Unlike ones also fit any skewed table, so they must be useful."""
    k, components = groups.k, survey.components
    is_best = components.is_nearly_best(k)
    is_worthwhile = groups.peaks is None and k >= COUNTS[0]
    if (is_best or is_worthwhile) and components.share_a_covariance(k):
        return None
    if not is_best or k < COUNTS[0]:
        return _CONTINUUM
    if (least := choice.stability.min()) < STABLE:
        return f"The groups run into each other, and one has a stability of only {least:.2f}."
    return size_fault(choice.winner.labels)
