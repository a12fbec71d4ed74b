"""Where no valley parts the rows: a few stable k-means segments of useful size."""

from functools import partial

import numpy as np

from covey.analysis.auto.candidates import Candidate, Choice, RunnerUp
from covey.analysis.structure.fits import quick_kmeans
from covey.analysis.structure.groups import LEAST_SHARE, MOST_SHARE
from covey.core.arrays import Floats, Ints
from covey.core.threads import map_threads
from covey.core.words import percent
from covey.measures.silhouette import silhouette_score
from covey.measures.stability import STABLE, Recluster, stability
from covey.methods.kmeans import nearest_centres
from covey.model.rules import NearestCentre

COUNTS = range(3, 8)
_ROWS_PER_SEGMENT = 7
_TRIMS = (0, 0.05, 0.2)  # shares of the farthest rows to leave out when placing the centres
_SEARCH_BUDGET = 3e7
_SILHOUETTE_ROWS = 1000


def choose_slices(rows: Floats, seed: int) -> Choice:
    """The best silhouette among the stable counts whose segments are all of useful size."""
    most = min(len(np.unique(rows, axis=0)), max(len(rows) // _ROWS_PER_SEGMENT, 2), COUNTS[-1])
    if most < COUNTS[0]:
        only = _slice(rows, most, trim=0, seed=seed)
        steadiness = stability(rows, only.labels, only.recluster, seed)
        return Choice(only, steadiness, "Too few rows differ for more segments.", [])
    candidates = _candidates(rows, range(COUNTS[0], most + 1), seed)
    useful = [other for other in candidates if size_fault(other.labels) is None] or candidates
    score = partial(silhouette_score, rows, sample_size=_SILHOUETTE_ROWS, random_state=seed)
    scores = {other: score(other.labels) for other in useful}
    tested: dict[Candidate, Floats] = {}
    for other in sorted(useful, key=lambda other: -scores[other]):
        tested[other] = stability(rows, other.labels, other.recluster, seed)
        if tested[other].min() >= STABLE:
            break
    winner = max(tested, key=lambda other: tested[other].min())

    def lost(other: Candidate) -> RunnerUp:
        if other in tested:
            return other.lost(f"A segment has a stability of only {tested[other].min():.2f}.")
        if other in scores:
            against = f"{scores[other]:.3f} against {scores[winner]:.3f}"
            return other.lost(f"Its silhouette is lower: {against}.")
        return other.lost(str(size_fault(other.labels)))

    is_stable = tested[winner].min() >= STABLE
    merit = "the clearest of the stable results" if is_stable else "the least unstable result"
    reason = f"k-means was tried with up to {most} segments, and {winner.k} gave {merit}."
    runners_up = [lost(other) for other in candidates if other is not winner]
    return Choice(winner, tested[winner], reason, runners_up)


def size_fault(labels: Ints) -> str | None:
    shares = np.bincount(labels) / len(labels)
    if shares.max() > MOST_SHARE:
        return f"One cluster holds {percent(shares.max())} of the rows."
    if shares.min() < LEAST_SHARE:
        return f"One cluster holds only {shares.min():.1%} of the rows."
    return None


def reslice(k: int, seed: int, trim: float = 0) -> Recluster:
    return lambda rows, share: nearest_centres(rows, _centres(rows, k, trim, seed))


def _candidates(rows: Floats, counts: range, seed: int) -> list[Candidate]:
    """Plain k-means, unless far rows spoil the sizes at every count and trimming cures that."""
    tries = []
    for trim in _TRIMS:
        tries.append(map_threads(partial(_slice, rows, trim=trim, seed=seed), counts))
        if any(size_fault(candidate.labels) is None for candidate in tries[-1]):
            return tries[-1]
    return tries[0]


def _slice(rows: Floats, k: int, trim: float, seed: int) -> Candidate:
    centres = _centres(rows, k, trim, seed, _SEARCH_BUDGET)
    rule = NearestCentre(centres, np.arange(len(centres)))
    parameters = {"trim": trim} if trim else {}
    return Candidate("kmeans", parameters, rule, rule.assign(rows), reslice(k, seed, trim))


def _centres(rows: Floats, k: int, trim: float, seed: int, *budget: float) -> Floats:
    if trim:
        remoteness = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
        rows = rows[remoteness <= np.quantile(remoteness, 1 - trim)]
    return quick_kmeans(rows, min(k, len(rows)), np.random.default_rng([seed, k]), *budget)[0]
