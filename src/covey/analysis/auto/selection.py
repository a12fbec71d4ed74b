"""The automatic choice from end to end: natural groups if there are any, and slices if not."""

from dataclasses import dataclass

import numpy as np

from covey.analysis.auto.candidates import RunnerUp
from covey.analysis.auto.natural import choose_method
from covey.analysis.auto.slices import LEAST_SHARE, choose_slices, exact_slices
from covey.analysis.clustering import Clustering
from covey.analysis.structure.search import Survey
from covey.analysis.verdict import Verdict, judge_surveyed
from covey.arrays import Floats


@dataclass(frozen=True, eq=False)
class Selection:
    clustering: Clustering
    verdict: Verdict
    stability: Floats
    reason: str
    runners_up: tuple[RunnerUp, ...]
    sampled_rows: int | None  # how many rows the choice was made on, unless all


def select(X: Floats, k: int | None = None, seed: int = 0) -> Selection:
    """Choose a method for prepared rows, and the number of clusters too unless `k` is given."""
    survey = Survey(X, seed)
    groups, rows = survey.groups, survey.sample.rows
    if (
        groups.k > 1
        and k in (None, groups.k)
        and np.sort(np.bincount(groups.labels))[-2] >= LEAST_SHARE * len(rows)
    ):
        choice = choose_method(survey, groups)
    elif k is None:
        choice = choose_slices(rows, seed)
    else:
        choice = exact_slices(rows, k, seed, "k-means cuts the most compact segments.")
    clustering = choice.winner.label_all(X)
    verdict = judge_surveyed(survey, clustering.labels)
    sampled = len(rows) if len(rows) < len(X) else None
    return Selection(
        clustering, verdict, choice.stability, choice.reason, tuple(choice.runners_up), sampled
    )
