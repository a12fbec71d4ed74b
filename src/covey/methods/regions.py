"""Dense regions, by mode seeking on a graph of nearest neighbours, and then merging.

Each row follows ever denser neighbours to a local peak of density, and the rows that reach one peak
form its basin. Neighbouring basins then merge into regions, across the weakest border first.

A border's strength has four terms. Separation: the space across it is wide beside the rows' usual
spacing. Depth: the density there is far below the peaks on both sides. Narrowness: few links cross
it beside those inside the regions. Size: both regions have many rows. What chance alone would give
is subtracted, so a strength above 0 is evidence of separate clusters.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.spanning_tree import spanning_tree
from covey.geometry.union_find import connected_components

_LINKS = 16  # from each row to its nearest neighbours
_ASCENT_NEIGHBOURS = 3  # on its way to a peak, a row steps to one of this many nearest
# Numbers of neighbours at which density is estimated: the first for separation, the rest for depth.
_SCALES = (2, 8, _LINKS)
# Fitted to labelled and generated tables, and then rounded.
_SEPARATION_WEIGHT, _DEPTH_WEIGHT, _NARROWNESS_WEIGHT = 2, 2, 1.25
_ROUGHNESS_WEIGHT, _CHANCE = 3, 9
_PRIOR_LINKS, _PRIOR_MUTUAL_LINKS = 8, 4  # pseudocounts, so that small counts weigh little
_LEAST_ROUGHNESS = 0.02
_SURELY_WEAK = -5  # below this strength, the order of the merges hardly matters


class Graph(NamedTuple):
    """Links from each row to its nearest neighbours, and the spanning tree's to connect them all.

    Every distance is held as its logarithm.
    """

    nearest: Ints  # (rows, listed) itself first
    distances: Floats  # (rows, listed)
    links: Ints  # (2, links)
    lengths: Floats

    @classmethod
    def of(cls, X: Floats) -> "Graph":
        distances, nearest = nearest_neighbours(X, min(_LINKS + 1, len(X)))
        tree = spanning_tree(X)
        starts = np.arange(len(X)).repeat(nearest.shape[1] - 1)
        links = np.hstack([tree.edges.T, [starts, nearest[:, 1:].ravel()]])
        lengths = np.append(tree.lengths, distances[:, 1:])
        return cls(nearest, _log(distances), links, _log(lengths))

    def radii(self, neighbours: int) -> Floats:
        """Each row's distance to its k-th neighbour, with k at most a third of the rows."""
        return self.distances[:, min(neighbours, max(len(self.distances) // 3, 1))].copy()

    def reachability(self, neighbours: int) -> Floats:
        """Each link's mutual reachability: its length, or the radius at either end if greater."""
        return np.maximum(self.lengths, np.maximum(*self.radii(neighbours)[self.links]))

    def exit_distances(self, labels: Ints, neighbours: int) -> Floats:
        """For each cluster, the least mutual reachability of a link that leaves it."""
        ends, exits = labels[self.links], np.full(labels.max() + 1, np.inf)
        leaves = ends[0] != ends[1]
        np.minimum.at(
            exits, ends[:, leaves].ravel(), np.tile(self.reachability(neighbours)[leaves], 2)
        )
        return exits

    def dimension(self) -> float:
        """The intrinsic dimension, from how fast the distances to the neighbours grow."""
        far = self.distances.shape[1] - 1
        near = max(far // 4, 1)
        growth = np.mean(self.distances[:, far] - self.distances[:, near])
        return float(np.sum(1 / np.arange(near, far)) / growth) if growth > 0 else 1.0

    def roughness(self) -> float:
        """How much the spacing of rows varies by chance: little if they were placed evenly."""
        return float(np.std(self.radii(_SCALES[0]) - self.radii(_SCALES[1]))) + _LEAST_ROUGHNESS


class Regions(NamedTuple):
    """The hierarchy in which the basins merge."""

    basins: Ints  # (rows,) the basin of each
    joins: Ints  # (basins - 1, 2) strongest first
    strengths: Floats  # of each join's border, or of a stronger one inside the joined regions

    def cut(self, k: int) -> Ints:
        """The k regions that the strongest borders separate, or every basin if there are fewer."""
        return connected_components(self.joins[k - 1 :], len(self.joins) + 1)[self.basins]


def find_regions(graph: Graph) -> Regions:
    basins = _find_basins(graph)
    borders, totals = _Borders.of(graph).between(basins), _RegionTotals(graph, basins)
    joins: list[Ints] = [np.empty((0, 2), np.int64)]
    strengths = [np.empty(0)]
    strongest = np.full(basins.max() + 1, -np.inf)  # of the borders merged into each region
    while len(borders.links):
        measured = totals.measure(borders)
        weakest = _weakest_for_both_sides(borders.sides, measured)
        kept, absorbed = sides = borders.sides[:, weakest]
        totals.absorb(kept, absorbed, borders.links[weakest])
        strongest[kept] = np.maximum(strongest[sides].max(axis=0), measured[weakest])
        joins.append(sides.T)
        strengths.append(strongest[kept])
        regions = np.arange(len(strongest))
        regions[absorbed] = kept
        borders = borders.between(regions)
    order = np.concatenate(strengths).argsort(kind="stable")[::-1]
    return Regions(basins, np.concatenate(joins)[order], np.concatenate(strengths)[order])


class _Borders(NamedTuple):
    sides: Ints  # (2, borders) the regions that each lies between
    links: Ints  # how many cross it
    mutual_links: Ints  # how many of those are between mutual neighbours
    exits: Floats  # (scales, borders) the least reachability of any link across it

    @classmethod
    def of(cls, graph: Graph) -> "_Borders":
        """A border across each link, as if every row were a region."""
        is_mutual = graph.lengths <= np.minimum(*graph.radii(_LINKS)[graph.links])
        mutual_links = is_mutual.astype(np.int64)
        exits = np.array([graph.reachability(scale) for scale in _SCALES])
        return cls(graph.links, np.ones_like(mutual_links), mutual_links, exits)

    def between(self, regions: Ints) -> "_Borders":
        """The borders that are left once each region has become part of `regions[region]`."""
        one, other = regions[self.sides]
        low, high = np.minimum(one, other), np.maximum(one, other)
        left, pairs = np.flatnonzero(low != high), low * len(regions) + high
        left = left[pairs[left].argsort()]
        is_first = np.ones(len(left), bool)
        is_first[1:] = pairs[left[1:]] != pairs[left[:-1]]
        starts = np.flatnonzero(is_first)
        return _Borders(
            np.array([low[left[starts]], high[left[starts]]]),
            np.add.reduceat(self.links[left], starts),
            np.add.reduceat(self.mutual_links[left], starts),
            np.minimum.reduceat(self.exits.take(left, axis=1), starts, axis=1),
        )


class _RegionTotals:
    """Running statistics of each region, from which its borders' strengths follow."""

    def __init__(self, graph: Graph, basins: Ints) -> None:
        self._dimension, self._roughness = graph.dimension(), graph.roughness()
        self._chance = (
            _CHANCE + _ROUGHNESS_WEIGHT * np.log(self._roughness) + np.log(len(basins)) / 2
        )
        self._sizes = np.bincount(basins)
        self._widths = np.zeros_like(self._sizes)  # the most links across a border inside each
        self._spacings = np.bincount(basins, graph.radii(_SCALES[0]))  # summed
        self._peaks = np.full((len(_SCALES) - 1, len(self._sizes)), np.inf)  # the least radii
        for peaks, scale in zip(self._peaks, _SCALES[1:], strict=True):
            np.minimum.at(peaks, basins, graph.radii(scale))

    def measure(self, borders: _Borders) -> Floats:
        """Each border's strength. Every term uses whichever side makes the border weaker."""
        sides, _, mutual_links, exits = borders
        spacing = (self._spacings / self._sizes)[sides].max(axis=0)
        separation = np.arcsinh((exits[0] - spacing) / (2 * self._roughness))
        peak = self._peaks[:, sides].max(axis=1)
        depth = np.arcsinh(self._dimension * (exits[1:] - peak)).mean(axis=0)
        width = self._widths[sides].min(axis=0)
        narrowness = np.log((width + _PRIOR_LINKS) / (mutual_links + _PRIOR_MUTUAL_LINKS))
        size = np.log(self._sizes[sides].min(axis=0))
        return (
            _SEPARATION_WEIGHT * separation
            + _DEPTH_WEIGHT * depth
            + _NARROWNESS_WEIGHT * narrowness
            + size
            - self._chance
        )

    def absorb(self, kept: Ints, absorbed: Ints, links: Ints) -> None:
        """Merge pairs of regions. `links` counts the links across each pair's border."""
        self._widths[kept] = np.max([self._widths[kept], self._widths[absorbed], links], axis=0)
        self._sizes[kept] += self._sizes[absorbed]
        self._spacings[kept] += self._spacings[absorbed]
        self._peaks[:, kept] = np.minimum(self._peaks[:, kept], self._peaks[:, absorbed])


def _find_basins(graph: Graph) -> Ints:
    """Each row steps to its nearest denser neighbour. Those that reach one peak form a basin."""
    sparseness = sum(graph.radii(scale) for scale in _SCALES)
    ranks = np.argsort(sparseness, kind="stable").argsort()
    near = graph.nearest[:, : _ASCENT_NEIGHBOURS + 1]
    is_denser = ranks[near] < ranks[:, None]
    rows = np.flatnonzero(is_denser.any(axis=1))
    steps = np.column_stack([rows, near[rows, is_denser[rows].argmax(axis=1)]])
    return connected_components(steps, len(near))


def _weakest_for_both_sides(sides: Ints, strengths: Floats) -> Ints:
    """Borders to merge across in one round: nearly the weakest, and no two of one region."""
    weak = np.flatnonzero(strengths < max(strengths.min() + 1, _SURELY_WEAK))
    weak = weak[strengths[weak].argsort(kind="stable")]
    ends, ranks = sides[:, weak], np.arange(len(weak))
    lowest = np.full(ends.max() + 1, len(weak))
    np.minimum.at(lowest, ends.ravel(), np.append(ranks, ranks))
    return weak[(lowest[ends] == ranks).all(axis=0)]


def _log(distances: Floats) -> Floats:
    return np.log(np.maximum(distances, np.finfo(float).tiny))
