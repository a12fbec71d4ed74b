"""The automatic choice, among all of its methods or within one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covey.analysis.auto import choose, refit
from covey.analysis.fit import Fit, best_of
from covey.analysis.job import Job
from covey.analysis.structure.ordering import Ordering
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.model.rules import Rule
from covey.prepare.feature_info import FeatureInfo


def choose_any(job: Job) -> Fit:
    if job.prepared.preparation.has_vectors and job.space.metric == "cosine":
        return choose_by_graph(job)
    return choose_within(job, None)


def choose_named(job: Job) -> Fit:
    return choose_within(job, job.options.method)


def refit_named(job: Job, rule: Rule) -> Fit:
    arguments = FeatureInfo.of(job.prepared.preparation), job.options.method, rule, job.options.seed
    return _on_faithful_rows(job, lambda rows: refit(rows.astype(float), *arguments))


def choose_by_graph(job: Job) -> Fit:
    from covey.analysis.auto.vectors import choose_for_vectors

    if job.space.metric != "cosine":
        raise CoveyError(
            "--method graph compares rows by their direction. Add --metric cosine or correlation."
        )
    return _on_faithful_rows(job, lambda rows: choose_for_vectors(rows, job.ks, job.options.seed))


def choose_within(job: Job, method: str | None, *, may_weigh_columns: bool = True) -> Fit:
    features = FeatureInfo.of(job.prepared.preparation)
    if not may_weigh_columns or job.options.like is not None or job.space.metric != "euclidean":
        features = replace(features, has_fixed_weights=True)
    arguments = features, job.ks, job.options.seed, method
    return _on_faithful_rows(job, lambda rows: choose(rows.astype(float, copy=False), *arguments))


def _on_faithful_rows(job: Job, chooser: Callable[[Floats], Fit]) -> Fit:
    """The choice is made with missing values drawn at random, and on a weighted resample."""
    rows = job.drawn_points
    if job.weights is None and rows is job.points:
        return chooser(rows)
    choice = chooser(rows if job.weights is None else _weighted_resample(rows, job.weights))
    if choice.feature_weights is not None:
        np.multiply(job.points, choice.feature_weights, out=job.points)
    best = choice.map_levels(
        lambda fit: replace(fit, labels=fit.rule.assign(job.points), row_values={})
    )
    levels = list(best.levels)
    if not job.ks:  # a finer level's extra clusters may hold only rows with values drawn at random
        by_count = {np.count_nonzero(np.bincount(fit.labels)): fit for fit in [*levels[::-1], best]}
        levels = [by_count[count] for count in sorted(by_count)]
    place = next(place for place, fit in enumerate(levels) if fit is best)
    return best_of(levels, place)


def _weighted_resample(rows: Floats, weights: Floats) -> Floats:
    """As many rows as before, with each repeated in proportion to its weight.

    Even steps through the table's own order would skip whole groups where that order is periodic.
    """
    order = Ordering.of(rows).rows
    ends = np.cumsum(weights[order])
    return rows[order[ends.searchsorted((np.arange(len(rows)) + 0.5) * (ends[-1] / len(rows)))]]
