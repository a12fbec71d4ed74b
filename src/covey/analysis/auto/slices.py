"""Where no valley parts the rows: a few stable k-means segments of useful size."""

import numpy as np

from covey.analysis.auto.candidates import Candidate, Choice, RunnerUp
from covey.analysis.rules import NearestCentre
from covey.analysis.structure.fits import quick_kmeans
from covey.analysis.words import percent
from covey.arrays import Floats, Ints
from covey.compute.threads import map_threads
from covey.measures.silhouette import silhouette_score
from covey.measures.stability import stability
from covey.methods.kmeans import nearest_centres

COUNTS = range(3, 8)
LEAST_SHARE, MOST_SHARE = 0.03, 0.6
_STABLE = 0.75
_TRIMS = (0, 0.05, 0.2)  # shares of the farthest rows to leave out when placing the centres
_SEARCH_BUDGET = 3e7
_SILHOUETTE_ROWS = 1000
_COMPACT = "k-means cuts the most compact segments, and no other method found gaps to follow."


def choose_slices(rows: Floats, seed: int) -> Choice:
    """The best silhouette among the stable counts whose segments are all of useful size."""
    distinct = len(np.unique(rows, axis=0))
    counts = [k for k in COUNTS if k <= min(distinct, len(rows) // 2)]
    if not counts:
        return exact_slices(
            rows, min(distinct, 2), seed, "There are too few distinct rows for more."
        )
    for trim in _TRIMS:
        candidates = map_threads(lambda k, trim=trim: _slice(rows, k, trim, seed), counts)
        if useful := [c for c in candidates if size_fault(c.labels) is None]:
            break
    else:
        candidates = [_slice(rows, k, 0, seed) for k in counts]
        useful = candidates
    scores = {
        c: silhouette_score(rows, c.labels, sample_size=_SILHOUETTE_ROWS, random_state=seed)
        for c in useful
    }
    tested: dict[Candidate, Floats] = {}
    for candidate in sorted(useful, key=lambda c: -scores[c]):
        tested[candidate] = stability(rows, candidate.labels, candidate.recluster, seed)
        if tested[candidate].min() >= _STABLE:
            break
    winner = max(tested, key=lambda c: tested[c].min())

    def lost(other: Candidate) -> RunnerUp:
        if other in tested:
            return other.lost(f"A segment has a stability of only {tested[other].min():.2f}.")
        if other in scores:
            return other.lost(
                f"Its silhouette is lower: {scores[other]:.3f} to {scores[winner]:.3f}."
            )
        return other.lost(size_fault(other.labels) or "")

    merit = "clearest stable" if tested[winner].min() >= _STABLE else "most stable"
    reason = f"Of {counts[0]} to {counts[-1]} k-means segments, {winner.k} are the {merit}."
    return Choice(winner, tested[winner], reason, [lost(c) for c in candidates if c is not winner])


def exact_slices(rows: Floats, k: int, seed: int, reason: str = _COMPACT) -> Choice:
    winner = _slice(rows, k, 0, seed)
    return Choice(winner, stability(rows, winner.labels, winner.recluster, seed), reason, [])


def _slice(rows: Floats, k: int, trim: float, seed: int) -> Candidate:
    def fit(rows: Floats, *budget: float) -> Floats:
        if trim:
            remoteness = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
            rows = rows[remoteness <= np.quantile(remoteness, 1 - trim)]
        return quick_kmeans(rows, min(k, len(rows)), np.random.default_rng([seed, k]), *budget)[0]

    def recluster(rows: Floats, share: float) -> Ints:
        return nearest_centres(rows, fit(rows))

    centres = fit(rows, _SEARCH_BUDGET)
    rule = NearestCentre(centres, np.arange(len(centres)))
    return Candidate("kmeans", {"trim": trim} if trim else {}, rule, rule.assign(rows), recluster)


def size_fault(labels: Ints) -> str | None:
    shares = np.bincount(labels) / len(labels)
    if shares.max() > MOST_SHARE:
        return f"One segment holds {percent(shares.max())} of the rows."
    if shares.min() < LEAST_SHARE:
        return f"One segment holds only {shares.min():.1%} of the rows."
    return None
