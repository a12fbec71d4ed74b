"""Chooses clusters for embedding vectors, from the communities of their neighbour graph.

The Louvain method partitions the graph at many resolutions, and again on resamples. Partitions
are scored by their silhouette, modularity and stability. docs/text.md explains the steps.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covey.analysis.auto.vector_partitions import (
    SMALLEST_GROUP,
    Separation,
    VectorGraph,
    kmeans_labels,
    merge_down,
    safe_centres,
)
from covey.analysis.auto.vector_sample import VectorSpace, draw_distinct
from covey.analysis.auto.vector_verdict import Reference, judge_partition
from covey.analysis.fit import Fit, best_of
from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.threads import map_threads
from covey.core.words import count, percent
from covey.geometry.approximate import group_means, measure_recall, nearest_targets
from covey.measures.stability import best_jaccard, mean_jaccard
from covey.methods.graph import renumber
from covey.methods.kmeans import nearest_centres
from covey.model.rules import NearestCentre

_SAMPLE_PER_ROOT = 200  # every row takes part, up to 40,000
_SAMPLE_PER_CLUSTER = 10
_RESAMPLES, _RESAMPLES_OF_MANY = 4, 3
_RESAMPLED_SHARE = 0.632  # the share of distinct rows in a bootstrap resample
_MOST_LEVELS, _LEVEL_RATIO = 3, 2.5  # of one level's k to the next
_ROWS_FOR_AXES = 4096
_LEAST_SUPPORT = 1 / 4  # the share of the candidates that must beat chance, if the best does not
_DOUBT_RATIO = 1.25**2  # of a row's squared distance to another cluster, and to its own
_DOUBT_CENTRES = 8
_BLOCK_ROWS = 2**14


def choose_for_vectors(points: Floats, ks: Sequence[int] = (), seed: int = 0) -> Fit:
    """A level for each of `ks`, or else up to three levels. The rows must have length 1."""
    size = max(_SAMPLE_PER_ROOT * math.isqrt(len(points)), _SAMPLE_PER_CLUSTER * max(ks, default=0))
    search = _LevelSearch(points, size, seed)
    # A k that is offered anyway must give the same clusters when it is asked for.
    offered = {level.fit.k: level for level in search.fit_levels(_spread(search.candidates))}
    wanted = ks or sorted(offered) or [min(2, search.distinct)]
    levels = [offered.get(k) or search.fit_exactly(k) for k in wanted]
    best = int(np.argmax([level.candidate.score for level in levels]))
    return best_of([level.fit for level in levels], best)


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


def _show_clusters(candidates: list[_Candidate]) -> bool:
    """Of twenty partitions of one cloud, a few may beat the reference by luck."""
    best = max(candidates, key=lambda candidate: candidate.score, default=None)
    support = sum(candidate.beats_chance for candidate in candidates)
    return best is not None and (best.beats_chance or support >= _LEAST_SUPPORT * len(candidates))


def _spread(candidates: list[_Candidate]) -> list[_Candidate]:
    """The best candidate first, then the best coarser and finer ones that differ enough from it."""
    ranked = sorted(candidates, key=lambda candidate: candidate.score, reverse=True)
    if _show_clusters(candidates):
        ranked[1:] = [other for other in ranked[1:] if other.beats_chance]
    coarser = [other for other in ranked if other.k * _LEVEL_RATIO <= ranked[0].k]
    finer = [other for other in ranked if other.k >= _LEVEL_RATIO * ranked[0].k]
    chosen = ranked[:1]
    for other in [*coarser[:1], *finer[:1], *ranked]:
        if all(max(c.k / other.k, other.k / c.k) >= _LEVEL_RATIO for c in chosen):
            chosen.append(other)
    return chosen[:_MOST_LEVELS]


def _blocks(rows: Ints) -> list[Ints]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]


def _commonest(groups: Ints, labels: Ints) -> Ints:
    """The label that most rows of each group have."""
    k = labels.max() + 1
    pairs, counts = np.unique(groups * k + labels, return_counts=True)
    commonest = np.zeros(groups.max() + 1, int)
    by_count = pairs[counts.argsort(kind="stable")]
    commonest[by_count // k] = by_count % k  # the last value for each group stays
    return commonest


class _LevelSearch:
    """The partitions of a sample's graph and of its resamples, and the levels made from them."""

    def __init__(self, points: Floats, size: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.points, self.seed = points, seed
        self.rows = draw_distinct(points, size, rng)
        self.distinct, size = len(np.unique(self.rows)), len(self.rows)
        sample = points[self.rows[:_ROWS_FOR_AXES]]
        self.space = VectorSpace.fit(sample)
        self.coordinates = np.concatenate(
            [self.space.project(points[rows]) for rows in _blocks(self.rows)]
        )
        self.graph = VectorGraph(self.coordinates)
        drawn = math.ceil(_RESAMPLED_SHARE * size)
        resamples = _RESAMPLES if self.graph.is_exact else _RESAMPLES_OF_MANY
        self.resamples = [np.sort(rng.permutation(size)[:drawn]) for _ in range(resamples)]
        self.subsets: list[Ints] = [np.arange(size), *self.resamples]
        own, *others = rng.spawn(1 + len(self.subsets))
        tasks: list[Callable[[], Any]] = [partial(Reference, sample, self.space, size, own)]
        tasks += [
            partial(self.graph.sweep, *pair) for pair in zip(self.subsets, others, strict=True)
        ]
        self.reference, *self.sweeps = map_threads(lambda task: task(), tasks)
        self.candidates = self._graph_candidates()

    def _graph_candidates(self) -> list[_Candidate]:
        """The graph's partitions that have several clusters, and enough rows for each."""
        most = min(len(self.rows) // (SMALLEST_GROUP + 1), self.distinct)
        steps = [step for step in zip(*self.sweeps, strict=True) if 0 < step[0].max() < most]
        return map_threads(lambda step: self._candidate(step, "communities of the graph"), steps)

    def _candidate(
        self, partitions: Sequence[Ints], origin: str, kmeans_seed: int | None = None
    ) -> _Candidate:
        labels, *resampled = partitions
        found = Separation.of(self.graph, labels)
        stability = self._stability(labels, resampled, found.k)[labels].mean()
        # Stability guards against tiny accidental clusters, which a large graph does not offer.
        power = 3 if self.graph.is_exact else 1.5
        score = max(found.silhouette, 0) * max(found.modularity, 0) * stability**power
        beats_chance = self.reference.is_beaten_by(found, kmeans_seed)
        return _Candidate(labels, resampled, found, score, beats_chance, origin)

    def _stability(self, labels: Ints, resampled: list[Ints], k: int) -> Floats:
        pairs = zip(self.resamples, resampled, strict=True)
        return mean_jaccard([best_jaccard(labels[rows], others, k) for rows, others in pairs])

    def fit_exactly(self, k: int) -> _Level:
        """The graph's communities merged down to k, or k-means if the graph has too few."""
        if k > self.distinct:
            raise CoveyError(
                f"Cannot make {k:,} clusters from {count(self.distinct, 'different vector')}. "
                "Ask for fewer."
            )
        parts = [self.coordinates[rows] for rows in self.subsets]
        if self.sweeps[0][0].max() + 1 >= k:
            starts = [self.graph.coarsest_with(k, sweep) for sweep in self.sweeps]
            merged = [merge_down(k, *pair) for pair in zip(parts, starts, strict=True)]
            candidate = self._candidate(merged, "communities of the graph, merged to that number")
            for level in self.fit_levels([candidate]):
                if level.fit.k == k:
                    return level
        partitions = [kmeans_labels(k, part, self.seed) for part in parts]
        origin = "from k-means, since the graph has too few communities"
        candidate = self._candidate(partitions, origin, self.seed)
        centres = safe_centres(self.coordinates, candidate.labels, self.space)
        return self._assign([candidate], centres, [np.arange(len(centres))])[0]

    def fit_levels(self, candidates: list[_Candidate]) -> list[_Level]:
        """The levels share one set of small groups, which follows the first candidate exactly."""
        if not candidates:
            return []
        first, *others = (candidate.labels for candidate in candidates)
        groups = self.graph.small_groups(first, others, self.seed)
        rows = np.flatnonzero(groups >= 0)
        if not len(rows):
            return []
        groups[rows] = renumber(groups[rows])
        centres = self.space.normalise(group_means(self.coordinates[rows], groups[rows]))
        clusters = [_commonest(groups[rows], labels[rows]) for labels in [first, *others]]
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
        doubts = self._doubtful(centres, np.array([rule.labels for rule in rules]))
        return [
            _Level(self._fit(candidate, rule, rule.labels[nearest], doubtful), candidate)
            for candidate, rule, doubtful in zip(candidates, rules, doubts, strict=True)
        ]

    def _doubtful(self, centres: Floats, clusters: Ints) -> Mask:
        """For each level and row, whether another cluster's centre is almost as near as its own.

        A row of zeros has no direction, so it is always doubtful.
        """
        doubtful = np.tile(~self.points.any(axis=1), (len(clusters), 1))

        def mark(rows: Ints, coordinates: Floats) -> None:
            squares, nearest = nearest_targets(coordinates, centres, _DOUBT_CENTRES)
            is_near = (squares <= _DOUBT_RATIO * squares[:, :1]).T
            for level, labels in zip(doubtful, clusters[:, nearest.T], strict=True):
                level[rows] |= (is_near & (labels != labels[0])).any(axis=0)

        mark(self.rows, self.coordinates)
        for rows in _blocks(np.delete(np.arange(len(self.points)), self.rows)):
            mark(rows, self.space.project(self.points[rows]))
        return doubtful

    @cached_property
    def _graph_description(self) -> str:
        rows = f"{self.distinct:,} different rows"
        rows = "the rows" if self.distinct == len(self.points) else rows
        components = count(self.coordinates.shape[1], "principal component")
        start = (
            f"A graph joins each of {rows} to its nearest neighbours among them, on {components}."
        )
        if self.graph.is_exact:
            return f"{start} The search is exact (100% recall)."
        recall = percent(measure_recall(self.coordinates, self.graph.neighbours))
        return f"{start} The search is approximate, with {recall} recall on a few hundred rows."

    def _fit(self, candidate: _Candidate, rule: NearestCentre, labels: Ints, doubts: Mask) -> Fit:
        k = int(labels.max()) + 1
        reasons = (
            f"{self._graph_description} The segments are {candidate.origin}.",
            f"Every row takes the segment of the nearest of {count(len(rule.labels), 'average')} "
            f"of small groups. {percent(doubts.mean())} of the rows are marked doubtful, because "
            "another segment is almost as near.",
        )
        return Fit(
            method="graph",
            parameters={"k": k, "graph_rows": self.distinct, "groups": len(rule.labels)},
            labels=labels,
            rule=rule,
            reasons=reasons,
            verdict=judge_partition(
                candidate.separation,
                candidate.beats_chance,
                _show_clusters([*self.candidates, candidate]),
            ),
            stability=self._stability(labels[self.rows], candidate.resampled, k),
            row_values={"doubtful": doubts},
        )
