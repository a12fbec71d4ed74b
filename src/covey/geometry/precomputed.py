"""Checks of distances that the caller has computed: a square matrix, or a sparse neighbour graph.

Errors of the size that float32 arithmetic leaves are corrected, in a copy. Larger ones are refused.
"""

from typing import Any

import numpy as np

from covey.core.arrays import LARGEST_VALUE, Floats
from covey.core.checks import (
    Sparse,
    as_csr,
    as_floats,
    as_table,
    check_finite,
    is_sparse,
    name_cell,
    stored_values,
)
from covey.core.errors import CoveyError
from covey.core.extremes import value_range
from covey.core.kernel import kernel
from covey.core.threads import map_blocks

# `1 - similarity` has errors of this size however small the distances are. Above 1 it is relative.
_ROUNDING = 1e-5
_BAND_ROWS = 64
_INFINITY_BITS = np.float64(np.inf).view(np.int64)


def check_values(X: Any, name: str = "X", *, allow_inf: bool = False) -> Floats | Sparse:
    """Distances in any shape, none negative. If allowed, infinity marks an unknown one."""
    distances = as_csr(X, name) if is_sparse(X) else as_floats(X, name)
    values = stored_values(distances)
    least, greatest = value_range(values)
    if greatest > LARGEST_VALUE:  # or some value is not finite
        known = np.where(values == np.inf, 0, values) if allow_inf else values
        least, _ = check_finite(_with_values(distances, known), name)
    if least < -_ROUNDING:
        cell = name_cell(distances, int(values.argmin()), name)
        raise CoveyError(f"Negative values in data cannot be distances: {cell} is {least:g}.")
    return _with_values(distances, np.maximum(values, 0)) if least < 0 else distances


def check_square(X: Any, name: str = "X") -> Floats | Sparse:
    """A square matrix of finite distances with a zero diagonal. It need not be symmetric."""
    matrix = _check_square_values(X, name, allow_inf=False)
    _check_diagonal(matrix, name)
    return matrix


def check_distances(X: Any, name: str = "X", *, allow_inf: bool = False) -> Floats:
    """A dense, symmetric float64 matrix with a zero diagonal. One triangle alone is mirrored."""
    matrix = _check_square_values(as_floats(X, name), name, allow_inf)
    _check_diagonal(matrix, name)
    matrix = matrix.astype(np.float64, copy=False)
    worst = max(map_blocks(lambda *band: _asymmetry(matrix, *band), len(matrix), _BAND_ROWS))
    if worst == 0 and not matrix.diagonal().any():
        return matrix
    if worst <= _ROUNDING * matrix.max(initial=1, where=matrix < np.inf):
        symmetric = np.minimum(matrix, matrix.T, order="C")
    elif not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any()):
        symmetric = np.maximum(matrix, matrix.T, order="C")
    else:
        with np.errstate(invalid="ignore"):
            i, j = np.unravel_index(np.nanargmax(matrix - matrix.T), matrix.shape)
        raise CoveyError(
            f"Precomputed distances must be symmetric, but {name}[{i}, {j}] is {matrix[i, j]:g} "
            f"and {name}[{j}, {i}] is {matrix[j, i]:g}. Pass np.minimum({name}, {name}.T)."
        )
    np.fill_diagonal(symmetric, 0)
    return symmetric


def check_graph(X: Sparse, name: str = "X") -> Sparse:
    """A symmetric float64 neighbour graph without a diagonal.

    A distance that is stored for either order of a pair counts for both. A stored zero is a
    distance, and an absent entry is unknown.
    """
    graph = _check_square_values(X, name, allow_inf=True)
    # SciPy's maximum drops zeros, so it works on keys that fall as the distance rises to infinity.
    keys = _INFINITY_BITS - np.abs(graph.data, dtype=np.float64).view(np.int64)
    keys[graph.indices == np.arange(graph.shape[0]).repeat(np.diff(graph.indptr))] = 0
    keyed = _with_values(graph, keys)
    keyed = keyed.maximum(keyed.T)
    return _with_values(keyed, (_INFINITY_BITS - keyed.data).view(np.float64))


def _check_square_values(X: Any, name: str, allow_inf: bool) -> Any:
    matrix = as_table(X, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise CoveyError(
            f"Precomputed distances must be a square matrix, but {name} has shape {matrix.shape}."
        )
    return check_values(matrix, name, allow_inf=allow_inf)


def _check_diagonal(matrix: Any, name: str) -> None:
    i = matrix.diagonal().argmax()
    row = stored_values(matrix[[i]])
    if matrix[i, i] > _ROUNDING * row.max(initial=1, where=row < np.inf):
        raise CoveyError(
            f"{name}[{i}, {i}] is {matrix[i, i]:g}, but a row's distance to itself is 0. If these "
            "are similarities, turn them into distances. If this is a rounding error, call "
            f"np.fill_diagonal({name}, 0) first."
        )


def _with_values(distances: Any, values: np.ndarray) -> Any:
    """An array of the same shape and sparsity, with other `stored_values`."""
    if is_sparse(distances):
        return type(distances)((values, distances.indices, distances.indptr), distances.shape)
    return values.reshape(distances.shape)


@kernel
def _asymmetry(matrix: Floats, start: int, stop: int) -> float:
    """The most by which a band of columns differs from its mirror image."""
    worst = 0.0
    for row in range(np.uint64(start), np.uint64(len(matrix))):
        for column in range(np.uint64(start), np.uint64(stop)):
            if matrix[row, column] != matrix[column, row]:
                worst = max(worst, abs(matrix[row, column] - matrix[column, row]))
    return worst
