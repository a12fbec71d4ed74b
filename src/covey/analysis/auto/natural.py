"""For groups that valleys part, the simplest method that finds them."""

import numpy as np

from covey.analysis.auto.candidates import Candidate, RunnerUp
from covey.analysis.auto.slices import reslice
from covey.analysis.structure.fits import best_mixture
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.survey import Survey
from covey.core.arrays import Floats, Ints
from covey.core.words import percent
from covey.methods.kmeans import kmeans
from covey.methods.mixture import Axes, fit_mixture
from covey.methods.regions import Graph, find_regions
from covey.model.rules import LikeliestComponent, NearestCentre, NearestRow

_SAME = 0.01  # labellings that differ in at most this share of rows find the same groups
_REASONS = {
    "kmeans": "k-means is the simplest method that finds them",
    "mixture": "they differ in shape or spread, which a Gaussian mixture follows best",
    "density": "their shapes can only be followed from neighbour to neighbour",
}


def choose_method(survey: Survey, groups: Groups) -> tuple[Candidate, str, list[RunnerUp]]:
    """The winner, why it won, and why the others lost."""
    centred, mixed = _by_centres(survey, groups), _by_mixture(survey, groups)
    mixture_fits = groups.are_components or groups.are_found_by(mixed.labels)
    if mixture_fits:
        centres_fit = bool(np.mean(centred.labels != mixed.labels) <= _SAME)
    else:
        centres_fit = groups.are_found_by(centred.labels)
    winner = centred if centres_fit else mixed if mixture_fits else _by_density(survey, groups)

    def lost(other: Candidate) -> RunnerUp:
        if other is mixed and mixture_fits:
            return other.lost("It finds the same groups, and k-means is simpler.")
        moved = percent(np.mean(other.labels != winner.labels))
        return other.lost(f"Its borders miss the valleys, and {moved} of the rows change sides.")

    runners_up = [lost(other) for other in (centred, mixed) if other is not winner]
    reason = f"The rows form {groups.k} natural groups, and {_REASONS[winner.method]}."
    return winner, reason, runners_up


def _find_again(groups: Groups, rows: Floats, seed: int) -> Ints:
    """The same number of groups in a resample, found afresh in the way that these were."""
    k = min(groups.k, len(rows))
    if groups.are_components or k == 1:
        return best_mixture(Axes.of(rows).scores, k, np.random.default_rng(seed)).labels
    return find_regions(Graph.of(rows)).cut(k)


def _lloyd(rows: Floats, labels: Ints) -> NearestCentre:
    means = np.array([rows[labels == cluster].mean(axis=0) for cluster in np.unique(labels)])
    return NearestCentre(kmeans(rows, len(means), init=means).centres, np.arange(len(means)))


def _by_centres(survey: Survey, groups: Groups) -> Candidate:
    def recluster(rows: Floats, share: float) -> Ints:
        return _lloyd(rows, _find_again(groups, rows, survey.seed)).assign(rows)

    rule = _lloyd(survey.points, groups.labels)
    # A mixture would itself start from k-means.
    again = reslice(groups.k, survey.seed) if groups.are_components else recluster
    return Candidate("kmeans", {}, rule, rule.assign(survey.points), again)


def _by_mixture(survey: Survey, groups: Groups) -> Candidate:
    def recluster(rows: Floats, share: float) -> Ints:
        start = _find_again(groups, rows, survey.seed)
        return fit_mixture(Axes.of(rows).scores, start, groups.shared).labels

    fit = fit_mixture(survey.axes.scores, groups.labels, groups.shared)
    mixture, numbers = survey.axes.lift(fit.mixture), np.arange(groups.k)
    rule = LikeliestComponent(mixture.weights, mixture.means, mixture.whiteners, numbers)
    parameters = {"covariance": "shared" if groups.shared else "full"}
    return Candidate("mixture", parameters, rule, fit.labels, recluster)


def _by_density(survey: Survey, groups: Groups) -> Candidate:
    def recluster(rows: Floats, share: float) -> Ints:
        return _find_again(groups, rows, survey.seed)

    rule = NearestRow(survey.sample.rows, groups.labels)
    return Candidate("density", {}, rule, groups.labels, recluster)
