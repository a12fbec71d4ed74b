"""The `Distances` interface, and its classes for precomputed matrices and external metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import is_sparse
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.threads import limit_threads, map_blocks
from covey.geometry.metrics import ExternalMetric
from covey.geometry.tiles import aligned_empty, padded_width

Result = TypeVar("Result")
# From the positions of some queries to their C-ordered float64 distances (queries, targets).
Measure = Callable[[Ints], Floats]

_BLOCK_VALUES, _FEWEST_QUERIES = 2**17, 16
_BANDS, _FEWEST_BAND_ROWS = 16, 64
_NEGATIVE_ROUNDING = -1e-9


class Distances(ABC):
    """The distances from a table of queries to a table of points, which may be the same one."""

    threads: int | None = None  # a limit, for `limit_threads`

    def __init__(self, points: Any, queries: Any, metric: Any) -> None:
        self.points, self.queries, self.metric = points, queries, metric
        self.shape: tuple[int, int] = queries.shape[0], points.shape[0]

    @abstractmethod
    def to(self, targets: Ints) -> Measure:
        """Prepare to measure against the points at these positions."""

    def map(
        self,
        task: Callable[[Ints, Floats], Result],
        queries: Ints | None = None,
        targets: Ints | None = None,
    ) -> list[Result]:
        """`task(positions, block)` for each run of the queries, in order. None means all."""
        positions = np.arange(self.shape[0]) if queries is None else queries
        targets = np.arange(self.shape[1]) if targets is None else targets
        measure, step = self.to(targets), max(_BLOCK_VALUES // len(targets), _FEWEST_QUERIES)

        def run(start: int, stop: int) -> Result:
            return task(positions[start:stop], measure(positions[start:stop]))

        with limit_threads(self.threads):
            return map_blocks(run, len(positions), step)

    def map_triangle(self, task: Callable[[Ints, Floats], Any], positions: Ints) -> None:
        """As `map` among `positions`, but a block may stop at any column past the diagonal."""
        band = max(len(positions) // _BANDS, _FEWEST_BAND_ROWS)
        for start in range(0, len(positions), band):
            self.map(task, positions[start : start + band], positions[: start + band])

    def matrix(self) -> Floats:
        """A table's distances to itself, with rows of `padded_width` whose spare cells are 0."""
        count = self.shape[0]
        matrix = aligned_empty((count, padded_width(count)))
        matrix[:, count:] = 0

        def fill(rows: Ints, block: Floats) -> None:
            start, stop = rows[0], rows[-1] + 1
            matrix[start:stop, :stop] = block[:, :stop]
            matrix[:stop, start:stop] = block[:, :stop].T

        self.map_triangle(fill, np.arange(count))
        return matrix


class Precomputed(Distances):
    """The first `columns` columns of a matrix. In a sparse one, an absent entry is 0."""

    def __init__(self, matrix: Any, columns: int | None = None) -> None:
        self._matrix, self.shape = matrix, (matrix.shape[0], columns or matrix.shape[1])

    def to(self, targets: Ints) -> Measure:
        def measure(queries: Ints) -> Floats:
            out = np.empty((len(queries), len(targets)))
            if is_sparse(self._matrix):
                _gather(self._matrix[queries].toarray(), np.arange(len(queries)), targets, out)
            else:
                _gather(self._matrix, queries, targets, out)
            return out

        return measure


@kernel
def _gather(matrix: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


class ExternalDistances(Distances):
    """By SciPy, or by the caller's function."""

    def __init__(self, points: Any, queries: Any, metric: ExternalMetric) -> None:
        super().__init__(points, queries, metric)
        self.threads = 1 if callable(metric.function) else None  # it need not be thread-safe

    def to(self, targets: Ints) -> Measure:
        points = self.points[targets]

        def measure(queries: Ints) -> Floats:
            block = np.ascontiguousarray(self.metric(self.queries[queries], points), np.float64)
            if self.queries is self.points:  # not every metric puts a row at 0 from itself
                block[queries[:, None] == targets] = 0
            if not block.min() >= 0:
                self._correct(block, queries, targets)
            return block

        return measure

    def _correct(self, block: Floats, queries: Ints, targets: Ints) -> None:
        """Equal rows may give 0 / 0, and nearly equal ones a rounding error below 0."""
        rows, columns = np.nonzero(~(block >= _NEGATIVE_ROUNDING))
        different = (self.queries[queries[rows]] != self.points[targets[columns]]).sum(axis=1) > 0
        if different.any():
            i, j = rows[different][0], columns[different][0]
            raise CoveyError(
                f"The metric {self.metric.function!r:.60} gave {block[i, j]:g} for a pair of "
                "different rows, but a distance must be a number of at least 0. Look for constant "
                "columns and rows of zeros."
            )
        np.fmax(block, 0, out=block)
