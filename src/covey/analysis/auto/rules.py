"""Turns a partition of the sample into the simplest rule that reproduces it, for any row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.analysis.auto.candidates import Candidate, fit_mixture
from covey.analysis.structure.sample import Sample
from covey.analysis.structure.valleys import LEAST_ROWS
from covey.core.arrays import Floats, Ints
from covey.geometry.principal_axes import PrincipalAxes
from covey.methods.hierarchy import cut, linkage
from covey.methods.kmeans import kmeans, nearest_centres
from covey.methods.latent_classes import fit_latent_classes
from covey.methods.mixture import Mixture
from covey.model.rules import HighestScore, LikeliestComponent, NearestCentre, Rule
from covey.model.space import cluster_means

_SLACK = 0.015  # the share of rows in which two partitions may differ and still count as the same
_LEAST_SLACK, _SLACK_PER_UNSURE_ROW = 0.001, 0.1  # for dense regions, whose sure rows must stay
_GROUP_ROWS = (48, 12, 4)  # the mean sizes to try for the small groups that trace a shape
_MOST_GROUPS = 1000
_REFIT_ITERATIONS = 10


class Assigner(NamedTuple):
    method: str
    variant: str
    rule: Rule


def simplest_rule(sample: Sample, candidate: Candidate, may_change_method: bool) -> Assigner:
    """k-means if it finds the same clusters, else a mixture, else averages of small groups."""
    labels, rows = candidate.labels, sample.rows[: len(candidate.labels)]
    is_sure, slack = np.ones(len(labels), bool), _SLACK
    if candidate.is_sure is not None:
        is_sure = candidate.is_sure
        slack = _LEAST_SLACK + _SLACK_PER_UNSURE_ROW * (1 - is_sure.mean())
    tried: list[tuple[float, Assigner]] = []
    for assigner in _simplest_first(sample, candidate):
        if may_change_method or assigner.method == candidate.method:
            assigned = assigner.rule.assign(rows)
            is_whole = len(np.unique(labels[assigned == labels])) == candidate.k
            misses = np.count_nonzero(is_sure & (assigned != labels)) / max(is_sure.sum(), 1)
            tried.append((misses + (not is_whole), assigner))
            if tried[-1][0] <= slack:
                break
    # Ties were separated at random during the search, so perhaps no rule reproduces every label.
    least = min(misses for misses, _ in tried)
    return next(assigner for misses, assigner in tried if misses <= least + slack / 2)


def refitted_rule(sample: Sample, method: str, earlier: Rule) -> Assigner:
    """A mixture or latent classes, fitted from the clusters that an earlier rule gives."""
    labels = earlier.assign(sample.rows)
    if method == "latent":
        return Assigner(method, "", _latent_rule(sample, labels))
    covariance = "tied" if isinstance(earlier, HighestScore) else "full"
    return Assigner(
        method, covariance, _mixture_rule(sample, labels, covariance, _REFIT_ITERATIONS)
    )


def _simplest_first(sample: Sample, candidate: Candidate) -> Iterator[Assigner]:
    labels, method, k = candidate.labels, candidate.method, candidate.k
    rows, scores = sample.rows[: len(labels)], sample.scores[: len(labels)]
    centres = kmeans(rows, k, init=cluster_means(rows, labels)).centres
    yield Assigner("kmeans", "", NearestCentre(centres, np.arange(k)))
    if method == "latent":
        yield Assigner(method, "", _latent_rule(sample, labels))
    elif method != "kmeans":
        for covariance in [candidate.variant] if method == "mixture" else ["tied", "full"]:
            yield Assigner("mixture", covariance, _mixture_rule(sample, labels, covariance))
    if method in ("density", "spectral"):
        members = [np.flatnonzero(labels == cluster) for cluster in range(k)]
        trees = [linkage(scores[each], "ward") if len(each) > 1 else None for each in members]
        for size in _GROUP_ROWS:
            size = max(size, len(rows) // _MOST_GROUPS)
            parts = [
                _group_means(rows[each], scores[each], tree, size)
                for each, tree in zip(members, trees, strict=True)
            ]
            owners = np.repeat(np.arange(k), [len(part) for part in parts])
            yield Assigner(method, candidate.variant, NearestCentre(np.vstack(parts), owners))


def _latent_rule(sample: Sample, labels: Ints) -> Rule:
    rows = sample.rows[: len(labels)]
    classes = fit_latent_classes(rows, labels, sample.variables, sample.is_indicator)
    return HighestScore(
        classes.coefficients, classes.intercepts, np.arange(len(classes.intercepts))
    )


def _mixture_rule(sample: Sample, labels: Ints, covariance: str, iterations: int = 2) -> Rule:
    components = fit_mixture(
        sample.scores[: len(labels)], labels, covariance, iterations
    ).components
    axes, count = sample.axes, components.means.shape[1]
    numbers = np.arange(len(components.means))
    project = axes.directions[:, :count] / sample.unit
    if covariance == "tied":  # the borders are flat, so a linear score is enough
        whitened = components.means @ components.whiteners
        coefficients = whitened @ components.whiteners.T @ project.T
        intercepts = np.log(components.weights + 1e-300) - (whitened**2).sum(axis=1) / 2
        return HighestScore(coefficients, intercepts - coefficients @ axes.origin, numbers)
    in_units = components._replace(
        means=components.means * sample.unit, whiteners=components.whiteners / sample.unit
    )
    leading = PrincipalAxes(axes.origin, axes.directions[:, :count], axes.deviations, axes.shares)
    mixture = Mixture.of(in_units, leading)
    return LikeliestComponent(mixture.weights, mixture.means, mixture.whiteners, numbers)


def _group_means(rows: Floats, scores: Floats, tree: Floats | None, size: int) -> Floats:
    """Averages of about `size` nearby rows, and of no fewer than three, so that none is a row."""
    if tree is None or len(rows) < 2 * size:
        return rows.mean(axis=0, keepdims=True)
    groups = cut(tree, len(rows) // size)
    is_large = np.bincount(groups) >= LEAST_ROWS
    nearest = nearest_centres(scores, cluster_means(scores, groups)[is_large])
    return cluster_means(rows, np.where(is_large[groups], np.cumsum(is_large)[groups] - 1, nearest))
