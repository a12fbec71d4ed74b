"""Moves rows between clusters, at the least cost, until every size is within its bounds.

This is a minimum-cost flow, solved by successive shortest paths on a graph with a node for each
cluster. The edge from one cluster to another costs the least rise in squared distance with which
any of its rows could move there. Each cluster also has a quota within the bounds, and one more
node, the hub, passes quota between clusters at no cost.

Each node has an offset (its potential, or dual price). Throughout, every row is in the cluster
with the least squared distance plus offset, which is what makes the result optimal.

An edge's cost is only a lower bound until a path uses it. Then the rows of its cluster are put in
a heap. Few edges are ever used, so this is far less work than a heap for each.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.vector import fma, load, minimum, splat, store

_NONE = -1


class Clusters(NamedTuple):
    """`width` is k + 1, rounded up to whole vectors. Node k is the hub."""

    rows: Floats  # (n, d)
    centres: Floats  # (d, width), infinite past the last one
    offsets: Floats  # (width,)
    labels: Ints  # (n,)
    sizes: Ints  # (k,)
    sums: Floats  # (k, d) of each cluster's rows
    edges: Floats  # (k + 1, width) a lower bound on each edge's cost
    distances: Floats  # (width,) a buffer for one row's squared distances


class RowLists(NamedTuple):
    """A circular, doubly linked list of each cluster's rows. Place n + cluster is its head."""

    after: Ints
    before: Ints


class Heaps(NamedTuple):
    """Binary heaps of (cost, row), each in a stretch of two shared arrays."""

    costs: Floats
    rows: Ints
    starts: Ints  # (k, k)
    counts: Ints  # (k, k)
    capacities: Ints  # (k, k); 0 for an edge that has no heap
    used: Ints  # (1,) how much of the shared arrays is taken


class PathSearch(NamedTuple):
    """Each array has an entry for every node."""

    quotas: Ints
    surplus: Ints  # size less quota
    lengths: Floats  # of the shortest path found so far
    parents: Ints
    is_settled: np.ndarray
    entering: Ints  # the row that would enter this node along the path


@kernel
def label_rows(clusters: Clusters, relabel: bool) -> float:
    """Fill in sizes, sums and edges, and return the cost. `relabel` ignores the bounds."""
    distances, cost = clusters.distances, 0.0
    for row in range(len(clusters.rows)):
        _measure(clusters, row)
        label, least = clusters.labels[row], np.inf
        for cluster in range(len(clusters.sizes) if relabel else 0):
            priced = distances[cluster] + clusters.offsets[cluster]
            label, least = (cluster, priced) if priced < least else (label, least)
        _enter(clusters, row, label)
        cost += distances[label]
    return cost


@kernel(inline=True)
def _measure(clusters: Clusters, row: int) -> None:
    for first in range(0, len(clusters.distances), LANES_64):
        squares = splat(0.0, LANES_64)
        for column in range(len(clusters.centres)):
            steps = load(clusters.centres, (column, first), LANES_64) - clusters.rows[row, column]
            squares = fma(steps, steps, squares)
        store(clusters.distances, first, squares)


@kernel(inline=True)
def _enter(clusters: Clusters, row: int, cluster: int) -> None:
    """Add to a cluster the row that was measured last."""
    clusters.labels[row] = cluster
    clusters.sizes[cluster] += 1
    for column in range(len(clusters.centres)):
        clusters.sums[cluster, column] += clusters.rows[row, column]
    for first in range(0, len(clusters.distances), LANES_64):
        rises = load(clusters.distances, first, LANES_64) - clusters.distances[cluster]
        known = load(clusters.edges, (cluster, first), LANES_64)
        store(clusters.edges, (cluster, first), minimum(rises, known))


@kernel
def link_members(labels: Ints, members: RowLists) -> None:
    for head in range(len(labels), len(members.after)):
        members.after[head] = members.before[head] = head
    for row in range(len(labels)):
        _append(members, row, len(labels) + labels[row])


@kernel(inline=True)
def _append(members: RowLists, row: int, head: int) -> None:
    last = members.before[head]
    members.after[last], members.before[row] = row, last
    members.after[row], members.before[head] = head, row


@kernel
def move_rows(
    clusters: Clusters,
    members: RowLists,
    heaps: Heaps,
    search: PathSearch,
    bounds: tuple[int, int],
    most_paths: int,
) -> float:
    """Follow shortest paths until no node has a surplus. Returns the rise in cost."""
    hub, source, rise = len(clusters.sizes), 0, 0.0
    for _ in range(most_paths):
        while source <= hub and search.surplus[source] <= 0:
            source += 1
        if source > hub:
            break
        for cluster in range(hub):
            clusters.edges[cluster, hub] = 0 if search.quotas[cluster] < bounds[1] else np.inf
            clusters.edges[hub, cluster] = 0 if search.quotas[cluster] > bounds[0] else np.inf
        target = _shortest_path(clusters.edges, clusters.offsets, search, source)

        is_exact, node = True, target
        while node != source:
            parent = search.parents[node]
            if node != hub and parent != hub:
                assumed = clusters.edges[parent, node]
                search.entering[node] = _cheapest_row(clusters, members, heaps, parent, node)
                is_exact &= clusters.edges[parent, node] <= assumed
            node = parent
        if not is_exact:
            continue

        node = target
        while node != source:
            parent = search.parents[node]
            if node == hub:
                search.quotas[parent] += 1
            elif parent == hub:
                search.quotas[node] -= 1
            else:
                rise += _move(clusters, members, heaps, search.entering[node], node)
                _cheapest_row(clusters, members, heaps, parent, node)
            node = parent
        search.surplus[source] -= 1
        search.surplus[target] += 1
    return rise


@kernel
def _shortest_path(edges: Floats, offsets: Floats, search: PathSearch, source: int) -> int:
    """Dijkstra's search for the nearest node with a deficit. Offsets then make the path free."""
    lengths, nodes = search.lengths, len(edges)
    for node in range(nodes):
        lengths[node], search.is_settled[node] = np.inf, False
    lengths[source], current = 0.0, source
    while search.surplus[current] >= 0:
        search.is_settled[current] = True
        nearest, least = _NONE, np.inf
        for node in range(nodes):
            if not search.is_settled[node]:
                reduced = edges[current, node] + offsets[node] - offsets[current]
                length = lengths[current] + (reduced if reduced > 0 else 0.0)  # < 0 by rounding
                if length < lengths[node]:
                    lengths[node], search.parents[node] = length, current
                if lengths[node] < least or (lengths[node] == least and search.surplus[node] < 0):
                    nearest, least = node, lengths[node]
        current = nearest
    for node in range(nodes):
        if search.is_settled[node]:
            offsets[node] += lengths[current] - lengths[node]
    return current


@kernel
def _cheapest_row(clusters: Clusters, members: RowLists, heaps: Heaps, old: int, new: int) -> int:
    """The row that is cheapest to move from `old` to `new`. The edge gets its exact cost."""
    if heaps.capacities[old, new] == 0:
        _build_heap(clusters, members, heaps, old, new)
    start, count = heaps.starts[old, new], heaps.counts[old, new]
    while count and clusters.labels[heaps.rows[start]] != old:  # drop rows that have left
        count -= 1
        _sift_down(heaps, start, count, 0, start + count)
    heaps.counts[old, new] = count
    clusters.edges[old, new] = heaps.costs[start] if count else np.inf
    return heaps.rows[start]


@kernel(inline=True)
def _build_heap(clusters: Clusters, members: RowLists, heaps: Heaps, old: int, new: int) -> None:
    count = clusters.sizes[old]
    capacity = count + count // 2 + 4
    if heaps.used[0] + capacity > len(heaps.rows):  # drop every heap; each can be built again
        heaps.used[0] = 0
        for cluster in range(len(clusters.sizes)):
            for other in range(len(clusters.sizes)):
                heaps.capacities[cluster, other] = 0
    start = heaps.starts[old, new] = heaps.used[0]
    heaps.counts[old, new], heaps.capacities[old, new] = count, capacity
    heaps.used[0] += capacity
    row = members.after[len(clusters.rows) + old]
    for place in range(start, start + count):
        cost = 0.0
        for column in range(len(clusters.centres)):
            to_new = clusters.rows[row, column] - clusters.centres[column, new]
            to_old = clusters.rows[row, column] - clusters.centres[column, old]
            cost += to_new * to_new - to_old * to_old
        heaps.costs[place], heaps.rows[place] = cost, row
        row = members.after[row]
    for place in range(count // 2 - 1, -1, -1):
        _sift_down(heaps, start, count, place, start + place)


@kernel(inline=True)
def _sift_down(heaps: Heaps, start: int, count: int, place: int, entry: int) -> None:
    """Put the entry at index `entry` into the heap, at `place` or below."""
    cost, row = heaps.costs[entry], heaps.rows[entry]
    while 2 * place + 1 < count:
        left, right = 2 * place + 1, min(2 * place + 2, count - 1)
        child = right if heaps.costs[start + right] < heaps.costs[start + left] else left
        if heaps.costs[start + child] >= cost:
            break
        _put(heaps, start + place, heaps.costs[start + child], heaps.rows[start + child])
        place = child
    _put(heaps, start + place, cost, row)


@kernel(inline=True)
def _put(heaps: Heaps, index: int, cost: float, row: int) -> None:
    heaps.costs[index], heaps.rows[index] = cost, row


@kernel(inline=True)
def _move(clusters: Clusters, members: RowLists, heaps: Heaps, row: int, new: int) -> float:
    old = clusters.labels[row]
    clusters.sizes[old] -= 1
    for column in range(len(clusters.centres)):
        clusters.sums[old, column] -= clusters.rows[row, column]
    members.after[members.before[row]] = members.after[row]
    members.before[members.after[row]] = members.before[row]
    _append(members, row, len(clusters.rows) + new)
    _measure(clusters, row)
    _enter(clusters, row, new)
    for other in range(len(clusters.sizes)):
        start, place = heaps.starts[new, other], heaps.counts[new, other]
        if place >= heaps.capacities[new, other]:
            heaps.capacities[new, other] = 0  # it is full, or was never built
            continue
        heaps.counts[new, other] += 1
        cost = clusters.distances[other] - clusters.distances[new]
        while place and heaps.costs[start + (place - 1) // 2] > cost:
            above = start + (place - 1) // 2
            _put(heaps, start + place, heaps.costs[above], heaps.rows[above])
            place = above - start
        _put(heaps, start + place, cost, row)
    return clusters.distances[new] - clusters.distances[old]
