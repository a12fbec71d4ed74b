"""Rows' margins under a fitted SVC, many times faster than its own `decision_function`."""

from itertools import combinations
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import fma, load, store
from covey.core.vector_math import exp
from covey.geometry.tiles import GROUP, TILE, aligned_empty, store_group_distances, to_tiles


def least_margins(svc: Any, values: Floats, classes: Ints) -> Floats:
    """Each row's least margin against any other class. A support vector's is at most 1.

    `svc` was fitted on classes that count from 0, with a number for gamma.
    """
    margins = np.empty(len(values))
    for own in range(len(svc.classes_)):
        rows = np.flatnonzero(classes == own)
        if len(rows):
            coefficients, intercepts = _against_the_rest(svc, own)
            used = coefficients.any(axis=1)
            vectors = svc.support_vectors_[used]
            sums = _kernel_sums(svc, values.take(rows, axis=0), vectors, coefficients[used])
            margins[rows] = (sums + intercepts[:, None]).min(axis=0)
    return margins


def _against_the_rest(svc: Any, own: int) -> tuple[Floats, Floats]:
    """Coefficients (support vectors, other classes) and intercepts that favour the class `own`."""
    count = len(svc.classes_)
    # A support vector has a column of `dual_coef_`, with a row for each class but its own.
    alphas = np.abs(svc.dual_coef_).T
    owners = np.arange(count).repeat(svc.n_support_)
    coefficients = np.where((owners == own)[:, None], alphas, 0.0)
    rivals = np.flatnonzero(owners != own)
    is_earlier = owners[rivals] < own
    coefficients[rivals, owners[rivals] - ~is_earlier] = -alphas[rivals, own - is_earlier]
    # Each pair's intercept favours its first class, unless there is only one pair.
    favour = svc.intercept_ if count > 2 else -svc.intercept_
    pairs = zip(combinations(range(count), 2), favour, strict=True)
    intercepts = [value if own == pair[0] else -value for pair, value in pairs if own in pair]
    return coefficients, np.array(intercepts)


def _kernel_sums(svc: Any, values: Floats, vectors: Floats, coefficients: Floats) -> Floats:
    """(other classes, rows): the rows' kernel values with the support vectors, weighted."""
    if svc.kernel == "linear":
        return np.einsum("dc,id->ci", np.einsum("sd,sc->dc", vectors, coefficients), values)

    def gaussian(start: int, stop: int) -> Floats:
        tiles = to_tiles(values[start:stop], padding=0.0)
        sums = np.zeros((coefficients.shape[1], len(tiles) * TILE))
        _add_gaussians(tiles, vectors, coefficients, svc.gamma, aligned_empty((GROUP, TILE)), sums)
        return sums[:, : stop - start]

    def polynomial(start: int, stop: int) -> Floats:
        bases = vectors @ (svc.gamma * values[start:stop].T) + svc.coef0
        powers = np.ones_like(bases)
        for _ in range(svc.degree):  # many times faster than np.power
            powers *= bases
        return coefficients.T @ powers

    if svc.kernel == "rbf":
        block = TILE * (1 + 2**20 // (len(vectors) * (values.shape[1] + 32)))
        return np.hstack(map_blocks(gaussian, len(values), block))
    return np.hstack(map_blocks(polynomial, len(values), 8 + 2**16 // len(vectors)))


@kernel
def _add_gaussians(
    tiles: Floats,
    vectors: Floats,
    coefficients: Floats,
    gamma: float,
    squares: Floats,
    sums: Floats,
) -> None:
    for tile in range(len(tiles)):
        for first in range(0, len(vectors), GROUP):
            store_group_distances(tiles[tile], vectors, first, False, squares, (0, 0))
            for vector in range(first, min(first + GROUP, len(vectors))):
                gaussians = exp(load(squares, (vector - first, 0), TILE) * -gamma)
                for other in range(len(sums)):
                    coefficient = coefficients[vector, other]
                    if coefficient != 0:
                        place = other, tile * TILE
                        store(sums, place, fma(gaussians, coefficient, load(sums, place, TILE)))
