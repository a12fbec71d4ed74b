"""Exact DBSCAN on Dask: split space into overlapping cells, cluster each, and merge the clusters.

A cell is clustered with every row within two eps of it. Rows within one eps then have all their
neighbours there, so the cell's own rows get the right core status and links with no exchange.
"""

from typing import Any, NamedTuple

import dask
import numpy as np

from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.parameters import check_count, check_number
from covey.core.threads import limit_threads
from covey.engines.dask.rows import DaskRows
from covey.engines.rows import Part
from covey.geometry.metrics import NORMS, embed, norm_of, to_embedded
from covey.geometry.union_find import connected_groups
from covey.methods.dbscan import dbscan

_SAMPLE_ROWS_PER_CELL = 500
_OVERLAP = 2 * (1 + 1e-9)  # in eps, with room for rounding


class Split(NamedTuple):
    """A plane across one column. Each side is another split, or None for a cell."""

    column: int
    value: float
    below: "Split | None"
    above: "Split | None"


class _CellRows(NamedTuple):
    """The rows of one cell, or the batch of them that one part sends."""

    values: Floats
    weights: Floats
    positions: Ints
    own: Mask  # lies in the cell, and not merely near it
    shared: Mask  # was sent to another cell too


class _CellClusters(NamedTuple):
    """What the merge needs to know about one cell's clusters."""

    first_cores: Ints  # the position of each local cluster's first core row
    positions: Ints  # of the shared core rows
    labels: Ints  # likewise


def dbscan_in_cells(rows: DaskRows, eps: float, min_samples: int, metric: Any) -> tuple[Any, Any]:
    """Lazy arrays of each row's label, numbered as `dbscan` does, and whether it is core.

    They outlive the cluster, but each use computes them again unless `rows.hold` keeps them.
    """
    eps = check_number(eps, "eps", strict=True)
    min_samples = check_count(min_samples, "min_samples")
    if norm_of(metric) is None:
        raise CoveyError(
            f"DBSCAN on Dask takes the metrics {', '.join(NORMS)}. Precomputed distances and the "
            "other metrics need the local engine: pass a NumPy array."
        )
    overlap = _OVERLAP * to_embedded(eps, metric)
    count = min(rows.shape[0], _SAMPLE_ROWS_PER_CELL * len(rows.lengths))
    drawn = np.sort(np.random.default_rng(0).choice(rows.shape[0], count, replace=False))
    plan = plan_splits(embed(rows.take(drawn)[0], metric), len(rows.lengths), overlap)
    cell_count = len(route(plan, np.empty((0, rows.shape[1] + 1)), overlap))

    send = dask.delayed(_send, nout=cell_count)
    batches = [list(send(part, plan, overlap, metric)) for part in rows.lazy_parts]
    cluster = dask.delayed(_cluster_cell, nout=len(batches) + 1)
    cells = [cluster(list(sent), eps, min_samples, metric) for sent in zip(*batches, strict=True)]
    clusters, *replies = zip(*cells, strict=True)
    numbers = dask.delayed(_merge)(list(clusters))
    answers = [
        dask.delayed(_receive)(numbers, start, length, *reply)
        for reply, start, length in zip(replies, rows.starts, rows.lengths, strict=False)
    ]
    labels, core = ([answer[field] for answer in answers] for field in (0, 1))
    return rows.join(labels, np.int64), rows.join(core, bool)


def plan_splits(sample: Floats, cells: int, overlap: float) -> Split | None:
    """Up to `cells` cells with about as many rows each, however skewed the rows are."""
    if cells == 1 or len(sample) < 2:
        return None
    low, high = np.quantile(sample, [0.1, 0.9], axis=0)
    column = int(np.argmax(high - low))
    if high[column] - low[column] <= overlap:  # both sides would get nearly every row
        return None
    value = float(np.quantile(sample[:, column], cells // 2 / cells))
    is_below = sample[:, column] <= value
    below = plan_splits(sample[is_below], cells // 2, overlap)
    return Split(column, value, below, plan_splits(sample[~is_below], cells - cells // 2, overlap))


def route(plan: Split | None, points: Floats, overlap: float) -> list[tuple[Ints, Mask]]:
    """For each cell, the points within `overlap` of it, and which of them are its own."""

    def descend(split: Split | None, near: Ints, own: Mask) -> list[tuple[Ints, Mask]]:
        if split is None:
            return [(near, own)]
        past = points[near, split.column] - np.float64(split.value)
        below, above = past <= overlap, past >= -overlap
        cells = descend(split.below, near[below], (own & (past <= 0))[below])
        return cells + descend(split.above, near[above], (own & (past > 0))[above])

    return descend(plan, np.arange(len(points)), np.ones(len(points), bool))


def _send(part: Part, plan: Split | None, overlap: float, metric: str) -> list[_CellRows]:
    routes = route(plan, embed(part.values, metric), overlap)
    shared = np.bincount(np.concatenate([near for near, _ in routes])) > 1
    weights = np.ones(len(shared)) if part.weights is None else part.weights
    return [
        _CellRows(part.values[near], weights[near], part.start + near, own, shared[near])
        for near, own in routes
    ]


def _cluster_cell(batches: list[_CellRows], eps: float, min_samples: int, metric: str) -> list[Any]:
    """The cell's clusters, then for each part its rows' positions, local labels and core status."""
    cell = _CellRows(*map(np.concatenate, zip(*batches, strict=True)))
    labels: Ints = np.empty(0, np.int64)
    core: Mask = np.empty(0, bool)
    if len(cell.values):
        with limit_threads(1):
            fit = dbscan(cell.values, eps, min_samples, weights=cell.weights, metric=metric)
        labels, core = fit.labels, fit.core
    firsts = cell.positions[core][np.unique(labels[core], return_index=True)[1]]
    shared_core = core & cell.shared
    clusters = _CellClusters(firsts, cell.positions[shared_core], labels[shared_core])
    ends = np.cumsum([np.count_nonzero(batch.own) for batch in batches[:-1]], dtype=np.int64)
    replies = (np.split(each[cell.own], ends) for each in (cell.positions, labels, core))
    return [clusters, *zip(*replies, strict=True)]


def _merge(cells: list[_CellClusters]) -> list[Ints]:
    """For each cell, the final number of each local cluster, and last that of noise."""
    offsets = np.cumsum([0, *(len(cell.first_cores) for cell in cells)])
    firsts, positions, _ = map(np.concatenate, zip(*cells, strict=True))
    clusters = np.concatenate([cell.labels + at for cell, at in zip(cells, offsets, strict=False)])
    # Local clusters that hold the same core row are one.
    order = np.argsort(positions)
    same = np.flatnonzero(np.diff(positions[order]) == 0)
    groups = connected_groups(clusters[order[np.column_stack([same, same + 1])]], offsets[-1])
    earliest = firsts.copy()
    np.minimum.at(earliest, groups, firsts)
    numbers = np.unique(earliest[groups], return_inverse=True)[1]
    return [np.append(each, NOISE) for each in np.split(numbers, offsets[1:-1])]


def _receive(numbers: list[Ints], start: int, length: int, *replies: Any) -> tuple[Ints, Mask]:
    labels, core = np.empty(length, np.int64), np.empty(length, bool)
    for (positions, local_labels, is_core), final in zip(replies, numbers, strict=True):
        labels[positions - start], core[positions - start] = final[local_labels], is_core
    return labels, core
