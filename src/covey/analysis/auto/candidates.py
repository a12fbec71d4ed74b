"""A way to cluster the sample, and how it then labels every row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.analysis.fit import Fit, RunnerUp
from covey.analysis.structure.sample import Sample
from covey.core.arrays import Floats, Ints
from covey.measures.stability import Recluster
from covey.methods.kmeans import kmeans
from covey.model.rules import LikeliestComponent, NearestCentre, NearestRow, Rule

_LLOYD_STEPS = 40


@dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    parameters: dict[str, Any]
    rule: Rule
    labels: Ints  # of the sample
    recluster: Recluster

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def lost(self, reason: str) -> RunnerUp:
        return RunnerUp(self.method, self.k, reason)

    def label_all(self, X: Floats, sample: Sample) -> Fit:
        rule = _widened(self.rule, sample)
        if isinstance(rule, NearestCentre) and "trim" not in self.parameters:
            fit = kmeans(X, len(rule.centres), init=rule.centres, max_iter=_LLOYD_STEPS)
            rule, labels = NearestCentre(fit.centres, rule.labels), fit.labels
        else:
            labels = rule.assign(X)
        parameters = {"k": int(np.count_nonzero(np.bincount(labels))), **self.parameters}
        return Fit(self.method, parameters, labels, rule)


@dataclass(frozen=True, eq=False)
class Choice:
    winner: Candidate
    stability: Floats
    reason: str
    runners_up: list[RunnerUp]


def _widened(rule: Rule, sample: Sample) -> Rule:
    """A rule for the sample's coordinates as the same rule for the table's own columns."""
    if (basis := sample.basis) is None:
        return rule
    if isinstance(rule, NearestCentre):
        return replace(rule, centres=sample.origin + rule.centres @ basis.T)
    if isinstance(rule, NearestRow):
        return replace(rule, rows=sample.origin + rule.rows @ basis.T)
    assert isinstance(rule, LikeliestComponent)
    means = sample.origin + rule.means @ basis.T
    return replace(rule, means=means, whiteners=basis @ rule.whiteners)
