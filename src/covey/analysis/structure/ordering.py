"""An order of rows and columns that depends on their values alone.

Every later random draw follows this order, so shuffling a table does not change its clusters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks

_BLOCK_VALUES = 2**16
_DECIMALS = 10  # sums over shuffled rows differ in their last digits


class Ordering(NamedTuple):
    rows: Ints
    columns: Ints  # without the constant ones

    @classmethod
    def of(cls, X: Floats) -> "Ordering":
        """The order does not change if a column is shifted or multiplied by a positive number."""
        block = max(_BLOCK_VALUES // X.shape[1], 16)

        def extremes(start: int, stop: int) -> Floats:
            columns = np.ascontiguousarray(X[start:stop].T)
            return np.array([columns.min(axis=1), columns.max(axis=1)])

        ends = np.concatenate(map_blocks(extremes, len(X), block))
        lows, ranges = ends.min(axis=0), np.ptp(ends, axis=0)
        varied = np.flatnonzero(ranges)
        ranges[ranges == 0] = 1

        def each_block(task: Callable[[Floats], Floats]) -> list[Floats]:
            return map_blocks(lambda a, b: task((X[a:b] - lows) / ranges), len(X), block)

        # Columns with the same distribution differ in which rows their high values fall on.
        squares = sum(each_block(lambda unit: np.einsum("rc,rc->c", unit, unit))) / len(X)
        mixer = np.sin(100 * squares)
        keys = np.sum(each_block(lambda unit: np.cos(unit @ mixer) @ unit), axis=0) / len(X)
        columns = varied[keys[varied].round(_DECIMALS).argsort(kind="stable")]

        # Only equal rows have equal positions along a random direction.
        direction = np.zeros(X.shape[1])
        direction[columns] = np.random.default_rng(0).normal(size=len(columns))
        positions = np.concatenate(each_block(lambda unit: unit @ direction))
        return cls(positions.argsort(), columns)

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Up to `size` rows, spaced evenly through the order and then shuffled."""
        size = min(size, len(self.rows))
        places = (np.arange(size) + rng.random()) * (len(self.rows) / size)
        return self.rows[rng.permutation(places.astype(np.int64).clip(max=len(self.rows) - 1))]
