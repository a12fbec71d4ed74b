"""Orders points into a k-d tree whose every leaf, but the last, is one full tile.

Nodes are numbered depth first, so a node's left child follows it. Full leaves fix the size of
each subtree in advance, and threads can build theirs side by side.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_threads

LEAF = 32  # points in a leaf's tile; fixed, so that the tree is the same on every processor
MOST_DEPTH = 256  # each child gets at least an eighth of its parent's tiles

_SAMPLE = 32
_SUBTREE_POINTS = 2**14


class Splits(NamedTuple):
    order: Ints  # (points,) the row at each position
    right: Ints  # (nodes,) the right child, or ~tile for a leaf
    axis: Ints  # (nodes,) the column that separates the children


def split_points(points: Floats, rows: Ints) -> Splits:
    """Arrange the float64 `points[rows]`."""
    nodes = 2 * -(-len(rows) // LEAF) - 1
    splits = Splits(rows.copy(), np.empty(nodes, np.int64), np.zeros(nodes, np.int64))
    keys = np.empty(len(rows))

    def grow(span: tuple[int, int, int]) -> list[list[int]]:
        stack = np.empty((MOST_DEPTH, 3), np.int64)
        stack[0] = span
        left = _grow(points, splits, keys, np.empty((2, points.shape[1])), stack)
        return stack[:left].tolist()

    spans: list = [(0, 0, len(rows))]
    while spans:
        spans = [child for children in map_threads(grow, spans) for child in children]
    return splits


@kernel
def _grow(points: Floats, splits: Splits, keys: Floats, moments: Floats, stack: Ints) -> int:
    """Build the subtree (node, start, stop) on the stack, or split it once if it is large.

    Returns how many subtrees are left on the stack.
    """
    depth = 1
    while depth:
        depth -= 1
        node, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        if stop - start <= LEAF:
            splits.right[node] = ~(start // LEAF)
            continue
        axis, mean = _most_varied_axis(points, splits.order[start:stop], moments)
        middle = start + _split(points, axis, mean, splits.order[start:stop], keys[start:stop])
        right = node + 2 * ((middle - start) // LEAF)
        splits.right[node], splits.axis[node] = right, axis
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = right, middle, stop
        stack[depth + 1, 0], stack[depth + 1, 1], stack[depth + 1, 2] = node + 1, start, middle
        depth += 2
        if stop - start > _SUBTREE_POINTS:
            break
    return depth


@kernel(inline=True)
def _most_varied_axis(points: Floats, rows: Ints, moments: Floats) -> tuple[int, float]:
    """The column that varies most in a sample of `rows`, and its mean."""
    sums, squares, base = moments[0], moments[1], points[rows[0]]
    for column in range(len(base)):
        sums[column] = squares[column] = 0.0
    for pick in range(_SAMPLE):
        point = points[rows[pick * len(rows) // _SAMPLE]]
        for column in range(len(base)):
            difference = point[column] - base[column]
            sums[column] += difference
            squares[column] += difference * difference
    axis, widest = 0, -1.0
    for column in range(len(base)):
        spread = squares[column] - sums[column] * sums[column] / _SAMPLE
        if spread > widest:
            axis, widest = column, spread
    return axis, base[axis] + sums[axis] / _SAMPLE


@kernel(inline=True)
def _split(points: Floats, axis: int, mean: float, rows: Ints, keys: Floats) -> int:
    """Put the lesser rows first, up to the whole tile nearest `mean`. Returns how many."""
    for position in range(len(rows)):
        keys[position] = points[rows[position], axis]
    edge = partition(keys, rows, 0, len(rows), mean)
    tiles = (len(rows) + LEAF - 1) // LEAF
    fewest = (tiles + 7) // 8
    target = LEAF * min(max((edge + LEAF // 2) // LEAF, fewest), tiles - fewest)
    start, stop = (edge, len(rows)) if edge <= target else (0, edge)
    split_at(keys, rows, start, stop, target)
    return target


@kernel(inline=True)
def partition(keys: Floats, rows: Ints | None, start: int, stop: int, pivot: float) -> int:
    """Move the keys below `pivot` to the front of start..stop. Returns where the rest begin.

    `rows`, if given, move with their keys. The loop has no branch to mispredict.
    """
    edge = np.uint64(start)
    for position in range(np.uint64(start), np.uint64(stop)):
        key = keys[position]
        keys[position], keys[edge] = keys[edge], key
        if rows is not None:
            rows[position], rows[edge] = rows[edge], rows[position]
        edge += np.uint64(key < pivot)
    return int(np.int64(edge))


@kernel(inline=True)
def split_at(keys: Floats, rows: Ints | None, start: int, stop: int, target: int) -> None:
    """Quickselect: no key in start..target will exceed any in target..stop."""
    while start < target < stop:
        # A pseudo-random pivot, because keys often come sorted or in a pattern.
        pivot = keys[start + (start * 40503 + stop * 2654435761 >> 8) % (stop - start)]
        edge = partition(keys, rows, start, stop, pivot)
        if edge == start:  # the pivot is the least key, so set aside all that equal it
            edge = min(partition(keys, rows, start, stop, np.nextafter(pivot, np.inf)), target)
        start, stop = (edge, stop) if edge <= target else (start, edge)
