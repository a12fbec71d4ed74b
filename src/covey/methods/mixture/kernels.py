"""The E step and the sums for the M step, on panels of rows.

A panel holds PANEL rows, column by column: (panels, columns, PANEL). Values for each row and
component, such as responsibilities, are laid out alike: (panels, k, PANEL). `j` numbers the
components. Tied covariances need no kernels but `to_responsibilities`: the rest is matrix products.
"""

from covey.core.arrays import Floats
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.vector import fma, load, maximum, splat, sqrt, store, total
from covey.core.vector_math import exp, log

PANEL = 128
GROUP = 4  # columns that the kernels for full covariances work on at once
# Several independent sums, which still fit in registers, hide the latency of each addition.
_LANES, _FULL_LANES = 4 * LANES_64, 2 * LANES_64
_LEAST_LOG = -1e300  # a distance may overflow, and the row must still get responsibilities


@kernel
def full_log_densities(
    panels: Floats, means: Floats, whiteners: Floats, peaks: Floats, logs: Floats
) -> None:
    """`whiteners` are upper triangular, with zero columns added up to a multiple of GROUP."""
    columns = panels.shape[1]
    for panel in range(len(panels)):
        for j in range(len(means)):
            for lane in range(0, PANEL, _FULL_LANES):
                squares = splat(0.0, _FULL_LANES)
                for axis in range(0, columns, GROUP):
                    a = b = c = d = splat(0.0, _FULL_LANES)
                    for column in range(min(axis + GROUP, columns)):
                        offsets = (
                            load(panels, (panel, column, lane), _FULL_LANES) - means[j, column]
                        )
                        a = fma(offsets, whiteners[j, column, axis], a)
                        b = fma(offsets, whiteners[j, column, axis + 1], b)
                        c = fma(offsets, whiteners[j, column, axis + 2], c)
                        d = fma(offsets, whiteners[j, column, axis + 3], d)
                    squares += fma(a, a, b * b) + fma(c, c, d * d)
                store(logs, (panel, j, lane), fma(squares, -0.5, peaks[j]))


@kernel
def diagonal_log_densities(
    panels: Floats, means: Floats, whiteners: Floats, peaks: Floats, logs: Floats
) -> None:
    """`whiteners` (k, columns) are one over the standard deviations."""
    for panel in range(len(panels)):
        for j in range(len(means)):
            for lane in range(0, PANEL, _LANES):
                squares = splat(0.0, _LANES)
                for column in range(panels.shape[1]):
                    offsets = load(panels, (panel, column, lane), _LANES) - means[j, column]
                    offsets *= whiteners[j, column]
                    squares = fma(offsets, offsets, squares)
                store(logs, (panel, j, lane), fma(squares, -0.5, peaks[j]))


@kernel
def to_responsibilities(logs: Floats, weights: Floats, likelihoods: Floats) -> None:
    """Turn log densities into responsibilities that add up to each row's weight, in place.

    `likelihoods` gets each row's log-likelihood, times its weight.
    """
    for panel in range(len(logs)):
        for lane in range(0, PANEL, _LANES):
            top, sums = splat(_LEAST_LOG, _LANES), splat(0.0, _LANES)
            for j in range(logs.shape[1]):
                top = maximum(load(logs, (panel, j, lane), _LANES), top)
            for j in range(logs.shape[1]):
                ratios = exp(maximum(load(logs, (panel, j, lane), _LANES), _LEAST_LOG) - top)
                store(logs, (panel, j, lane), ratios)
                sums += ratios
            weight = load(weights, (panel, lane), _LANES)
            store(likelihoods, (panel, lane), (top + log(sums)) * weight)
            scale = weight / sums
            for j in range(logs.shape[1]):
                store(logs, (panel, j, lane), load(logs, (panel, j, lane), _LANES) * scale)


@kernel
def add_full_sums(
    panels: Floats, shares: Floats, means: Floats, scaled: Floats, sums: Floats
) -> None:
    """Add to the upper triangle of `sums[j]` the products of (1, row - mean), times `shares`.

    So its first row holds the size and the sums of offsets. `scaled` is a zeroed buffer of PANEL
    columns. It and `sums` have a multiple of GROUP rows.
    """
    columns = panels.shape[1]
    for panel in range(len(panels)):
        for j in range(len(means)):
            for lane in range(0, PANEL, _FULL_LANES):
                roots = sqrt(load(shares, (panel, j, lane), _FULL_LANES))
                store(scaled, (0, lane), roots)
                for column in range(columns):
                    offsets = load(panels, (panel, column, lane), _FULL_LANES) - means[j, column]
                    store(scaled, (column + 1, lane), offsets * roots)
            for right in range(0, columns + 1, GROUP):
                for left in range(min(right + GROUP, columns + 1)):
                    a = b = c = d = splat(0.0, _FULL_LANES)
                    for lane in range(0, PANEL, _FULL_LANES):
                        values = load(scaled, (left, lane), _FULL_LANES)
                        a = fma(values, load(scaled, (right, lane), _FULL_LANES), a)
                        b = fma(values, load(scaled, (right + 1, lane), _FULL_LANES), b)
                        c = fma(values, load(scaled, (right + 2, lane), _FULL_LANES), c)
                        d = fma(values, load(scaled, (right + 3, lane), _FULL_LANES), d)
                    sums[j, left, right] += total(a)
                    sums[j, left, right + 1] += total(b)
                    sums[j, left, right + 2] += total(c)
                    sums[j, left, right + 3] += total(d)


@kernel
def add_diagonal_sums(
    panels: Floats, shares: Floats, means: Floats, sizes: Floats, sums: Floats
) -> None:
    """Add the offsets from each mean, and their squares, times `shares`, to (2, k, columns)."""
    for panel in range(len(panels)):
        for j in range(len(means)):
            size = splat(0.0, _LANES)
            for lane in range(0, PANEL, _LANES):
                size += load(shares, (panel, j, lane), _LANES)
            sizes[j] += total(size)
            for column in range(panels.shape[1]):
                firsts = seconds = splat(0.0, _LANES)
                for lane in range(0, PANEL, _LANES):
                    offsets = load(panels, (panel, column, lane), _LANES) - means[j, column]
                    weighted = offsets * load(shares, (panel, j, lane), _LANES)
                    firsts, seconds = firsts + weighted, fma(weighted, offsets, seconds)
                sums[0, j, column] += total(firsts)
                sums[1, j, column] += total(seconds)
