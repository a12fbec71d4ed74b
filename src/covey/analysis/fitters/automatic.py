"""The automatic choice, among all of its methods or within one."""

from dataclasses import replace

import numpy as np

from covey.analysis.auto import choose
from covey.analysis.fit import Choice
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.prepare.feature_info import FeatureInfo


def choose_any(job: Job) -> Choice:
    return choose_within(job, None)


def choose_named(job: Job) -> Choice:
    return choose_within(job, job.options.method)


def choose_within(job: Job, method: str | None, *, may_weigh_columns: bool = True) -> Choice:
    features = FeatureInfo.of(job.prepared.preparation)
    if not may_weigh_columns:
        features = replace(features, has_fixed_weights=True)
    if job.weights is None:
        return choose(job.points, features, job.ks, job.options.seed, method)
    resample = job.points[weighted_resample(job.weights)]
    choice = choose(resample, features, job.ks, job.options.seed, method)
    points = job.points if choice.feature_weights is None else job.points * choice.feature_weights
    levels = [replace(fit, labels=fit.rule.assign(points), row_values={}) for fit in choice.levels]
    return replace(choice, levels=tuple(levels))


def weighted_resample(weights: Floats) -> Ints:
    """As many positions as there are rows, with each row repeated in proportion to its weight."""
    ends = np.cumsum(weights)
    return ends.searchsorted((np.arange(len(weights)) + 0.5) * (ends[-1] / len(weights)))
