"""HDBSCAN with missing data: rows that hold NaN or infinity, and distances that are not known."""

from typing import Any

import numpy as np

from covey.core.arrays import Ints
from covey.core.checks import is_sparse, stored_values
from covey.core.errors import CoveyError, warn
from covey.core.extremes import value_range
from covey.geometry.spanning_tree import SpanningTree

HAS_INFINITY, HAS_NAN = -2, -3  # scikit-learn's labels for such rows


def flag_rows(values: Any) -> Ints:
    """HAS_NAN or HAS_INFINITY for each dense or sparse row that is not finite, and 0 otherwise."""
    flags, cells = np.zeros(values.shape[0], np.int64), stored_values(values)
    if value_range(cells)[1] == np.inf:  # as it is for NaN too
        for flag, is_flagged in ((HAS_INFINITY, np.isinf), (HAS_NAN, np.isnan)):
            found = np.flatnonzero(is_flagged(cells))
            if is_sparse(values):
                flags[values.indptr.searchsorted(found, "right") - 1] = flag
            else:
                flags[found // values.shape[1]] = flag
    return flags


def attach_flagged_rows(tree: SpanningTree, flags: Ints) -> SpanningTree:
    """Extend the tree of the finite rows to all rows, with an infinite edge to each flagged one."""
    finite, flagged = np.flatnonzero(flags == 0), np.flatnonzero(flags)
    core_distances = np.full(len(flags), np.inf)
    core_distances[finite] = tree.core_distances
    extra = np.column_stack([np.full_like(flagged, finite[0]), flagged])
    lengths = np.append(tree.lengths, np.full(len(flagged), np.inf))
    return SpanningTree(np.vstack([finite[tree.edges], extra]), lengths, core_distances)


def fill_unknown_edges(tree: SpanningTree, max_distance: float, is_graph: bool) -> SpanningTree:
    """Set each infinite edge to `max_distance`, or to the longest known edge if that is longer.

    With a `max_distance` of 0 they stay infinite. As in scikit-learn, that is an error for a sparse
    neighbour graph, where it usually means that too few neighbours were stored.
    """
    is_unknown = tree.lengths == np.inf
    if max_distance:
        length = tree.lengths.max(initial=max_distance, where=~is_unknown)
        return tree._replace(lengths=np.where(is_unknown, length, tree.lengths))
    if not is_unknown.any():
        return tree
    cause = f"the known distances leave {is_unknown.sum() + 1:,} separate groups of rows"
    if isolated := np.count_nonzero(tree.core_distances == np.inf):
        cause += f", and {isolated:,} row(s) have too few neighbours for min_samples"
    if is_graph:
        raise CoveyError(
            f"The neighbour graph is disconnected: {cause}. Store more neighbours for each row, "
            "or keep the groups apart with metric_params={'max_distance': np.inf}."
        )
    # It starts as scikit-learn's warning does, so that filters on that text still match.
    warn(f"The minimum spanning tree contains edge weights with value infinity: {cause}.")
    return tree
