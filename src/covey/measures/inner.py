"""Which rows lie deep inside their cluster."""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import NOISE, SUM_ROUNDING, Floats, Ints, Mask
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.parameters import check_number
from covey.core.threads import map_blocks
from covey.engines.choose import open_rows
from covey.engines.rows import Part, Rows
from covey.geometry.moments import own_centre_distances
from covey.measures.members import Strata, codes_of, open_labels, take_rows

_BLOCK_VALUES = 2**20
_MEASURED = "distances to centres"  # in a part's scratch, from one pass to the next


class _AnchoredCentres(NamedTuple):
    """Each centre is one of its rows plus an offset, since a mean far from 0 would lose digits."""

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
    found = _centres(rows, codes, strata, centres)
    means = sum(rows.gather(_distance_sums, codes, found)) / strata.sizes
    return rows.per_row(_mark_inner, codes, found, inner_limit(means, factor), dtype=bool)


def inner_limit(mean_distances: Floats, factor: float) -> Floats:
    """The greatest distance of an inner row. One that is exactly on the limit stays inside."""
    return mean_distances * (factor * (1 + SUM_ROUNDING))


def _centres(rows: Rows, codes: Any, strata: Strata, centres: Any) -> _AnchoredCentres:
    if centres is None:
        anchors = take_rows(rows, strata.locate(strata.bounds[:-1]))
        sums = sum(rows.gather(_offset_sums, codes, anchors))
        return _AnchoredCentres(anchors, sums / strata.sizes[:, None])
    anchors = check_rows(centres, "centres").astype(np.float64)
    if anchors.shape != (len(strata.sizes), rows.shape[1]):
        raise CoveyError(
            f"centres has shape {anchors.shape}, but there are {len(strata.sizes)} clusters and "
            f"{rows.shape[1]} columns."
        )
    return _AnchoredCentres(anchors, np.zeros(anchors.shape))


def _offset_sums(part: Part, codes: Ints, anchors: Floats) -> Floats:
    labels = codes_of(part, codes)

    def add(start: int, stop: int) -> Floats:
        sums = np.zeros(anchors.shape)
        _add_offsets(part.values[start:stop], labels[start:stop], anchors, sums)
        return sums

    block = max(_BLOCK_VALUES // anchors.shape[1], 8 * len(anchors))
    first, *rest = map_blocks(add, len(part.values), block)
    return sum(rest, first)


def _distance_sums(part: Part, codes: Ints, centres: _AnchoredCentres) -> np.ndarray:
    distances = own_centre_distances(part.values, codes_of(part, codes), *centres)
    part.scratch[_MEASURED] = centres, distances
    return np.bincount(codes_of(part, codes) + 1, distances, len(centres.anchors) + 1)[1:]


def _mark_inner(part: Part, codes: Ints, centres: _AnchoredCentres, limits: Floats) -> Mask:
    labels = codes_of(part, codes)
    measured_from, distances = part.scratch.pop(_MEASURED, (None, None))
    if measured_from is not centres:
        distances = own_centre_distances(part.values, labels, *centres)
    return distances <= np.append(limits, -1)[labels]  # noise, -1, gets the last limit


@kernel
def _add_offsets(values: Floats, labels: Ints, anchors: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        cluster = labels[row]
        if cluster != NOISE:
            for column in range(values.shape[1]):
                sums[cluster, column] += values[row, column] - anchors[cluster, column]
