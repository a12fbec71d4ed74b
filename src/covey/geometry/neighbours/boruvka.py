"""Borůvka's rounds on the k-d tree: each group of points takes its shortest edge to another.

Each point has a *floor*: an edge's length is the greatest of its distance and its ends' floors.
Floors of 0 give the plain spanning tree, and core distances give mutual reachability. If all floors
are eps and no longer edge is allowed, the groups that remain are DBSCAN's clusters.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import load, lowest_bit, select
from covey.geometry.neighbours.kdtree import KDTree, exact_distance, node_ranges
from covey.geometry.neighbours.ranking import WINS_TIES, NearestLists
from covey.geometry.neighbours.splits import LEAF
from covey.geometry.neighbours.traversal import (
    FINISHED,
    Packet,
    Targets,
    block_queries,
    new_packet,
    new_targets,
    next_tile,
    screen_tile,
    set_query,
    set_radius,
    start_traversal,
    take_closest,
)
from covey.geometry.union_find import find_root

# A point looks this much further than its group needs, which saves most later searches.
_LOOK_AHEAD = 1.5
_CACHE_SLOTS = 512
_LIST_BLOCK = 2**15


class SpanningForest(NamedTuple):
    edges: Ints  # (edges, 2) positions in the tree
    lengths: Floats  # reduced
    groups: Ints  # (points,) which tree of the forest each point is in


class _Points(NamedTuple):
    floors: Floats
    groups: Ints  # int32, padded to whole tiles
    partners: Ints  # the other end of the shortest known edge out of the group, or -1
    lengths: Floats  # of that edge, or infinity
    lower_bounds: Floats  # no unknown edge out of the group is shorter than this


class _Groups(NamedTuple):
    sizes: Ints
    bounds: Floats  # only an edge shorter than this is of use
    best_points: Ints  # the point that has an edge of that length, or -1


class _Task(NamedTuple):
    """One task's own state. Bounds shared between threads would let their timing break ties."""

    points: Ints  # (LEAF,) in each lane
    cached_groups: Ints  # groups whose bounds this task has lowered, hashed
    cached_bounds: Floats
    cap: float


def grow_forest(
    tree: KDTree, floors: Floats, nearest: NearestLists | None = None, cap: float = np.inf
) -> SpanningForest:
    """The minimum spanning forest of edges shorter than `cap`, without points of infinite floor.

    `nearest`, if given, lists each point's nearest points, and most edges then need no search.
    """
    points = _first_points(tree, floors, nearest)
    count = int(points.groups[-1]) + 1
    forest = SpanningForest(np.empty((count - 1, 2), np.int64), np.empty(count - 1), points.groups)
    targets, sizes, taken = new_targets(tree, floors), np.ones(count, np.int64), 0
    bounds, best_points, block = np.empty(count), np.empty(count, np.int32), block_queries(tree)
    while len(sizes) > 1:
        groups = _Groups(sizes, bounds[: len(sizes)], best_points[: len(sizes)])
        groups.bounds.fill(cap)
        groups.best_points.fill(-1)
        # The largest group need not search, since the other groups find its edges.
        groups.bounds[sizes.argmax()] = -np.inf
        if nearest is None:
            points.lengths.fill(np.inf)
        else:
            map_blocks(partial(_read_lists, nearest, points), len(floors), _LIST_BLOCK)
            _find_best_points(points, groups)
        targets.node_groups[:] = node_ranges(points.groups, tree.right)
        map_blocks(partial(_search, tree, targets, points, groups, cap), len(floors), block)
        _find_best_points(points, groups)
        joined = _join(points, groups, np.arange(len(sizes), dtype=np.int32), forest, taken)
        if not joined:
            break
        sizes, taken = sizes[: len(sizes) - joined], taken + joined
    return SpanningForest(
        forest.edges[:taken], forest.lengths[:taken], points.groups[: len(floors)]
    )


def _first_points(tree: KDTree, floors: Floats, nearest: NearestLists | None) -> _Points:
    # A point that is left out shares its predecessor's group, so it adds no group to a node.
    groups = np.zeros(len(tree.tiles) * LEAF, np.int32)
    members = floors < np.inf
    members[members.argmax()] = False
    groups[: len(floors)] = members
    np.cumsum(groups, out=groups)
    lower_bounds = (
        floors.copy() if nearest is None else np.maximum(floors, nearest.distances[:, -1])
    )
    own = np.arange(len(floors), dtype=np.int32)  # own partners, so each list is read at first
    return _Points(floors, groups, own, np.empty(len(floors)), lower_bounds)


@kernel
def _read_lists(nearest: NearestLists, points: _Points, start: int, stop: int) -> None:
    """Replace each edge that now lies inside its group by the shortest listed one that leaves."""
    for point in range(start, stop):
        group, partner = points.groups[point], points.partners[point]
        if partner < 0 or points.groups[partner] != group:
            continue
        partner, shortest = -1, np.inf
        for slot in range(nearest.points.shape[1]):
            other = np.uint32(nearest.points[point, slot])
            if points.groups[other] != group:
                distance = max(nearest.distances[point, slot], points.floors[point])
                length = max(distance, points.floors[other])
                if length < shortest:
                    partner, shortest = other, length
                if length == distance:  # the list ascends, so no later edge is shorter
                    break
        points.partners[point], points.lengths[point] = partner, shortest


@kernel
def _find_best_points(points: _Points, groups: _Groups) -> None:
    for point in range(len(points.lengths)):
        group = points.groups[point]
        if points.lengths[point] < groups.bounds[group]:
            groups.bounds[group], groups.best_points[group] = points.lengths[point], point


@kernel
def _join(
    points: _Points, groups: _Groups, parents: Ints, forest: SpanningForest, taken: int
) -> int:
    """Take each group's best edge unless it closes a cycle, and renumber. Returns how many."""
    edge = taken
    for group in range(len(parents)):
        best_point = groups.best_points[group]
        if best_point < 0:
            continue
        partner = points.partners[best_point]
        one, other = find_root(parents, group), find_root(parents, points.groups[partner])
        if one != other:
            parents[max(one, other)] = min(one, other)
            forest.edges[edge, 0], forest.edges[edge, 1] = best_point, partner
            forest.lengths[edge] = groups.bounds[group]
            edge += 1
    count = 0
    for group in range(len(parents)):  # a parent comes before its child, so is renumbered first
        if parents[group] == group:
            parents[group], groups.sizes[count] = count, groups.sizes[group]
            count += 1
        else:
            parents[group] = parents[parents[group]]
            groups.sizes[parents[group]] += groups.sizes[group]
    for point in range(len(points.groups)):
        points.groups[point] = parents[points.groups[point]]
    return edge - taken


def _search(
    tree: KDTree, targets: Targets, points: _Points, groups: _Groups, cap: float, *span: int
) -> None:
    cache = np.empty(_CACHE_SLOTS, np.int32), np.empty(_CACHE_SLOTS)
    task = _Task(np.empty(LEAF, np.int64), *cache, cap)
    _search_span(tree, targets, new_packet(tree), points, groups.bounds, task, span)


@kernel
def _search_span(
    tree: KDTree,
    targets: Targets,
    packet: Packet,
    points: _Points,
    bounds: Floats,
    task: _Task,
    span: tuple[int, ...],
) -> None:
    """Search from each point that might still have its group's shortest edge."""
    point, stop = span
    task.cached_groups[:] = -1
    while point < stop:
        count = 0
        while point < stop and count < LEAF:
            group = points.groups[point]
            bound = _bound(bounds, task, group)
            if points.lower_bounds[point] < bound:
                set_query(tree, packet, count, tree.points, point)
                task.points[count], packet.groups[count] = point, group
                radius = min(points.lengths[point], bound * _LOOK_AHEAD, task.cap)
                set_radius(tree, packet, count, radius)
                packet.incumbents[count] = WINS_TIES
                count += 1
            point += 1
        depth = start_traversal(tree, packet, count) if count else 0
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                bound = _bound(bounds, task, packet.groups[lane])
                if points.lower_bounds[task.points[lane]] >= bound:
                    packet.radii[lane], packet.limits[lane] = 0.0, FINISHED
                else:
                    _scan(tree, targets, tile, packet, lane, points, task, bound)
        for lane in range(count):
            searched = task.points[lane]
            points.lower_bounds[searched] = max(points.lower_bounds[searched], packet.radii[lane])


@kernel(inline=True)
def _bound(bounds: Floats, task: _Task, group: int) -> float:
    slot = group % _CACHE_SLOTS
    return task.cached_bounds[slot] if task.cached_groups[slot] == group else bounds[group]


@kernel(inline=True)
def _scan(
    tree: KDTree,
    targets: Targets,
    tile: int,
    packet: Packet,
    lane: int,
    points: _Points,
    task: _Task,
    bound: float,
) -> None:
    """Look in one tile for a shorter edge from one lane's point out of its group."""
    point, group = task.points[lane], packet.groups[lane]
    inside = load(points.groups, tile * LEAF, LEAF) == group
    screened = select(inside, np.inf, screen_tile(tree, targets, tile, packet, lane))
    while True:
        hits, screened = take_closest(screened, packet.limits[lane])
        if not hits:
            return
        while hits:
            other = tile * LEAF + lowest_bit(hits)
            hits &= hits - 1
            distance = exact_distance(tree, other, tree.points, point)
            length = max(distance, points.floors[point], points.floors[other])
            if length >= packet.radii[lane]:
                continue
            points.partners[point], points.lengths[point] = other, length
            set_radius(tree, packet, lane, length)
            if length < bound:
                bound = task.cached_bounds[group % _CACHE_SLOTS] = length
                task.cached_groups[group % _CACHE_SLOTS] = group
            if length <= points.lower_bounds[point]:
                packet.limits[lane] = FINISHED
                return
