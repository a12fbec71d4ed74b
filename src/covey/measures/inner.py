"""Which rows lie deep inside their cluster, and which lie far outside it."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.arrays import NOISE, Floats, Ints, Mask
from covey.compute.checks import check_labels, check_number, check_rows
from covey.compute.kernel import kernel
from covey.compute.rounding import SUM_ROUNDING
from covey.compute.threads import map_blocks, map_threads
from covey.engines.choose import open_rows
from covey.engines.rows import Part, Rows
from covey.errors import CoveyError
from covey.measures.labelled import codes_of, open_labels, take_rows
from covey.measures.members import Members, Strata

_BLOCK_VALUES = 2**20
_ROUNDING = 1 + SUM_ROUNDING  # keeps a row that is exactly on the limit inside it
_MAD_TO_DEVIATION = 1.4826
_MEASURED = "distances to centres"  # in a part's scratch, from one pass to the next


class _Centres(NamedTuple):
    """Each is an anchor plus a small offset, since a mean near 1e12 would be rounded."""

    anchors: Floats
    offsets: Floats


def inner_points(X: Any, labels: Any, factor: float = 1.2, *, centres: Any = None) -> Mask:
    """Mark the rows within `factor` times their cluster's mean distance from its centre.

    `centres` has a row for each cluster, in the sorted order of the labels. The default is the
    clusters' means. Noise (-1) is never inner.
    """
    factor = check_number(factor, "factor")
    rows = open_rows(X)
    codes, strata = open_labels(rows, labels)
    held = _centres(rows, codes, strata, centres)
    means = sum(rows.gather(_distance_sums, codes, held)) / strata.sizes
    return rows.per_row(_part_within, codes, held, means * (factor * _ROUNDING), dtype=bool)


def centre_distances(X: Any, labels: Any, centres: Any = None) -> Floats:
    """Each row's distance from its cluster's centre, as `inner_points` sees it. Noise gets 0."""
    rows = open_rows(X)
    codes, strata = open_labels(rows, labels)
    held = _centres(rows, codes, strata, centres)
    return rows.per_row(_part_distances, codes, held, dtype=np.float64)


def outliers(X: Any, labels: Any, factor: float = 5.0) -> Mask:
    """Mark the rows that lie far outside their cluster. Noise (-1) is in none, and is not marked.

    Distances are from the cluster's median, column by column. A row is marked when its distance
    exceeds the median distance by `factor` robust standard deviations. Only medians set that
    limit, so outliers cannot hide by moving it unless they are about half of the cluster.
    """
    factor = check_number(factor, "factor")
    values = check_rows(X)
    codes, k = check_labels(labels, len(values))
    members = Members.of(codes, k)
    marks = np.zeros(len(values), bool)

    def mark(cluster: int) -> None:
        positions = members[cluster]
        columns = np.empty((values.shape[1], len(positions)))
        run = 1 + _BLOCK_VALUES // len(columns)  # so that a large cluster is copied only once
        for start in range(0, len(positions), run):
            columns[:, start : start + run] = values.take(positions[start : start + run], axis=0).T
        columns -= columns[:, :1].copy()  # so that a large common offset costs no digits
        for some in np.array_split(columns, min(len(columns), 1 + columns.size // _BLOCK_VALUES)):
            some -= _median(some)[:, None]
        distances = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        marks[positions] = distances > _outlier_limit(distances, factor) * _ROUNDING

    map_threads(mark, np.flatnonzero(members.sizes > 2).tolist())
    return marks


def _outlier_limit(distances: Floats, factor: float) -> float:
    typical = _median(distances)
    if typical == 0:  # most rows are copies of one, so only the rest can give a scale
        return factor * float(np.quantile(distances, 0.9, method="lower"))
    deviation = _MAD_TO_DEVIATION * _median(np.abs(distances - typical))
    # On a grid most distances are equal. In a small cluster they are often close by chance.
    least = typical * max(0.1, 6 / len(distances))
    return float(typical + factor * max(deviation, least))


def _median(values: Floats) -> Floats:
    """Along the last axis. One selection is several times faster than np.median's two."""
    half, is_odd = divmod(values.shape[-1], 2)
    parted = np.partition(values, half)
    upper = parted[..., half]
    return upper if is_odd else (parted[..., :half].max(axis=-1) + upper) / 2


def _centres(rows: Rows, codes: Any, strata: Strata, centres: Any) -> _Centres:
    if centres is None:
        anchors = take_rows(rows, strata.locate(strata.bounds[:-1]))
        sums = sum(rows.gather(_offset_sums, codes, anchors))
        return _Centres(anchors, sums / strata.sizes[:, None])
    anchors = check_rows(centres, "centres").astype(np.float64)
    if anchors.shape != (len(strata.sizes), rows.shape[1]):
        raise CoveyError(
            f"centres has shape {anchors.shape}, but there are {len(strata.sizes)} clusters and "
            f"{rows.shape[1]} columns."
        )
    return _Centres(anchors, np.zeros(anchors.shape))


def _offset_sums(part: Part, codes: Ints, anchors: Floats) -> Floats:
    labels = codes_of(part, codes)

    def add(start: int, stop: int) -> Floats:
        sums = np.zeros(anchors.shape)
        _add_offsets(part.values[start:stop], labels[start:stop], anchors, sums)
        return sums

    block = max(_BLOCK_VALUES // anchors.shape[1], 8 * len(anchors))
    first, *rest = map_blocks(add, len(part.values), block)
    return sum(rest, first)


def _part_distances(part: Part, codes: Ints, centres: _Centres) -> Floats:
    labels = codes_of(part, codes)
    distances = np.zeros(len(part.values))

    def measure(start: int, stop: int) -> None:
        block = slice(start, stop)
        _measure(part.values[block], labels[block], *centres, distances[block])

    map_blocks(measure, len(distances), 1 + _BLOCK_VALUES // part.values.shape[1])
    return distances


def _distance_sums(part: Part, codes: Ints, centres: _Centres) -> np.ndarray:
    distances = _part_distances(part, codes, centres)
    part.scratch[_MEASURED] = centres, distances
    return np.bincount(codes_of(part, codes) + 1, distances, len(centres.anchors) + 1)[1:]


def _part_within(part: Part, codes: Ints, centres: _Centres, limits: Floats) -> Mask:
    measured_from, distances = part.scratch.pop(_MEASURED, (None, None))
    if measured_from is not centres:
        distances = _part_distances(part, codes, centres)
    inner = np.empty(len(distances), bool)
    _mark_within(distances, codes_of(part, codes), limits, inner)
    return inner


@kernel
def _add_offsets(values: Floats, labels: Ints, anchors: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        cluster = labels[row]
        if cluster != NOISE:
            for column in range(values.shape[1]):
                sums[cluster, column] += values[row, column] - anchors[cluster, column]


@kernel
def _measure(
    values: Floats, labels: Ints, anchors: Floats, offsets: Floats, distances: Floats
) -> None:
    for row in range(len(values)):
        cluster = labels[row]
        if cluster != NOISE:
            squared = 0.0
            for column in range(values.shape[1]):
                gap = values[row, column] - anchors[cluster, column] - offsets[cluster, column]
                squared += gap * gap
            distances[row] = math.sqrt(squared)


@kernel
def _mark_within(distances: Floats, labels: Ints, limits: Floats, inner: Mask) -> None:
    for row in range(len(labels)):
        inner[row] = labels[row] != NOISE and distances[row] <= limits[labels[row]]
