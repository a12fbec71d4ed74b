"""What a sample shows about clusters, whichever method is used to find them."""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.reference import categories_cluster, numbers_cluster
from covey.analysis.structure.sample import Sample
from covey.analysis.structure.valleys import valleys
from covey.core.arrays import Ints, Mask
from covey.core.locks import cached_property
from covey.methods.regions import Graph, find_regions

# Strengths of the borders between dense regions.
FIRM, CLEAR, DOUBTFUL, FAINT = 2.5, 0, -1.25, -3
_STRENGTH_SPREAD = 3  # the strength that chance reaches varies by about this much between tables
_MOST_REGIONS, _COMPARED_COUNTS = 500, 8

_CLEAR_VALLEY = 3.5  # standard errors
_EMPTY_FLOOR = 0.15  # a valley is nearly empty at this share of the lower peak's density
_NEAREST, _MOST_CROSSING = 8, 0.01  # links from each row, and the share that may leave its cluster
_SCALES = (2, 4, 8, 16)  # numbers of rows by which density is measured
_SURE_SCALE = 4
_DOMINANT_SHARE, _TINY_SHARE = 0.6, 0.04


def is_one_cluster_and_outliers(labels: Ints) -> bool:
    shares = np.sort(np.bincount(labels, minlength=2)) / len(labels)
    return bool(shares[-1] > _DOMINANT_SHARE and shares[-2] < _TINY_SHARE)


class Evidence:
    """All of it is measured with ties smoothed, so that no single category makes a cluster."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample, self._seed = sample, seed
        self.graph = Graph.of(sample.smoothed)
        self.regions = find_regions(self.graph)
        self._strengths = np.append(self.regions.strengths[:_MOST_REGIONS], -np.inf)

    def count_above(self, strength: float) -> int:
        """How many dense regions the borders stronger than this leave."""
        return int(np.count_nonzero(self._strengths > strength)) + 1

    def steadiest_count(self, strength: float) -> int:
        """The count from 2 whose regions recur most as the threshold varies round `strength`.

        Counts with nearly the same regions support one another, so that a run of borders of
        similar strength is not cut at a chance step.
        """
        if len(self._strengths) == 1:
            return 1
        below = [NormalDist(strength, _STRENGTH_SPREAD).cdf(each) for each in self._strengths]
        chances = -np.diff(below)
        likeliest = np.argsort(-chances, kind="stable")[:_COMPARED_COUNTS]
        sizes = [np.bincount(self.regions.cut(place + 2)) for place in likeliest]
        # The cuts are nested, so the shares of pairs that they join give the adjusted Rand index.
        pairs = np.array([[each @ each / each.sum() ** 2] for each in sizes])
        expected = pairs * pairs.T
        likeness = (np.minimum(pairs, pairs.T) - expected) / ((pairs + pairs.T) / 2 - expected)
        return int(likeliest[np.argmax(likeness**4 @ chances[likeliest] ** 2)]) + 2

    @cached_property
    def dense_count(self) -> int:
        """The number of dense regions that there is evidence for."""
        count, columns = self.steadiest_count(CLEAR), self.sample.scores.shape[1]
        if columns == 1:  # chance leaves the widest spaces along a single column
            return min(count, self.count_above(2 * FIRM))
        if self.count_above(CLEAR) > 1:
            return count
        is_backed = columns == 2 and self.count_above(DOUBTFUL) > 1 and self.beats_references
        return count if is_backed else 1

    def are_above_borders(self, labels: Ints) -> Mask:
        """The rows that lie in denser space than any border of their cluster does."""
        return (
            self.graph.radii(_SURE_SCALE) < self.graph.exit_distances(labels, _SURE_SCALE)[labels]
        )

    @cached_property
    def beats_references(self) -> bool:
        rng = np.random.default_rng(self._seed)
        return categories_cluster(self.sample, rng) or numbers_cluster(self.sample, rng)

    def has_clusters(self, partitions: list[Ints]) -> bool:
        """Whether the table has any. The sample's `partitions` say where to look for valleys."""
        if not is_one_cluster_and_outliers(self.regions.cut(self.dense_count)):
            return True
        return any(map(self._has_clear_valley, partitions)) or self.beats_references

    def _has_clear_valley(self, labels: Ints) -> bool:
        if is_one_cluster_and_outliers(labels):
            return False
        evidence = np.full(labels.max() + 1, np.inf)
        for valley in valleys(self.sample.smoothed, labels):
            evidence[valley.clusters] = np.minimum(evidence[valley.clusters], valley.evidence)
        return bool(
            np.any((evidence > _CLEAR_VALLEY) & (np.bincount(labels) > _TINY_SHARE * len(labels)))
        )

    def stand_apart(self, labels: Ints) -> Mask:
        """The clusters with nearly empty space all round, along links or along straight lines."""
        is_apart = np.ones(labels.max() + 1, bool)
        for valley in valleys(self.sample.smoothed, labels):
            is_apart[valley.clusters] &= valley.floor <= _EMPTY_FLOOR
        return is_apart if is_apart.all() else is_apart | self._apart_along_links(labels)

    def _apart_along_links(self, labels: Ints) -> Mask:
        """Hardly a link leaves the cluster, and those that do cross space far sparser than it."""
        graph, points = self.graph, self.sample.smoothed
        crossing = (labels[graph.nearest[:, 1 : _NEAREST + 1]] != labels[:, None]).mean(axis=1)
        is_closed = np.bincount(labels, crossing) <= _MOST_CROSSING * np.bincount(labels)
        is_apart = np.zeros(len(is_closed), bool)
        for scale in _SCALES if is_closed.any() else ():
            radii, exits = graph.radii(scale - 1), np.exp(graph.exit_distances(labels, scale - 1))
            for cluster in np.flatnonzero(is_closed & ~is_apart):
                peak = points[np.where(labels == cluster, radii, np.inf).argmin()]
                held = np.count_nonzero(np.linalg.norm(points - peak, axis=1) <= exits[cluster])
                is_apart[cluster] = scale <= _EMPTY_FLOOR * held
        return is_apart
