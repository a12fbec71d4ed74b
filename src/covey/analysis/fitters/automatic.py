"""The automatic choice, among all of its methods or within one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covey.analysis.auto import choose, refit
from covey.analysis.fit import Choice, Fit
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.model.rules import Rule
from covey.prepare.feature_info import FeatureInfo


def choose_any(job: Job) -> Choice:
    return (
        choose_by_graph(job) if job.prepared.preparation.has_vectors else choose_within(job, None)
    )


def choose_named(job: Job) -> Choice:
    return choose_within(job, job.options.method)


def refit_named(job: Job, rule: Rule) -> Fit:
    arguments = FeatureInfo.of(job.prepared.preparation), job.options.method, rule, job.options.seed
    choice = _on_faithful_rows(job, lambda rows: Choice((refit(rows.astype(float), *arguments),)))
    return choice.levels[0]


def choose_by_graph(job: Job) -> Choice:
    from covey.analysis.auto.vectors import choose_for_vectors

    if job.space.metric != "cosine":
        raise CoveyError(
            "--method graph compares rows by their direction. Add --metric cosine or correlation."
        )
    return _on_faithful_rows(job, lambda rows: choose_for_vectors(rows, job.ks, job.options.seed))


def choose_within(job: Job, method: str | None, *, may_weigh_columns: bool = True) -> Choice:
    features = FeatureInfo.of(job.prepared.preparation)
    if not may_weigh_columns or job.options.like is not None or job.space.metric != "euclidean":
        features = replace(features, has_fixed_weights=True)
    arguments = features, job.ks, job.options.seed, method
    return _on_faithful_rows(job, lambda rows: choose(rows.astype(float, copy=False), *arguments))


def _on_faithful_rows(job: Job, chooser: Callable[[Floats], Choice]) -> Choice:
    """The choice is made with missing values drawn at random, and on a weighted resample."""
    rows = job.drawn_points
    if job.weights is None and rows is job.points:
        return chooser(rows)
    choice = chooser(rows if job.weights is None else rows[_weighted_resample(job.weights)])
    points = job.points if choice.feature_weights is None else job.points * choice.feature_weights
    levels = [replace(fit, labels=fit.rule.assign(points), row_values={}) for fit in choice.levels]
    return replace(choice, levels=tuple(levels))


def _weighted_resample(weights: Floats) -> Ints:
    """As many positions as there are rows, with each row repeated in proportion to its weight."""
    ends = np.cumsum(weights)
    return ends.searchsorted((np.arange(len(weights)) + 0.5) * (ends[-1] / len(weights)))
