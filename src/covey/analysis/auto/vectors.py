"""Chooses clusters for embedding vectors, from the communities of their neighbour graph.

The Louvain method partitions the graph at many resolutions, and again on resamples. A partition's
score is silhouette x modularity x stability cubed. docs/text.md explains the steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from covey.analysis.auto.vector_sample import (
    VectorSpace,
    block_rows,
    draw_distinct,
    group_means,
    squared_distances,
)
from covey.analysis.fit import Choice, Fit, Verdict
from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import CoveyError, collect_warnings
from covey.core.threads import map_threads
from covey.core.words import count, percent
from covey.measures.stability import best_jaccard
from covey.methods.graph import louvain, neighbour_graph, other_neighbours, renumber
from covey.methods.kmeans import kmeans, nearest_centres
from covey.model.rules import NearestCentre

# The exact graph costs the square of the sample's size, so that grows as the root of the rows.
_SAMPLE_PER_ROOT, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 4096, 20_000
_SAMPLE_PER_CLUSTER = 10
_NEIGHBOUR_COUNTS = np.array([4, 8, 16, 32, 64])
_NEIGHBOUR_SHARE = 1 / 8  # of the rows that a cluster is expected to have
_SMALLEST_EXPECTED_SIZE = 12
_LOWEST_RESOLUTION, _HIGHEST_RESOLUTION = 1 / 8, 512
_RESAMPLES, _RESAMPLED_SHARE = 4, 0.632  # the share of distinct rows in a bootstrap resample
_MOST_LEVELS, _LEVEL_RATIO = 3, 2.5  # of one level's k to the next
_GROUP_NEIGHBOURS, _GROUP_EXPECTED_SIZE = 8, 32
_SMALLEST_GROUP = 3  # rows behind each saved centre, so that it gives no row away
_LEAST_GAIN = 1.2  # of the silhouette, over that of rows without clusters
_MOST_LEAKS = 0.02  # the share of a distinct cluster's nearest neighbours that lie outside it
_DOUBT_RATIO = 1.15  # of a row's squared distance to another cluster, and to its own


def choose_for_vectors(points: Floats, ks: Sequence[int] = (), seed: int = 0) -> Choice:
    """A level for each of `ks`, or else up to three levels. The rows must have length 1."""
    search = _Search(points, _sample_size(len(points), max(ks, default=0)), seed)
    candidates = _spread_levels(search.candidates())
    levels = search.fit_levels(candidates) if candidates else []
    if ks:
        # A k that is offered anyway must give the same clusters when it is asked for.
        offered = {level.fit.k: level for level in levels}
        levels = [offered.get(k) or search.fit_exactly(k) for k in ks]
    elif not levels:
        levels = [search.fit_exactly(min(2, search.distinct))]
    ranks = [(level.has_structure, level.score) for level in levels]
    return Choice(tuple(level.fit for level in levels), ranks.index(max(ranks)))


def _sample_size(rows: int, k: int) -> int:
    usual = np.clip(_SAMPLE_PER_ROOT * math.isqrt(rows), _SMALLEST_SAMPLE, _LARGEST_SAMPLE)
    return max(int(usual), min(_SAMPLE_PER_CLUSTER * k, _LARGEST_SAMPLE), _SMALLEST_GROUP * k)


@dataclass(frozen=True, eq=False)
class _Candidate:
    labels: Ints  # of the sample
    resampled: list[Ints]  # the labels that the same settings gave each resample
    score: float
    origin: str  # how it was found, for the reader

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True, eq=False)
class _Level:
    fit: Fit
    score: float
    has_structure: bool


class _Search:
    """The partitions of a sample's graph and of its resamples, from fine to coarse."""

    def __init__(self, points: Floats, size: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.points, self.seed = points, seed
        self.rows = draw_distinct(points, size, rng)
        self.distinct = len(np.unique(self.rows))
        sample = points[self.rows]
        self.space = VectorSpace.fit(sample)
        self.coordinates = self.space.project(sample)
        size = len(sample)
        self.neighbours = other_neighbours(self.coordinates, _NEIGHBOUR_COUNTS[-1])
        drawn = math.ceil(_RESAMPLED_SHARE * size)
        self.subsets = [np.arange(size)]
        self.subsets += [np.sort(rng.permutation(size)[:drawn]) for _ in range(_RESAMPLES)]
        self.sweeps = _sweep(self.neighbours, self.subsets, rng)

    def candidates(self) -> list[_Candidate]:
        """The graph's partitions that have several clusters, and enough rows for each."""
        most = min(len(self.rows) // (_SMALLEST_GROUP + 1), self.distinct)
        steps = [step for step in zip(*self.sweeps, strict=True) if 0 < step[0].max() < most]
        return [self._candidate(step, "communities of the graph") for step in steps]

    def _candidate(self, partitions: Sequence[Ints], origin: str) -> _Candidate:
        labels, *resampled = partitions
        stability = self._stability(labels, resampled)[labels].mean()
        shares = np.bincount(labels) / len(labels)
        modularity = self._neighbours_inside(labels).mean() - shares @ shares
        score = max(silhouette(self.coordinates, labels), 0) * max(modularity, 0) * stability**3
        return _Candidate(labels, resampled, float(score), origin)

    def _neighbours_inside(self, labels: Ints) -> Floats:
        """For each row, the share of its nearest few neighbours that are in its own cluster."""
        return (labels[self.neighbours[:, : _NEIGHBOUR_COUNTS[0]]] == labels[:, None]).mean(axis=1)

    def _stability(self, labels: Ints, resampled: list[Ints]) -> Floats:
        k = int(labels.max()) + 1
        pairs = zip(self.subsets[1:], resampled, strict=True)
        matches = np.array([best_jaccard(labels[rows], others, k) for rows, others in pairs])
        return np.nansum(matches, axis=0) / np.maximum(np.isfinite(matches).sum(axis=0), 1)

    def fit_exactly(self, k: int) -> _Level:
        """The graph's clusters merged down to k, or k-means if the graph has too few."""
        if k > self.distinct:
            raise CoveyError(
                f"Cannot make {k:,} clusters from {count(self.distinct, 'different vector')}. "
                "Ask for fewer."
            )
        parts = [self.coordinates[rows] for rows in self.subsets]
        if self.sweeps[0][0].max() + 1 >= k:
            merged = [_merge_to(k, *pair) for pair in zip(parts, self.sweeps, strict=True)]
            candidate = self._candidate(merged, "communities of the graph, merged to that number")
            for level in self.fit_levels([candidate]):
                if level.fit.k == k:
                    return level
        partitions = [self._kmeans(part, k, max_iter=100) for part in parts]
        candidate = self._candidate(
            partitions, "from k-means, as the graph has too few communities"
        )
        centres = group_means(self.coordinates, candidate.labels)
        return self._assign([candidate], centres, [np.arange(len(centres))])[0]

    def _kmeans(self, coordinates: Floats, k: int, max_iter: int) -> Ints:
        with collect_warnings():  # a resample may have fewer distinct rows than k
            k = min(k, len(coordinates))
            fit = kmeans(coordinates, k, local_search=False, max_iter=max_iter, seed=self.seed)
        return renumber(fit.labels)

    def fit_levels(self, candidates: list[_Candidate]) -> list[_Level]:
        """Label all the rows by the averages of small groups, which the levels share."""
        best = max(candidates, key=lambda candidate: candidate.score)
        others = [candidate.labels for candidate in candidates if candidate is not best]
        groups = _small_groups(
            self.neighbours, best.labels, others, np.random.default_rng(self.seed)
        )
        rows = np.flatnonzero(groups >= 0)
        if not len(rows):
            return []
        centres = self.space.normalise(group_means(self.coordinates[rows], groups[rows]))
        votes = [
            csr_array((np.ones(len(rows)), (groups[rows], c.labels[rows]))) for c in candidates
        ]
        return self._assign(candidates, centres, [vote.toarray().argmax(axis=1) for vote in votes])

    def _assign(
        self, candidates: list[_Candidate], centres: Floats, clusters: list[Ints]
    ) -> list[_Level]:
        """`clusters` holds, for each candidate, the cluster of each centre."""
        restored = self.space.restore(centres)
        nearest = nearest_centres(self.points, restored)
        is_used = np.bincount(nearest, minlength=len(centres)) > 0
        nearest, centres, restored = renumber(nearest), centres[is_used], restored[is_used]
        rules = [NearestCentre(restored, renumber(labels[is_used])) for labels in clusters]
        doubts = _doubtful(self.points, self.space, centres, [rule.labels for rule in rules])
        return [
            self._level(candidate, rule, rule.labels[nearest], doubtful)
            for candidate, rule, doubtful in zip(candidates, rules, doubts, strict=True)
        ]

    def _level(
        self, candidate: _Candidate, rule: NearestCentre, labels: Ints, doubtful: Mask
    ) -> _Level:
        k, sampled = int(labels.max()) + 1, labels[self.rows]
        stability = np.zeros(k)
        stability[: sampled.max() + 1] = self._stability(sampled, candidate.resampled)
        verdict = self._verdict(renumber(sampled), doubtful.mean())
        among = "the rows" if self.distinct == len(labels) else f"{self.distinct:,} different rows"
        reasons = (
            f"The {count(k, 'cluster')} are {candidate.origin}. The graph joins each of {among} to "
            "its exact nearest neighbours (100% recall) on "
            f"{count(self.coordinates.shape[1], 'principal component')}.",
            f"Every row takes the cluster of the nearest of {count(len(rule.labels), 'average')} "
            f"of small groups. {percent(doubtful.mean())} of the rows are marked doubtful, because "
            "another cluster is almost as near.",
        )
        parameters = {"k": k, "graph_rows": self.distinct, "groups": len(rule.labels)}
        values = {"doubtful": doubtful}
        fit = Fit("graph", parameters, labels, rule, reasons, verdict, stability, row_values=values)
        return _Level(fit, candidate.score, verdict.kind != "none")

    def _verdict(self, labels: Ints, doubtful_share: float) -> Verdict:
        k, size = int(labels.max()) + 1, min(len(labels), _SMALLEST_SAMPLE)
        if k == 1:
            return Verdict("none", "All the rows are in one cluster.")
        reference = self.space.draw_gaussian(size, np.random.default_rng(self.seed))
        chance = silhouette(reference, self._kmeans(reference, k, max_iter=10))
        if silhouette(self.coordinates, labels) <= max(_LEAST_GAIN * chance, 0):
            return Verdict(
                "none",
                "The clusters are hardly better separated than those of one continuous cloud with "
                "the same spread and correlations. They can still serve as segments.",
            )
        leaks = 1 - self._neighbours_inside(labels)
        if (np.bincount(labels, leaks) <= _MOST_LEAKS * np.bincount(labels)).all():
            return Verdict("distinct", "Hardly any row has a near neighbour in another cluster.")
        return Verdict(
            "overlapping",
            "The clusters are better separated than those of a continuous cloud, but they touch: "
            f"{percent(doubtful_share)} of the rows are almost as near to another cluster.",
        )


def _sweep(neighbours: Ints, subsets: list[Ints], rng: np.random.Generator) -> list[list[Ints]]:
    """For each subset of the rows, its communities at each resolution from high to low."""
    rows = len(neighbours)
    highest = min(max(rows / _SMALLEST_EXPECTED_SIZE, 1), max(rows / 64, 64))
    halvings = math.log2(highest / _LOWEST_RESOLUTION)
    resolutions = _LOWEST_RESOLUTION * 2 ** (np.arange(int(2 * halvings), -1, -1) / 2)
    # Broad topics show in wide neighbourhoods, which would swamp the narrow ones.
    wanted = _NEIGHBOUR_SHARE * rows / resolutions
    widths = _NEIGHBOUR_COUNTS[np.abs(np.log(wanted[:, None] / _NEIGHBOUR_COUNTS)).argmin(axis=1)]
    graphs = {width: neighbour_graph(neighbours[:, :width]) for width in set(widths)}

    def sweep_subset(task: tuple[Ints, np.random.Generator]) -> list[Ints]:
        subset, own_rng = task
        own: dict[int, csr_array] = {w: graph[subset][:, subset] for w, graph in graphs.items()}
        partitions = [np.arange(len(subset))]
        for resolution, width in zip(resolutions, widths, strict=True):
            partitions.append(louvain(own[width], resolution, own_rng, partitions[-1], rounds=1))
        return partitions[1:]

    return map_threads(sweep_subset, list(zip(subsets, rng.spawn(len(subsets)), strict=True)))


def _spread_levels(candidates: list[_Candidate]) -> list[_Candidate]:
    """The best candidate, with the best coarser and finer ones that differ enough from it."""
    ranked = sorted(candidates, key=lambda candidate: -candidate.score)
    chosen = ranked[:1]
    coarser = [other for other in ranked if other.k * _LEVEL_RATIO <= ranked[0].k]
    finer = [other for other in ranked if other.k >= _LEVEL_RATIO * ranked[0].k]
    for other in [*coarser[:1], *finer[:1], *ranked]:
        is_apart = all(max(c.k / other.k, other.k / c.k) >= _LEVEL_RATIO for c in chosen)
        if is_apart and len(chosen) < _MOST_LEVELS:
            chosen.append(other)
    return sorted(chosen, key=lambda candidate: candidate.k)


def _merge_to(k: int, coordinates: Floats, partitions: list[Ints]) -> Ints:
    """The coarsest partition that has at least k clusters, merged down to k by Ward's rule."""
    labels = next((p for p in reversed(partitions) if p.max() + 1 >= k), partitions[0]).copy()
    means, sizes = group_means(coordinates, labels), np.bincount(labels).astype(float)
    is_merged = np.zeros(len(means), bool)
    costs = squared_distances(means, means) / (1 / sizes + 1 / sizes[:, None])
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(means) - k):
        kept, gone = divmod(int(costs.argmin()), len(means))
        means[kept] = np.average(means[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept] += sizes[gone]
        labels[labels == gone], is_merged[gone] = kept, True
        merging = ((means - means[kept]) ** 2).sum(axis=1) / (1 / sizes + 1 / sizes[kept])
        costs[kept] = costs[:, kept] = np.where(is_merged, np.inf, merging)
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
    return renumber(labels)


def _small_groups(
    neighbours: Ints, labels: Ints, others: list[Ints], rng: np.random.Generator
) -> Ints:
    """Communities of a few rows, each within one cluster of `labels`. Rows left over get -1.

    They also avoid crossing the borders of the `others`, where that costs little.
    """
    graph = neighbour_graph(neighbours[:, :_GROUP_NEIGHBOURS])
    for clusters, factor in [(labels, 0), *((other, 0.5) for other in others)]:
        graph.data[clusters.repeat(np.diff(graph.indptr)) != clusters[graph.indices]] *= factor
    groups = louvain(graph, min(len(labels) / _GROUP_EXPECTED_SIZE, _HIGHEST_RESOLUTION), rng)
    # A cluster's leftover rows may still be enough for one more group.
    groups = np.where(np.bincount(groups)[groups] < _SMALLEST_GROUP, len(labels) + labels, groups)
    is_large = np.bincount(groups)[groups] >= _SMALLEST_GROUP
    groups[is_large], groups[~is_large] = renumber(groups[is_large]), -1
    return groups


def _doubtful(points: Floats, space: VectorSpace, centres: Floats, clusters: list[Ints]) -> Mask:
    """For each level (levels, rows), whether one of the row's three nearest centres is in another
    cluster than the nearest, and almost as near."""
    doubtful = np.zeros((len(clusters), len(points)), bool)
    labels, block = np.array(clusters), 4 * block_rows(len(centres))
    for start in range(0, len(points), block):
        distances = squared_distances(space.project(points[start : start + block]), centres)
        rows, nearest = np.arange(len(distances)), distances.argmin(axis=1)
        limit, other = _DOUBT_RATIO * distances[rows, nearest], nearest
        for _ in range(2):
            distances[rows, other] = np.inf
            other = distances.argmin(axis=1)
            is_near = distances[rows, other] <= limit
            doubtful[:, start : start + block] |= is_near & (labels[:, other] != labels[:, nearest])
    return doubtful


def silhouette(coordinates: Floats, labels: Ints) -> float:
    """The mean silhouette under squared distances, which the clusters' means give exactly.

    Between rows of length 1, it equals the silhouette under the cosine distance.
    """
    means, sizes = group_means(coordinates, labels), np.bincount(labels)
    if len(means) == 1:
        return 0.0
    rows = np.arange(len(labels))
    distances = squared_distances(coordinates, means)
    distances += (np.bincount(labels, distances[rows, labels]) / sizes).astype(distances.dtype)
    own = distances[rows, labels] * (sizes / np.maximum(sizes - 1, 1))[labels]
    distances[rows, labels] = np.inf
    other = distances.min(axis=1)
    values = (other - own) / np.maximum(np.maximum(own, other), np.finfo(np.float32).tiny)
    return float(np.where(sizes[labels] > 1, values, 0).mean())
