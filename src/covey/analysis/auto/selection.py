"""The automatic choice from end to end: natural groups if they will serve, and slices if not."""

from dataclasses import replace

import numpy as np

from covey.analysis.auto.candidates import Choice, RunnerUp
from covey.analysis.auto.faults import find_fault, instability
from covey.analysis.auto.natural import choose_method
from covey.analysis.auto.slices import choose_slices, reslice
from covey.analysis.fit import Fit
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.survey import Survey
from covey.analysis.verdict import judge_surveyed, stand_apart
from covey.core.arrays import Floats
from covey.core.errors import collect_warnings
from covey.core.words import count
from covey.measures.stability import stability
from covey.methods.kmeans import kmeans
from covey.model.rules import NearestCentre


def select(X: Floats, k: int | None = None, seed: int = 0) -> tuple[Fit, tuple[RunnerUp, ...]]:
    """Choose a method for two or more prepared rows, and the number of clusters unless given."""
    survey = Survey(X, seed)
    with collect_warnings():  # those of trial fits do not concern the user
        choice, losers = _first_sound(survey, k)
        if choice is None and k is None:
            choice = choose_slices(survey.sample.rows, seed)
    if choice is None:
        assert k is not None
        fit = kmeans(X, k, seed=seed)
        rule = NearestCentre(fit.centres, np.arange(k))
        clustering = Fit("kmeans", {"k": int(np.count_nonzero(fit.sizes))}, fit.labels, rule)
        steadiness = stability(X, fit.labels, reslice(k, seed), seed)
        reason = f"k-means cuts the {k} most compact clusters, and no other method does better."
    else:
        clustering, reason = choice.winner.label_all(X, survey.sample), choice.reason
        steadiness = np.pad(choice.stability, (0, max(clustering.k - len(choice.stability), 0)))
        losers += choice.runners_up
    verdict = judge_surveyed(survey, clustering.labels)
    sampled = len(survey.points) if len(survey.points) < len(X) else None
    heard = {clustering.method, *(loser.method for loser in losers)}
    losers += [loser for loser in _unheard(survey, k) if loser.method not in heard]
    reasons = (
        (reason, f"The choice was made on a sample of {sampled:,} rows.") if sampled else (reason,)
    )
    return replace(clustering, verdict=verdict, stability=steadiness, reasons=reasons), tuple(
        losers
    )


def _proposals(survey: Survey, k: int | None) -> list[Groups]:
    """The natural groups to try in turn."""
    if k is not None:
        groups = survey.groups_of(k) if k > 1 else None
        return [groups] if groups else []
    groups, firm = survey.groups, survey.firm
    if 1 < firm.k < groups.k and stand_apart(survey, firm.labels).all():
        return [groups, firm]  # should the finer ones fail, these have real gaps
    return [groups] if groups.k > 1 else []


def _first_sound(survey: Survey, k: int | None) -> tuple[Choice | None, list[RunnerUp]]:
    losers: list[RunnerUp] = []
    for groups in _proposals(survey, k):
        winner, reason, runners_up = choose_method(survey, groups)
        if (fault := find_fault(survey, groups, winner, k is not None)) is None:
            steadiness = stability(survey.points, winner.labels, winner.recluster, survey.seed)
            if (fault := instability(survey, steadiness)) is None:
                return Choice(winner, steadiness, reason, runners_up), losers
        losers.append(winner.lost(fault))
    return None, losers


def _unheard(survey: Survey, k: int | None) -> list[RunnerUp]:
    """What to say of a method that put no candidate forward."""
    natural, dense = survey.groups.k, survey.dense.k
    if k is not None and k != natural:
        why = f"It follows natural groups, and the rows form {count(natural, 'group')}."
        return [RunnerUp("mixture", k, why), RunnerUp("density", k, why)]
    if dense == 1:
        regions = "No border between dense regions stands clear of chance."
    elif dense < natural:
        regions = "It misses a shallow valley."
    else:
        regions = "It finds the natural groups no better, by a rule that is harder to explain."
    best = survey.components.best_count(1) if natural == 1 else natural
    gaussians = "No clear valley parts its components." if best > 1 else "One Gaussian fits best."
    return [RunnerUp("mixture", best, gaussians), RunnerUp("density", dense, regions)]
