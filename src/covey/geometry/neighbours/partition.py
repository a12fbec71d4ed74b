"""Quickselect, without a branch to mispredict. `rows`, if given, move with their keys."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel


@kernel(inline=True)
def partition(keys: Floats, rows: Ints | None, start: int, stop: int, pivot: float) -> int:
    """Move the keys below `pivot` to the front of start..stop. Returns where the rest begin."""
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
    """Arrange start..stop so that no key before `target` exceeds any from there on."""
    while start < target < stop:
        # A scrambled position, as keys often come sorted or in a pattern.
        pivot = keys[start + (start * 40503 + stop * 2654435761 >> 8) % (stop - start)]
        edge = partition(keys, rows, start, stop, pivot)
        if edge == start:  # the pivot is the least key, so set aside all that equal it
            edge = min(partition(keys, rows, start, stop, np.nextafter(pivot, np.inf)), target)
        start, stop = (edge, stop) if edge <= target else (start, edge)
