"""The automatic choice from end to end: natural groups if they will serve, and slices if not."""

from dataclasses import dataclass, replace

import numpy as np

from covey.analysis.auto.candidates import Choice, RunnerUp
from covey.analysis.auto.natural import choose_method
from covey.analysis.auto.slices import (
    COUNTS,
    LEAST_SHARE,
    MOST_SHARE,
    choose_slices,
    exact_slices,
    size_fault,
)
from covey.analysis.clustering import Clustering
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.survey import Survey
from covey.analysis.verdict import Verdict, judge_surveyed, stand_apart
from covey.analysis.words import percent
from covey.arrays import Floats
from covey.errors import collect_warnings

_FAIRLY_STABLE = 0.7


@dataclass(frozen=True, eq=False)
class Selection:
    clustering: Clustering
    verdict: Verdict
    stability: Floats
    reason: str
    runners_up: tuple[RunnerUp, ...]
    sampled_rows: int | None  # how many rows the choice was made on, unless all


def select(X: Floats, k: int | None = None, seed: int = 0) -> Selection:
    """Choose a method for two or more prepared rows, and the number of clusters unless given."""
    survey = Survey(X, seed)
    with collect_warnings():  # those of trial fits do not concern the user
        choice = _choose_freely(survey) if k is None else _choose_for(k, survey)
    clustering = choice.winner.label_all(X)
    return Selection(
        clustering,
        judge_surveyed(survey, clustering.labels),
        choice.stability,
        choice.reason,
        tuple(choice.runners_up),
        len(survey.points) if len(survey.points) < len(X) else None,
    )


def _choose_freely(survey: Survey) -> Choice:
    groups = survey.groups
    if groups.k == 1:
        return choose_slices(survey.sample.rows, survey.seed)
    natural = choose_method(survey, groups)
    if fault := _fault(survey, groups, natural):
        slices = choose_slices(survey.sample.rows, survey.seed)
        return replace(slices, runners_up=[natural.winner.lost(fault), *slices.runners_up])
    return natural


def _fault(survey: Survey, groups: Groups, natural: Choice) -> str | None:
    """Why natural groups would serve the user less well than slices, if they would."""
    labels = natural.winner.labels
    shares = np.sort(np.bincount(labels)) / len(labels)
    if shares[-2] < LEAST_SHARE and shares[-1] > MOST_SHARE:
        return f"It is one lump of {percent(shares[-1])} of the rows, with specks."
    if survey.is_flat or stand_apart(survey, labels).all() or survey.is_described_by(groups):
        return None
    # In many columns, a shallow valley or two is only a feature of a continuum.
    if groups.k < COUNTS[0]:
        return "The two groups run into each other, and are too broad to describe the rows."
    if np.average(natural.stability, weights=np.bincount(labels)) < _FAIRLY_STABLE:
        return "The groups run into each other, and are unstable."
    return size_fault(labels) if groups.k <= COUNTS[-1] else None


def _choose_for(k: int, survey: Survey) -> Choice:
    slices = exact_slices(survey.sample.rows, k, survey.seed)
    groups = survey.groups_of(k) if k > 1 else None
    if groups is None or (
        k < survey.groups.k and survey.groups.are_kept_whole_by(slices.winner.labels)
    ):
        return slices
    natural = choose_method(survey, groups)
    if fault := _fault(survey, groups, natural):
        return replace(slices, runners_up=[natural.winner.lost(fault)])
    return natural
