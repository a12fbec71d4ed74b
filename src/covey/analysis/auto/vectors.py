"""Chooses clusters for embedding vectors, from the communities of their neighbour graph.

The Louvain method partitions the graph at many resolutions, and again on resamples. A partition's
score is silhouette x modularity x stability cubed. docs/text.md explains the steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from covey.analysis.auto.vector_partitions import (
    NEIGHBOUR_COUNTS,
    SMALLEST_GROUP,
    Separation,
    kmeans_labels,
    merge_down,
    small_groups,
    sweep_resolutions,
)
from covey.analysis.auto.vector_sample import (
    BLOCK_DISTANCES,
    VectorSpace,
    draw_distinct,
    group_means,
    other_neighbours,
    squared_distances,
)
from covey.analysis.fit import Choice, Fit, Verdict
from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.words import count, percent
from covey.measures.stability import best_jaccard
from covey.methods.graph import renumber
from covey.methods.kmeans import nearest_centres
from covey.model.rules import NearestCentre

# The exact graph costs the square of the sample's size, so that grows as the root of the rows.
_SAMPLE_PER_ROOT, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 4096, 20_000
_SAMPLE_PER_CLUSTER = 10
_RESAMPLES, _RESAMPLED_SHARE = 4, 0.632  # the share of distinct rows in a bootstrap resample
_MOST_LEVELS, _LEVEL_RATIO = 3, 2.5  # of one level's k to the next
_REFERENCE_ROWS = 1500  # fewer rows look more clustered, so the limit errs towards "none"
_LEAST_GAIN, _LEAST_MARGIN = 1.2, 0.02  # of the silhouette, over that of rows without clusters
_LEAKING_ROWS = 4  # so many rows more or fewer beside a border are mere chance
_DISTINCT_LEAKAGE = 0.02
_DOUBT_RATIO = 1.25**2  # of a row's squared distance to another cluster, and to its own


def choose_for_vectors(points: Floats, ks: Sequence[int] = (), seed: int = 0) -> Choice:
    """A level for each of `ks`, or else up to three levels. The rows must have length 1."""
    search = _Search(points, _sample_size(len(points), max(ks, default=0)), seed)
    # A k that is offered anyway must give the same clusters when it is asked for.
    offered = {level.fit.k: level for level in search.fit_levels(_spread(search.candidates))}
    wanted = ks or sorted(offered) or [min(2, search.distinct)]
    levels = [offered.get(k) or search.fit_exactly(k) for k in wanted]
    best = int(np.argmax([level.candidate.score for level in levels]))
    return Choice(tuple(level.fit for level in levels), best)


def _sample_size(rows: int, k: int) -> int:
    wanted = max(_SAMPLE_PER_ROOT * math.isqrt(rows), _SAMPLE_PER_CLUSTER * k, _SMALLEST_SAMPLE)
    return max(min(wanted, _LARGEST_SAMPLE), SMALLEST_GROUP * k)


@dataclass(frozen=True, eq=False)
class _Candidate:
    labels: Ints  # of the sample
    resampled: list[Ints]  # the labels that the same settings gave each resample
    separation: Separation
    score: float
    beats_chance: bool
    origin: str  # how it was found, for the reader

    @property
    def k(self) -> int:
        return self.separation.k


@dataclass(frozen=True, eq=False)
class _Level:
    fit: Fit
    candidate: _Candidate


def _spread(candidates: list[_Candidate]) -> list[_Candidate]:
    """The best candidate first, then the best coarser and finer ones that differ enough from it."""
    ranked = sorted(candidates, key=lambda candidate: candidate.score, reverse=True)
    if any(candidate.beats_chance for candidate in ranked):
        ranked[1:] = [other for other in ranked[1:] if other.beats_chance]
    coarser = [other for other in ranked if other.k * _LEVEL_RATIO <= ranked[0].k]
    finer = [other for other in ranked if other.k >= _LEVEL_RATIO * ranked[0].k]
    chosen = ranked[:1]
    for other in [*coarser[:1], *finer[:1], *ranked]:
        if all(max(c.k / other.k, other.k / c.k) >= _LEVEL_RATIO for c in chosen):
            chosen.append(other)
    return chosen[:_MOST_LEVELS]


class _Reference:
    """Gaussian rows with the sample's covariance, partitioned in the same ways as the sample."""

    def __init__(self, space: VectorSpace, sample_rows: int, rng: np.random.Generator) -> None:
        self.sample_rows, rows = sample_rows, min(sample_rows, _REFERENCE_ROWS)
        self.coordinates = space.draw_gaussian(rows, rng)
        self.neighbours = other_neighbours(self.coordinates, NEIGHBOUR_COUNTS[-1])
        (sweep,) = sweep_resolutions(self.neighbours, [np.arange(rows)], math.inf, rng)
        measured = [Separation.of(self.coordinates, self.neighbours, labels) for labels in sweep]
        self.curve = sorted(separation for separation in measured if separation.k > 1)

    def is_beaten_by(self, found: Separation, kmeans_seed: int | None = None) -> bool:
        """Give `kmeans_seed` if the partition came from k-means, not from the graph."""
        curve = self.curve
        if kmeans_seed is not None or not curve or found.k < curve[0].k:
            k = min(found.k, len(self.coordinates) * 2 // 3)
            labels = kmeans_labels(max(k, 1), self.coordinates, kmeans_seed or 0)
            curve = [Separation.of(self.coordinates, self.neighbours, labels)]
        # One partition of the reference may be unlucky, so the best with a similar k sets the bar.
        ratios = [max(other.k / found.k, found.k / other.k) for other in curve]
        alike = [c for c, ratio in zip(curve, ratios, strict=True) if ratio <= 1.3 * min(ratios)]
        chance = max(0, *(other.silhouette for other in alike))
        margin = max(0.5 / math.sqrt(self.sample_rows), _LEAST_MARGIN)
        needed = min(_LEAST_GAIN * chance + margin, (2 + chance) / 3)
        # Small clusters beside a large one raise the mean silhouette little, but hardly leak.
        leaking_by_chance = min(other.leakage for other in alike) * len(self.coordinates)
        is_sealed = found.leakage * self.sample_rows + _LEAKING_ROWS < leaking_by_chance / 4
        return bool(found.k > 1 and (found.silhouette > needed or is_sealed))


class _Search:
    """The partitions of a sample's graph and of its resamples, and the levels made from them."""

    def __init__(self, points: Floats, size: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.points, self.seed = points, seed
        self.rows = draw_distinct(points, size, rng)
        self.distinct, size = len(np.unique(self.rows)), len(self.rows)
        sample = points[self.rows]
        self.space = VectorSpace.fit(sample)
        self.coordinates = self.space.project(sample)
        self.neighbours = other_neighbours(self.coordinates, NEIGHBOUR_COUNTS[-1])
        drawn = math.ceil(_RESAMPLED_SHARE * size)
        self.resamples = [np.sort(rng.permutation(size)[:drawn]) for _ in range(_RESAMPLES)]
        self.subsets: list[Ints] = [np.arange(size), *self.resamples]
        highest = max(size, _SMALLEST_SAMPLE) / NEIGHBOUR_COUNTS[-1]
        self.sweeps = sweep_resolutions(self.neighbours, self.subsets, highest, rng)
        self.reference = _Reference(self.space, size, rng)
        self.candidates = self._graph_candidates()

    def _graph_candidates(self) -> list[_Candidate]:
        """The graph's partitions that have several clusters, and enough rows for each."""
        most = min(len(self.rows) // (SMALLEST_GROUP + 1), self.distinct)
        steps = [step for step in zip(*self.sweeps, strict=True) if 0 < step[0].max() < most]
        return [self._candidate(step, "communities of the graph") for step in steps]

    def _candidate(
        self, partitions: Sequence[Ints], origin: str, kmeans_seed: int | None = None
    ) -> _Candidate:
        labels, *resampled = partitions
        found = Separation.of(self.coordinates, self.neighbours, labels)
        stability = self._stability(labels, resampled, found.k)[labels].mean()
        score = max(found.silhouette, 0) * max(found.modularity, 0) * stability**3
        beats_chance = self.reference.is_beaten_by(found, kmeans_seed)
        return _Candidate(labels, resampled, found, score, beats_chance, origin)

    def _stability(self, labels: Ints, resampled: list[Ints], k: int) -> Floats:
        pairs = zip(self.resamples, resampled, strict=True)
        matches = np.array([best_jaccard(labels[rows], others, k) for rows, others in pairs])
        return np.nansum(matches, axis=0) / np.maximum(np.isfinite(matches).sum(axis=0), 1)

    def fit_exactly(self, k: int) -> _Level:
        """The graph's communities merged down to k, or k-means if the graph has too few."""
        if k > self.distinct:
            raise CoveyError(
                f"Cannot make {k:,} clusters from {count(self.distinct, 'different vector')}. "
                "Ask for fewer."
            )
        parts = [self.coordinates[rows] for rows in self.subsets]
        if self.sweeps[0][0].max() + 1 >= k:
            merged = [merge_down(k, *pair) for pair in zip(parts, self.sweeps, strict=True)]
            candidate = self._candidate(merged, "communities of the graph, merged to that number")
            for level in self.fit_levels([candidate]):
                if level.fit.k == k:
                    return level
        partitions = [kmeans_labels(k, part, self.seed) for part in parts]
        origin = "from k-means, since the graph has too few communities"
        candidate = self._candidate(partitions, origin, self.seed)
        centres = self.space.normalise(group_means(self.coordinates, candidate.labels))
        return self._assign([candidate], centres, [np.arange(len(centres))])[0]

    def fit_levels(self, candidates: list[_Candidate]) -> list[_Level]:
        """The levels share one set of small groups, which follows the first candidate exactly."""
        if not candidates:
            return []
        first, *others = (candidate.labels for candidate in candidates)
        groups = small_groups(self.neighbours, first, others, self.seed)
        rows = np.flatnonzero(groups >= 0)
        if not len(rows):
            return []
        centres = self.space.normalise(group_means(self.coordinates[rows], groups[rows]))
        votes = [csr_array((np.ones(len(rows)), (groups[rows], p[rows]))) for p in [first, *others]]
        clusters = [vote.toarray().argmax(axis=1) for vote in votes]
        # Of two levels that end with the same k, the caller keeps the later.
        return self._assign(candidates, centres, clusters)[::-1]

    def _assign(
        self, candidates: list[_Candidate], centres: Floats, clusters: list[Ints]
    ) -> list[_Level]:
        """Label all the rows. `clusters` holds, for each candidate, the cluster of each centre."""
        restored = self.space.restore(centres)
        nearest = nearest_centres(self.points, restored)
        is_used = np.bincount(nearest, minlength=len(centres)) > 0
        nearest, centres, restored = renumber(nearest), centres[is_used], restored[is_used]
        rules = [NearestCentre(restored, renumber(labels[is_used])) for labels in clusters]
        doubts = self._doubtful(centres, nearest, np.array([rule.labels for rule in rules]))
        return [
            _Level(self._fit(candidate, rule, rule.labels[nearest], doubtful), candidate)
            for candidate, rule, doubtful in zip(candidates, rules, doubts, strict=True)
        ]

    def _doubtful(self, centres: Floats, nearest: Ints, clusters: Ints) -> Mask:
        """For each level and row, whether another cluster's centre is almost as near as its own.

        A row of zeros has no direction, so it is always doubtful.
        """
        doubtful = np.tile(~self.points.any(axis=1), (len(clusters), 1))
        rivals = np.packbits(clusters[:, :, None] != clusters[:, None, :], axis=2)
        size = BLOCK_DISTANCES // max(len(centres), self.points.shape[1]) + 1
        for start in range(0, len(self.points), size):
            block = slice(start, start + size)
            distances = squared_distances(self.space.project(self.points[block]), centres)
            least = distances[np.arange(len(distances)), nearest[block]]
            is_near = np.packbits(distances <= _DOUBT_RATIO * least[:, None], axis=1)
            doubtful[:, block] |= (is_near & rivals[:, nearest[block]]).any(axis=2)
        return doubtful

    def _fit(self, candidate: _Candidate, rule: NearestCentre, labels: Ints, doubts: Mask) -> Fit:
        k = int(labels.max()) + 1
        among = "the rows" if self.distinct == len(labels) else f"{self.distinct:,} different rows"
        components = count(self.coordinates.shape[1], "principal component")
        reasons = (
            f"A graph joins each of {among} to its exact nearest neighbours among them (100% "
            f"recall), on {components}. The clusters are {candidate.origin}.",
            f"Every row takes the cluster of the nearest of {count(len(rule.labels), 'average')} "
            f"of small groups. {percent(doubts.mean())} of the rows are marked doubtful, because "
            "another cluster is almost as near.",
        )
        return Fit(
            method="graph",
            parameters={"k": k, "graph_rows": self.distinct, "groups": len(rule.labels)},
            labels=labels,
            rule=rule,
            reasons=reasons,
            verdict=_verdict(candidate, any(other.beats_chance for other in self.candidates)),
            stability=self._stability(labels[self.rows], candidate.resampled, k),
            row_values={"doubtful": doubts},
        )


def _verdict(candidate: _Candidate, has_any_clusters: bool) -> Verdict:
    if has_any_clusters and not candidate.beats_chance:
        return Verdict(
            "overlapping",
            "The rows do form clusters, but at this number of them the borders are hardly clearer "
            "than those between slices of one continuous cloud.",
        )
    if not candidate.beats_chance:
        return Verdict(
            "none",
            "The clusters are hardly better separated than slices of one continuous cloud with the "
            "same spread and correlations. They can still serve as segments.",
        )
    if candidate.separation.worst_leakage <= _DISTINCT_LEAKAGE:
        return Verdict("distinct", "Hardly any row has a near neighbour in another cluster.")
    return Verdict(
        "overlapping",
        "The clusters are better separated than slices of a continuous cloud, but they touch: "
        f"{percent(candidate.separation.leakage)} of the rows' nearest neighbours are in another "
        "cluster.",
    )
