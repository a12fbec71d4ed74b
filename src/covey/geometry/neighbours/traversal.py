"""Packet traversal of the k-d tree: up to LEAF queries descend together, one in each vector lane.

A node is opened if any query could find something in it, and a leaf is screened only for those
queries. Where boxes prune nothing, as in many columns, this becomes a brute-force pass over tiles.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    absolute,
    fma,
    lane_bits,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    select,
    splat,
)
from covey.geometry.int16_screen import (
    Int16Codes,
    TiledCodes,
    empty_codes,
    encode_row,
    pair_products,
    squared_lower_bounds,
)
from covey.geometry.neighbours.kdtree import (
    KDTree,
    Norm,
    TreeScreen,
    accumulate,
    node_ranges,
    reduced,
    unreduced,
)
from covey.geometry.neighbours.ranking import NO_POINT, ranks_before
from covey.geometry.neighbours.splits import LEAF, MOST_DEPTH

FINISHED = -1.0  # the limit of a lane whose search is over
_NO_GROUP = -1
_CERTAIN_SHARE = 1 - 2.0**-10  # of a limit; a node beyond this is checked again in float64

# Values that a task may screen: enough to be worth a thread, and at most a fraction of a second.
_TASK_WORK = (2**23, 2**33)
_TASK_QUERIES = 2**15
_NEIGHBOUR_WORK = 512  # keeping one neighbour costs as much as screening this many values


class Packet(NamedTuple):
    """One thread's workspace."""

    queries: Floats  # (LEAF, d)
    radii: Floats  # (LEAF,) each search's current radius
    incumbents: Ints  # (LEAF,) the point that a tie at the radius must rank before
    columns: Floats  # (d, LEAF) the queries, on the screen
    rows: Floats  # (LEAF, d) the same, for reading one at a time
    codes: Int16Codes | None  # the same on the 16-bit screen, if the tree uses it
    limits: Floats  # (LEAF,) the radii, on the screen
    errors: Floats  # (LEAF,)
    groups: Ints  # (LEAF,) a query skips nodes that hold only its own group
    stack: Ints  # nodes yet to be tried


class Targets(NamedTuple):
    """What a search may find. No point counts as nearer than its floor; infinity excludes it."""

    floors: Floats  # (tiles * LEAF,) on the screen
    node_floors: Floats  # (nodes, 2) least and greatest
    node_groups: Ints  # (nodes, 2) least and greatest


def new_packet(tree: KDTree) -> Packet:
    shape, dtype = tree.tiles.shape[1:], tree.tiles.dtype
    return Packet(
        queries=np.empty(shape[::-1]),
        radii=np.empty(LEAF),
        incumbents=np.empty(LEAF, np.int32),
        columns=np.zeros(shape, dtype),
        rows=np.empty(shape[::-1], dtype),
        codes=tree.codes and empty_codes(LEAF, np.zeros(shape[0])),
        limits=np.empty(LEAF, dtype),
        errors=np.empty(LEAF),
        groups=np.empty(LEAF, np.int32),
        stack=np.empty(MOST_DEPTH, np.int64),
    )


def new_targets(tree: KDTree, floors: Floats | None = None) -> Targets:
    """Every point, or each with its floor as a reduced distance."""
    screened = np.empty(len(tree.tiles) * LEAF, tree.tiles.dtype)
    _screen_floors(np.zeros(len(tree.points)) if floors is None else floors, tree.screen, screened)
    node_floors = node_ranges(screened, tree.right)
    return Targets(screened, node_floors, np.zeros(node_floors.shape, np.int32))


def block_queries(tree: KDTree, k: int = 1) -> int:
    """How many queries make one task: whole packets, and a short wait for Ctrl-C."""
    count, columns = tree.points.shape
    work = columns * min(count, 4 * LEAF * 3 ** min(columns, 20))  # in the leaves near a query
    work += k * _NEIGHBOUR_WORK
    least, most = _TASK_WORK
    queries = min(max(count // 8, least // work), most // work, _TASK_QUERIES)
    return max(1, queries // LEAF) * LEAF


@kernel
def _screen_floors(floors: Floats, screen: TreeScreen, screened: Floats) -> None:
    for point in range(len(screened)):
        floor = floors[point] if point < len(floors) else np.inf
        screened[point] = min(floor * screen.unit, screen.max_limit) if floor < np.inf else floor


@kernel(inline=True)
def set_query(tree: KDTree, packet: Packet, lane: int, queries: Floats, query: int) -> None:
    """Put a query in a lane."""
    screen, offset = tree.screen, 0.0
    for column in range(queries.shape[1]):
        packet.queries[lane, column] = queries[query, column]
        value = (queries[query, column] - screen.centre[column]) * screen.scale
        value = min(max(value, -screen.max_coordinate), screen.max_coordinate)
        packet.columns[column, lane] = packet.rows[lane, column] = value
        offset = accumulate(offset, value, tree.norm)
    packet.errors[lane] = unreduced(offset, tree.norm) * screen.error_rate + screen.least_error
    packet.incumbents[lane], packet.groups[lane] = NO_POINT, _NO_GROUP
    encode_row(packet.rows, lane, packet.codes)


@kernel(inline=True)
def set_radius(tree: KDTree, packet: Packet, lane: int, radius: float) -> None:
    """Make this lane accept every point at a reduced distance of `radius` or less."""
    reach = unreduced(radius * tree.screen.unit, tree.norm) + packet.errors[lane]
    limit = reduced(reach, tree.norm) * tree.screen.error_factor
    packet.radii[lane], packet.limits[lane] = radius, min(limit, tree.screen.max_limit)


@kernel(inline=True)
def certain_limit(tree: KDTree, packet: Packet, lane: int, radius: float) -> float:
    """A point that the screen puts nearer than this is certainly within `radius`."""
    reach = unreduced(radius * tree.screen.unit / tree.screen.error_factor, tree.norm)
    return reduced(max(reach - packet.errors[lane], 0.0), tree.norm) / tree.screen.error_factor


@kernel(inline=True)
def start_traversal(tree: KDTree, packet: Packet, count: int) -> int:
    """Stack the path to the first query's leaf, and finish unused lanes. Returns the depth."""
    for lane in range(count, LEAF):
        packet.limits[lane] = FINISHED
    node = depth = 0
    while tree.right[node] >= 0:
        node, packet.stack[depth] = _children(tree, packet, node)
        depth += 1
    packet.stack[depth] = node
    return depth + 1


@kernel(inline=True)
def next_tile(tree: KDTree, targets: Targets, packet: Packet, depth: int) -> tuple[int, int, int]:
    """The next tile to search, the lanes that need it as bits (0 at the end), and the depth."""
    limits, groups = load(packet.limits, 0, LEAF), load(packet.groups, 0, LEAF)
    certain = minimum(limits, reduced(tree.screen.max_coordinate, tree.norm)) * _CERTAIN_SHARE
    while depth:
        depth -= 1
        node = packet.stack[depth]
        lanes = lane_bits(limits >= targets.node_floors[node, 0])
        if targets.node_groups[node, 0] == targets.node_groups[node, 1]:
            lanes &= lane_bits(groups != targets.node_groups[node, 0])
        if not lanes:
            continue
        distances = _box_distances(tree, packet, node)
        lanes &= lane_bits(distances <= limits)
        if lanes and tree.right[node] >= 0:
            if lanes & lane_bits(distances < certain) or _may_improve(tree, packet, node, lanes):
                packet.stack[depth + 1], packet.stack[depth] = _children(tree, packet, node)
                depth += 2
        elif lanes:
            lanes = _within_reach(tree.codes, ~tree.right[node], packet.codes, packet.limits, lanes)
            if lanes:
                return ~tree.right[node], lanes, depth
    return 0, 0, 0


@kernel(inline=True)
def screen_tile(tree: KDTree, targets: Targets, tile: int, packet: Packet, lane: int) -> Vector:
    """Distances on the screen from one query to each point of a tile."""
    tiles, query = tree.tiles, packet.rows[lane]
    # Two sums, so that neither waits on its own last step.
    evens = odds = splat(tiles.dtype.type(0), LEAF)
    for pair in range(len(query) // 2):
        even, odd = 2 * pair, 2 * pair + 1
        evens = _add(evens, load(tiles, (tile, even, 0), LEAF) - query[even], tree.norm)
        odds = _add(odds, load(tiles, (tile, odd, 0), LEAF) - query[odd], tree.norm)
    if len(query) % 2:
        last = len(query) - 1
        evens = _add(evens, load(tiles, (tile, last, 0), LEAF) - query[last], tree.norm)
    return maximum(_combine(evens, odds, tree.norm), load(targets.floors, tile * LEAF, LEAF))


@kernel(inline=True)
def take_closest(screened: Vector, limit: float) -> tuple[int, Vector]:
    """The lanes with the least distance, as bits (0 if it is past `limit`), and what is left."""
    closest = least(screened)
    if closest > limit:
        return 0, screened
    taken = screened == closest
    return lane_bits(taken), select(taken, np.inf, screened)


@kernel(inline=True)
def _within_reach(
    codes: TiledCodes | None, tile: int, queries: Any, limits: Floats, lanes: int
) -> int:
    """Those of `lanes` whose query may be within its limit of the tile, on the 16-bit screen."""
    if codes is None:
        return lanes
    lengths, kept = load(codes.lengths, (tile, 0), LEAF), 0
    while lanes:  # two queries at a time share each load of the tile
        one = lowest_bit(lanes)
        lanes &= lanes - 1
        other = lowest_bit(lanes) if lanes else one
        lanes &= lanes - 1
        ones = others = splat(np.int32(queries.error), LEAF)
        for word in range(codes.words.shape[1]):
            points = load(codes.words, (tile, word, 0), LEAF)
            ones += pair_products(points, splat(queries.words[one, word], LEAF))
            others += pair_products(points, splat(queries.words[other, word], LEAF))
        first = squared_lower_bounds(ones, lengths, queries.lengths[one]) <= limits[one]
        second = squared_lower_bounds(others, lengths, queries.lengths[other]) <= limits[other]
        kept |= (lane_bits(first) != 0) << one | (lane_bits(second) != 0) << other
    return kept


@kernel(inline=True)
def _box_distances(tree: KDTree, packet: Packet, node: int) -> Vector:
    sums = splat(tree.boxes.dtype.type(0), LEAF)
    for column in range(len(packet.columns)):
        values = load(packet.columns, (column, 0), LEAF)
        inside = minimum(maximum(values, tree.boxes[node, 0, column]), tree.boxes[node, 1, column])
        sums = _add(sums, values - inside, tree.norm)
    return sums


@kernel(inline=True)
def _may_improve(tree: KDTree, packet: Packet, node: int, lanes: int) -> bool:
    """Decide in float64 whether any of `lanes` may find a point in a node at its very limit.

    If one column has a huge jump, such as a code for a missing value, then on the screen all the
    points beyond the jump are at the same distance.
    """
    lows, highs = tree.bounds[node, 0], tree.bounds[node, 1]
    while lanes:
        lane, distance = lowest_bit(lanes), 0.0
        lanes &= lanes - 1
        for column in range(len(lows)):
            value = packet.queries[lane, column]
            inside = min(max(value, lows[column]), highs[column])
            distance = accumulate(distance, inside - value, tree.norm)
        if ranks_before(distance, lows, packet.radii[lane], packet.incumbents[lane], tree.points):
            return True
    return False


@kernel(inline=True)
def _add(sums: Vector, differences: Vector, norm: Norm) -> Vector:
    """As `accumulate`, for vectors on the screen."""
    if norm is None:
        return fma(differences, differences, sums)
    return _combine(sums, absolute(differences), norm)


@kernel(inline=True)
def _combine(one: Vector, other: Vector, norm: Norm) -> Vector:
    """The reduced distance over two sets of columns."""
    if norm is None:
        return one + other
    return maximum(one, other) if isinstance(norm, float) else one + other


@kernel(inline=True)
def _children(tree: KDTree, packet: Packet, node: int) -> tuple[int, int]:
    """The child on the first query's side, then the other."""
    right, axis = tree.right[node], tree.axis[node]
    if packet.columns[axis, 0] < tree.boxes[right, 0, axis]:
        return node + 1, right
    return right, node + 1
