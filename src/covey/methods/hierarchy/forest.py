"""The clusters made so far, each numbered as one of its points, and the distance between two."""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.vector import absolute, fma, load, splat, total
from covey.core.vector_math import arcs
from covey.geometry.neighbours.splits import split_points
from covey.methods.hierarchy.rules import (
    ARC,
    BY_CENTRES,
    COMPLETE,
    EUCLIDEAN,
    MANHATTAN,
    MEDIAN,
    WARD,
    WEIGHTED,
)


class Forest(NamedTuple):
    """One entry per point. Sizes, counts and offsets belong to the cluster of that number."""

    method: int
    measure: int
    points: Floats
    weights: Floats  # each point's duplicate rows; for weighted linkage, its share of its cluster
    sizes: Floats  # in rows; 0 once absorbed
    counts: Ints  # in points
    links: Ints  # the next point, in a circular list of each cluster
    # From the point to its cluster's centre. A centre itself would be rounded at the scale of the
    # coordinates, which can be far above the distances. Empty unless the linkage is BY_CENTRES.
    offsets: Floats


def singletons(points: Floats, weights: Floats, method: int, measure: int) -> Forest:
    """Every point in a cluster of its own."""
    count, columns = points.shape
    offsets = np.zeros((count if method in BY_CENTRES else 0, columns))
    if method == WEIGHTED:
        weights = np.ones(count)
    counts, links = np.ones(count, np.int64), np.arange(count)
    return Forest(method, measure, points, weights, weights.copy(), counts, links, offsets)


def centres(forest: Forest, clusters: Ints) -> Floats:
    """Their centres, or where the linkage has none, one point of each."""
    points = forest.points.take(clusters, axis=0)
    if len(forest.offsets):
        points += forest.offsets.take(clusters, axis=0)
    return points


def in_kd_order(forest: Forest, clusters: Ints) -> Ints:
    """Those of `clusters` that have not been absorbed, in k-d order."""
    live = clusters[forest.sizes[clusters] > 0]
    return live[split_points(centres(forest, live), np.arange(len(live))).order]


@kernel(inline=True)
def join(forest: Forest, a: int, b: int) -> None:
    """Cluster `a` absorbs cluster `b`."""
    points, offsets, sizes = forest.points, forest.offsets, forest.sizes
    if len(offsets):
        share = 0.5 if forest.method == MEDIAN else sizes[b] / (sizes[a] + sizes[b])
        for j in range(points.shape[1]):
            difference = (points[b, j] - points[a, j]) + (offsets[b, j] - offsets[a, j])
            offsets[a, j] += share * difference
    sizes[a], sizes[b] = sizes[a] + sizes[b], 0.0
    forest.counts[a] += forest.counts[b]
    forest.links[a], forest.links[b] = forest.links[b], forest.links[a]
    if forest.method == WEIGHTED:
        # It is average linkage in which each part gives half of the union's weight of 1.
        sizes[a], point = 1.0, a
        for _ in range(forest.counts[a]):
            forest.weights[point] /= 2
            point = forest.links[point]


@kernel
def join_pairs(forest: Forest, pairs: Ints) -> None:
    for step in range(len(pairs)):
        join(forest, pairs[step, 0], pairs[step, 1])


@kernel
def list_members(forest: Forest, clusters: Ints, counts: Ints, members: Ints) -> None:
    """`counts` points of each cluster in turn. They repeat if it has fewer."""
    position = 0
    for cluster in range(len(clusters)):
        point = clusters[cluster]
        for _ in range(counts[cluster]):
            members[position] = point
            point = forest.links[point]
            position += 1


@kernel
def cluster_distance(forest: Forest, a: int, b: int) -> float:
    if len(forest.offsets):
        return centre_distance(forest, a, b)
    farthest = summed = 0.0
    p, q = a, b
    for _ in range(forest.counts[a]):
        for _ in range(forest.counts[b]):
            distance = _point_distance(forest.points, p, q, forest.measure)
            farthest = max(farthest, distance)
            summed += forest.weights[p] * forest.weights[q] * distance
            q = forest.links[q]
        p = forest.links[p]
    return farthest if forest.method == COMPLETE else summed / (forest.sizes[a] * forest.sizes[b])


@kernel(inline=True)
def centre_distance(forest: Forest, a: int, b: int) -> float:
    """The squared Ward or centroid distance."""
    points, offsets, sizes = forest.points, forest.offsets, forest.sizes
    whole = points.shape[1] & -LANES_64
    sums = splat(0.0, LANES_64)
    for j in range(0, whole, LANES_64):
        differences = load(points, (a, j), LANES_64) - load(points, (b, j), LANES_64)
        differences += load(offsets, (a, j), LANES_64) - load(offsets, (b, j), LANES_64)
        sums = fma(differences, differences, sums)
    squared = total(sums)
    for j in range(whole, points.shape[1]):
        difference = (points[a, j] - points[b, j]) + (offsets[a, j] - offsets[b, j])
        squared += difference * difference
    if forest.method == WARD:
        return squared * (2 * sizes[a] * sizes[b] / (sizes[a] + sizes[b]))
    return squared


@kernel(inline=True)
def _point_distance(points: Floats, p: int, q: int, measure: int) -> float:
    whole = points.shape[1] & -LANES_64
    sums = splat(0.0, LANES_64)
    for j in range(0, whole, LANES_64):
        differences = load(points, (p, j), LANES_64) - load(points, (q, j), LANES_64)
        sums = (
            sums + absolute(differences)
            if measure == MANHATTAN
            else fma(differences, differences, sums)
        )
    summed = total(sums)
    for j in range(whole, points.shape[1]):
        difference = points[p, j] - points[q, j]
        summed += abs(difference) if measure == MANHATTAN else difference * difference
    if measure == ARC:
        return arcs(splat(math.sqrt(summed), 1))[0]
    return math.sqrt(summed) if measure == EUCLIDEAN else summed
