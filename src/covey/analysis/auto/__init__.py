"""Chooses the method and the number of clusters. docs/auto.md gives the rule in words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from covey.analysis.auto.candidates import Search, rand_index
from covey.analysis.auto.columns import weigh_columns
from covey.analysis.auto.resampling import measure_stability
from covey.analysis.auto.rules import Assigner, refitted_rule, simplest_rule
from covey.analysis.auto.selection import Selection, Winner
from covey.analysis.fit import Fit, RunnerUp, best_of
from covey.analysis.structure.evidence import Evidence
from covey.analysis.structure.ordering import Ordering
from covey.analysis.structure.sample import Sample, draw_sample
from covey.analysis.verdict import judge_all
from covey.core.arrays import Floats
from covey.core.errors import CoveyError, collect_warnings
from covey.core.threads import limit_threads
from covey.core.words import percent
from covey.measures.stability import STABLE
from covey.methods.kmeans import kmeans
from covey.model.rules import NearestCentre, Rule
from covey.prepare.feature_info import FeatureInfo

_LLOYD_STEPS = 20
_LEAST_THREADED_ROWS = 1000
_METHODS = ("kmeans", "mixture", "latent", "spectral", "density")
_WHY = {
    "kmeans": "k-means is the simplest method that finds them.",
    "mixture": "A Gaussian mixture follows their shapes and spreads best.",
    "latent": "Latent classes follow their typical answers best.",
    "spectral": "Their shapes can only be followed from neighbour to neighbour.",
    "density": "They are dense regions that no simpler method follows.",
}


def choose(
    points: Floats,
    features: FeatureInfo | None = None,
    ks: Sequence[int] = (),
    seed: int = 0,
    method: str | None = None,
) -> Fit:
    """A level for each of `ks`, or else up to three levels, for two or more prepared rows.

    Without `features` the columns are numbers, and count as they stand. With them, `points` are
    multiplied in place by the fit's `feature_weights`, if it has any.
    """
    ordering, weights = Ordering.of(points), None
    if features and not features.has_fixed_weights and len(ordering.columns) > 1:
        weights = weigh_columns(points, features, ordering)
        points *= weights
        ordering = ordering if weights.all() else Ordering.of(points)
    sample = draw_sample(points, features, seed, ordering)
    if method == "latent" and not sample.is_indicator.any():
        raise CoveyError(
            "--method latent needs columns of categories. Name some in --columns, or use "
            "--method mixture."
        )
    # Trial fits of few rows are mostly Python, and threads would only wait for one another.
    threads = 1 if len(sample.rows) < _LEAST_THREADED_ROWS else None
    with collect_warnings(), limit_threads(threads):  # their warnings do not concern the user
        evidence = Evidence(sample, seed)
        selection = Selection(Search(sample, seed), evidence, method)

    @cache
    def fit_level(k: int) -> Fit:
        with collect_warnings(), limit_threads(threads):
            return _fit_level(points, ordering, sample, selection, k, method, seed, bool(ks))

    if ks:
        fits = {k: fit_level(k) for k in ks}
        scores = {k: winner.score if (winner := selection.winner(k)) else -np.inf for k in ks}
        best = selection.best_k if selection.best_k in ks else max(scores, key=scores.__getitem__)
    else:
        options = [selection.best_k, *selection.alternatives()]
        best = next((k for k in options if _is_stable(fit_level(k))), options[0])
        # With few distinct rows, a rule may find fewer clusters than the search did.
        counts = [k for k in selection.levels(best) if k in (best, fit_level(k).parameters["k"])]
        fits = {k: fit_level(k) for k in counts}
    verdicts = judge_all(evidence, [fit.labels for fit in fits.values()])
    levels = [replace(fit, verdict=each) for fit, each in zip(fits.values(), verdicts, strict=True)]
    runners_up = () if method else _runners_up(selection, sample, fits[best], best)
    chosen = best_of(levels, list(fits).index(best))
    return replace(chosen, feature_weights=weights, runners_up=runners_up)


def refit(points: Floats, features: FeatureInfo, method: str, earlier: Rule, seed: int) -> Fit:
    """A mixture or latent classes for new rows, starting from an earlier model's clusters."""
    sample = draw_sample(points, features, seed)
    return _label_all(points, sample, refitted_rule(sample, method, earlier), seed)


def _fit_level(
    points: Floats,
    ordering: Ordering,
    sample: Sample,
    selection: Selection,
    k: int,
    method: str | None,
    seed: int,
    is_asked: bool,
) -> Fit:
    """The winner for k as a rule, and that rule's label for every row."""
    winner = selection.winner(k)
    assigner = simplest_rule(sample, winner.candidate, method is None) if winner else None
    if assigner and len(np.unique(assigner.rule.assign(sample.rows))) < k:
        assigner = None
    if assigner is None:
        if is_asked and k > 1 and method not in (None, "kmeans"):
            raise CoveyError(
                f"--method {method} does not find {k} clusters in these rows. Ask for fewer, or "
                "use --method kmeans."
            )
        centres = kmeans(points[ordering.rows], k, seed=seed).centres
        assigner, winner = Assigner("kmeans", "", NearestCentre(centres, np.arange(k))), None

    if assigner.method == "kmeans" and len(points) > len(sample.rows):
        start = assigner.rule.cluster_centres()
        centres = kmeans(points, k, init=start, max_iter=_LLOYD_STEPS).centres
        assigner = assigner._replace(rule=NearestCentre(centres, np.arange(k)))
    reasons = _reasons(winner, assigner.method, k, len(sample.rows), len(points))
    fit = _label_all(points, sample, assigner, seed)
    is_dense = winner is not None and winner.candidate.is_sure is not None
    if is_dense and assigner.method != "density" and not _is_stable(fit):
        # A simpler rule can hold dense regions that its own method would never find from scratch.
        by_density = assigner._replace(method="density")
        fit = replace(fit, stability=measure_stability(sample, by_density, fit.labels, seed))
    return replace(fit, reasons=reasons)


def _label_all(points: Floats, sample: Sample, assigner: Assigner, seed: int) -> Fit:
    rule, labels = assigner.rule, assigner.rule.assign(points)
    parameters: dict[str, Any] = {"k": int(np.count_nonzero(np.bincount(labels)))}
    if assigner.method == "mixture":
        parameters["covariance"] = "shared" if assigner.variant == "tied" else "full"
    stability = measure_stability(sample, assigner, labels, seed)
    return Fit(assigner.method, parameters, labels, rule, stability=stability)


def _is_stable(fit: Fit) -> bool:
    return fit.stability is not None and bool(fit.stability.min() >= STABLE)


def _reasons(
    winner: Winner | None, method: str, k: int, sampled: int, rows: int
) -> tuple[str, ...]:
    if winner is None:
        return ("k-means cuts the most compact segments, and no other method does better.",)
    if winner.is_natural:
        found = f"The rows form {k} natural groups."
    else:
        found = f"On {k} segments, the methods' agreement is {winner.agreement:.2f} out of 1."
    reason = f"{found} {_WHY[method]}"
    if sampled < rows:
        return reason, f"The choice was made on a sample of {sampled:,} rows."
    return (reason,)


def _runners_up(selection: Selection, sample: Sample, best: Fit, k: int) -> tuple[RunnerUp, ...]:
    """The other methods at the best level's number of clusters."""
    runners_up = []
    for method in _METHODS:
        if method != best.method and (other := selection.winner(k, method)):
            likeness = rand_index(other.candidate.labels, best.labels[sample.positions])
            if likeness > 0.95:
                reason = "It finds much the same segments."
            else:
                reason = f"Its segments are less clear, and only {percent(max(likeness, 0))} alike."
            runners_up.append(RunnerUp(method, k, reason))
    return tuple(runners_up)
