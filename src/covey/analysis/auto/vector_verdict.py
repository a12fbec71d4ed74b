"""Whether a partition of vectors is better than those of rows that have no clusters."""

import math

import numpy as np

from covey.analysis.auto.vector_partitions import Separation, VectorGraph, kmeans_labels
from covey.analysis.auto.vector_sample import VectorSpace
from covey.analysis.fit import Verdict
from covey.core.arrays import Floats
from covey.core.words import percent
from covey.prepare.vectors import unit_rows

_REFERENCE_ROWS = 1000  # fewer rows look more clustered, so the limit errs towards "none"
_LEAST_GAIN, _LEAST_MARGIN = 1.2, 0.02  # of the silhouette, over that of rows without clusters
_LEAKING_ROWS = 4  # so many rows more or fewer beside a border are mere chance
_DISTINCT_LEAKAGE = 0.02
_HEAVY_KURTOSIS = 3.5  # a Gaussian has 3


class Reference:
    """Clouds that resemble the sample but have no clusters, partitioned in the same ways.

    One is Gaussian. Where the columns have heavy tails, rows gather along the axes even if the
    columns are independent, so a second cloud has the sample's columns, each shuffled.
    """

    def __init__(
        self, sample: Floats, space: VectorSpace, graph_rows: int, rng: np.random.Generator
    ) -> None:
        self.graph_rows, sample = graph_rows, sample[:_REFERENCE_ROWS].astype(np.float32)
        self.graphs = [VectorGraph(space.draw_gaussian(len(sample), rng))]
        if _has_heavy_tails(sample):
            # Scaling a row to length 1 has shrunk its other values where one is extreme.
            typical = np.median(np.abs(sample), axis=1, keepdims=True)
            shuffled = rng.permuted(sample / (typical + np.abs(sample).mean() / 100), axis=0)
            unit_rows(shuffled)
            self.graphs.append(VectorGraph(space.project(shuffled)))
        self.curve = [
            Separation.of(graph, labels)
            for graph in self.graphs
            for labels in graph.sweep(np.arange(len(sample)), rng)
            if labels.any()
        ]

    def is_beaten_by(self, found: Separation, kmeans_seed: int | None = None) -> bool:
        """Give `kmeans_seed` if the partition came from k-means, not from the graph."""
        curve, rows = self.curve, len(self.graphs[0].coordinates)
        if kmeans_seed is not None or not curve or found.k < min(curve).k:
            k, seed = max(min(found.k, rows * 2 // 3), 1), kmeans_seed or 0
            curve = [Separation.of(g, kmeans_labels(k, g.coordinates, seed)) for g in self.graphs]
        # One partition of the reference may be unlucky, so the best with a similar k sets the bar.
        ratios = [max(other.k / found.k, found.k / other.k) for other in curve]
        alike = [c for c, ratio in zip(curve, ratios, strict=True) if ratio <= 1.3 * min(ratios)]
        chance = max(0, *(other.silhouette for other in alike))
        margin = max(0.5 / math.sqrt(self.graph_rows), _LEAST_MARGIN)
        needed = min(_LEAST_GAIN * chance + margin, (2 + chance) / 3)
        # Small clusters beside a large one raise the mean silhouette little, but hardly leak.
        leaking_by_chance = min(other.leakage for other in alike) * rows
        is_sealed = found.leakage * self.graph_rows + _LEAKING_ROWS < leaking_by_chance / 4
        return bool(found.k > 1 and (found.silhouette > needed or is_sealed))


def _has_heavy_tails(rows: Floats) -> bool:
    squares = np.square(rows - rows.mean(axis=0))
    is_heavy = np.square(squares).mean(axis=0) > _HEAVY_KURTOSIS * squares.mean(axis=0) ** 2
    return bool(is_heavy.mean() > 0.5)


def judge_partition(found: Separation, beats_chance: bool, has_any_clusters: bool) -> Verdict:
    """`has_any_clusters` speaks for the rows, at whatever number of clusters."""
    if not has_any_clusters:
        return Verdict(
            "none",
            "The segments are hardly better separated than slices of one continuous cloud with the "
            "same spread. They can still serve to divide the rows.",
        )
    if not beats_chance:
        return Verdict(
            "overlapping",
            "The rows do form groups, but at this number of segments the borders are hardly "
            "clearer than those between slices of one continuous cloud.",
        )
    if found.worst_leakage <= _DISTINCT_LEAKAGE:
        return Verdict("distinct", "Hardly any row has a near neighbour in another segment.")
    return Verdict(
        "overlapping",
        "The segments are better separated than slices of a continuous cloud, but their borders "
        f"are soft: {percent(found.leakage)} of the rows' nearest neighbours are in another one.",
    )
