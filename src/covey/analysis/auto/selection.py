"""The automatic choice from end to end: natural groups if they will serve, and slices if not."""

from dataclasses import dataclass

import numpy as np

from covey.analysis.auto.candidates import Choice, RunnerUp
from covey.analysis.auto.natural import choose_method
from covey.analysis.auto.slices import COUNTS, choose_slices, reslice, size_fault
from covey.analysis.clustering import Clustering
from covey.analysis.rules import NearestCentre
from covey.analysis.structure.groups import Groups, is_lump
from covey.analysis.structure.survey import Survey
from covey.analysis.verdict import Verdict, judge_surveyed, stand_apart
from covey.analysis.words import count
from covey.arrays import Floats
from covey.errors import collect_warnings
from covey.measures.stability import STABLE, stability
from covey.methods.kmeans import kmeans

_FAIRLY_STABLE = 0.6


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
        choice, losers = _first_sound(survey, _proposals(survey, k))
        if choice is None and k is None:
            choice = choose_slices(survey.sample.rows, seed)
    if choice is None:
        assert k is not None
        fit = kmeans(X, k, seed=seed)
        rule = NearestCentre(fit.centres, np.arange(k))
        clustering = Clustering("kmeans", {"k": int(np.count_nonzero(fit.sizes))}, fit.labels, rule)
        steadiness = stability(X, fit.labels, reslice(k, seed), seed)
        reason = f"k-means cuts the {k} most compact clusters, and no other method does better."
    else:
        clustering, reason = choice.winner.label_all(X, survey.sample), choice.reason
        steadiness = np.pad(choice.stability, (0, max(clustering.k - len(choice.stability), 0)))
        losers += choice.runners_up
    verdict = judge_surveyed(survey, clustering.labels)
    sampled = len(survey.points) if len(survey.points) < len(X) else None
    losers += _unheard(survey, k, [clustering.method, *(loser.method for loser in losers)])
    return Selection(clustering, verdict, steadiness, reason, tuple(losers), sampled)


def _proposals(survey: Survey, k: int | None) -> list[Groups]:
    """The natural groups to try in turn."""
    if k is not None:
        groups = survey.groups_of(k) if k > 1 else None
        return [groups] if groups else []
    groups = survey.groups
    if groups.k == 1:
        return []
    # Should these fail, undoing the shallowest splits may leave groups with real gaps.
    if groups.peaks is not None and groups.k <= COUNTS[-1]:
        for fewer in range(groups.k - 1, 1, -1):
            if stand_apart(survey, groups.peaks.cut(fewer)).all():
                return [groups, Groups.cut_from(groups.peaks, fewer)]
    return [groups]


def _first_sound(survey: Survey, proposals: list[Groups]) -> tuple[Choice | None, list[RunnerUp]]:
    losers = []
    for groups in proposals:
        choice = choose_method(survey, groups)
        if (fault := _fault(survey, groups, choice)) is None:
            return choice, losers
        losers.append(choice.winner.lost(fault))
    return None, losers


def _fault(survey: Survey, groups: Groups, choice: Choice) -> str | None:
    """Why natural groups would serve the user less well than slices, if they would."""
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
    if survey.is_flat or groups.k > COUNTS[-1] or stand_apart(survey, labels).all():
        return None
    return _overlap_fault(survey, groups, choice)


def _overlap_fault(survey: Survey, groups: Groups, choice: Choice) -> str | None:
    """Like Gaussians may overlap. Unlike ones also fit any skewed table, so they must be useful."""
    k, components = groups.k, survey.components
    is_best = components.is_nearly_best(k)
    is_worthwhile = groups.peaks is None and k >= COUNTS[0]
    if (is_best or is_worthwhile) and components.share_a_covariance(k):
        return None
    if not is_best or k < COUNTS[0]:
        return "The groups run into each other, and are too broad to describe the rows."
    if (least := choice.stability.min()) < STABLE:
        return f"The groups run into each other, and one has a stability of only {least:.2f}."
    return size_fault(choice.winner.labels)


def _unheard(survey: Survey, k: int | None, heard: list[str]) -> list[RunnerUp]:
    """The methods that put no candidate forward, and why."""
    dense = survey.dense.k
    if k is not None and k != dense:
        why = f"The density has {count(dense, 'clear peak')}, not {k}."
    elif dense == 1:
        why = "No second peak of density stands clear of chance."
    elif dense < survey.groups.k:
        why = "It misses a shallow valley."
    else:
        why = "It finds much the same groups, by a rule that is harder to explain."
    silent = [
        RunnerUp("mixture", k or survey.components.best_count(), "No valley parts its components."),
        RunnerUp("density", k or dense, why),
    ]
    return [runner_up for runner_up in silent if runner_up.method not in heard]
