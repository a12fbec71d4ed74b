"""Exact quantiles of columns that no one machine holds.

One pass counts the values below each of many edges, which puts a wanted rank between two of them.
The next fetches the values in that cell or, if there are too many, some of them as new edges.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.engines.dask.rows import fold

_EDGES = 2048
_MAX_FETCHED = 20_000  # of one cell

# Gives a Delayed `task(columns, argument)` for the sorted values of each partition's columns.
Pass = Callable[[Callable[..., Any], Any], list[Any]]


class _Cell(NamedTuple):
    """The values of a column that lie strictly between two edges."""

    column: int
    low: float
    high: float
    first_rank: int
    step: int  # fetch one value in so many


def exact_quantiles(
    run: Pass, samples: list[Floats], counts: list[int], levels: Sequence[float]
) -> Floats:
    """(columns, levels), as np.quantile gives. Each column's sample only makes the search short."""
    fractional_ranks = np.outer(np.array(counts) - 1, levels)
    ranks = np.stack([np.floor(fractional_ranks), np.ceil(fractional_ranks)]).astype(np.int64)
    wanted = {(c, rank) for c in range(len(counts)) for rank in ranks[:, c].ravel().tolist()}
    found = _order_statistics(run, [_as_edges(sample) for sample in samples], wanted)
    lower, upper = np.array(
        [[[found[c, r] for r in row] for c, row in enumerate(s)] for s in ranks]
    )
    return lower + (upper - lower) * (fractional_ranks - ranks[0])


def _order_statistics(
    run: Pass, edges: list[Floats], wanted: set[tuple[int, int]]
) -> dict[tuple[int, int], float]:
    found: dict[tuple[int, int], float] = {}
    while unknown := sorted(wanted - set(found)):
        tallies, cells = fold(_add, run(_count, edges)), {}
        for column, rank in unknown:
            below, up_to = tallies[column]
            above = up_to.searchsorted(rank, "right")
            if below[above] <= rank:
                found[column, rank] = edges[column][above]
            else:
                first, (low, high) = up_to[above - 1], edges[column][above - 1 : above + 1]
                step = -((first - below[above]) // _MAX_FETCHED)
                cells[column, rank] = _Cell(column, low, high, first, step)
        distinct = sorted(set(cells.values()))
        fetched = fold(_join, run(_fetch, distinct)) if cells else []
        for (column, rank), cell in cells.items():
            values = fetched[distinct.index(cell)]
            if cell.step == 1:
                found[column, rank] = np.sort(values)[rank - cell.first_rank]
            else:
                edges[column] = np.union1d(edges[column], _as_edges(values))
    return found


def _as_edges(values: Floats) -> Floats:
    return np.unique([-np.inf, *np.sort(values)[:: len(values) // _EDGES + 1], np.inf])


def _count(columns: list[Floats], edges: list[Floats]) -> list[Ints]:
    return [
        np.stack([values.searchsorted(own, "left"), values.searchsorted(own, "right")])
        for values, own in zip(columns, edges, strict=True)
    ]


def _fetch(columns: list[Floats], cells: list[_Cell]) -> list[Floats]:
    fetched = []
    for cell in cells:
        values = columns[cell.column]
        inside = values[values.searchsorted(cell.low, "right") : values.searchsorted(cell.high)]
        # From the middle of a step, so that a partition with few such values gives their median.
        fetched.append(inside[min(cell.step, len(inside)) // 2 :: cell.step].copy())
    return fetched


def _add(results: list[list[Ints]]) -> list[Any]:
    return [sum(each) for each in zip(*results, strict=True)]


def _join(results: list[list[Floats]]) -> list[Floats]:
    return [np.concatenate(each) for each in zip(*results, strict=True)]
