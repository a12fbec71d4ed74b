"""Passes over the partitions of a Dask collection, on whichever scheduler is current."""

from collections.abc import Callable
from functools import cached_property, partial
from threading import Lock
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil

from covey.arrays import Floats, Ints
from covey.compute.threads import limit_threads
from covey.engines.dask.cluster import current_client
from covey.engines.dask.source import open_source, split_like, split_weights
from covey.engines.rows import LocalRows, Part, Result, Rows

# Rows stay in the workers' memory if they fit this many times over: the caller may hold a copy,
# and passes need room. Otherwise each pass reads them again, which beats spilling them to disk.
_ROOM_NEEDED = 4
_SCRATCH_BYTES_PER_ROW = 20


class _WorkerPart(Part):
    """One task at a time may use its scratch, which is dropped if Dask moves or spills it."""

    def __init__(self, values: Floats, weights: Floats | None, start: int) -> None:
        super().__init__(values, weights, start)
        self.lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _WorkerPart, (self.values, self.weights, self.start)

    def __sizeof__(self) -> int:
        return self.values.nbytes + _SCRATCH_BYTES_PER_ROW * len(self.values)


class DaskRows(Rows):
    """A part for each partition that has rows.

    A Dask array among a pass's arguments has a value for each row, and a part gets its own.
    """

    def __init__(self, X: Any, weights: Any = None) -> None:
        self._blocks, self.lengths, columns, self.dtype = open_source(X)
        self.starts = np.cumsum([0, *self.lengths])
        self.shape = (int(self.starts[-1]), columns)
        pieces = self._blocks, split_weights(weights, self.lengths), self.starts[:-1].tolist()
        self.unread = [dask.delayed(_WorkerPart)(*piece) for piece in zip(*pieces, strict=True)]

    @cached_property
    def parts(self) -> list[Any]:
        """A Delayed for each part."""
        size = self.shape[0] * (self.shape[1] * self.dtype.itemsize + _SCRATCH_BYTES_PER_ROW)
        fits = size * _ROOM_NEEDED <= _memory_limit()
        return list(dask.persist(*self.unread)) if fits else self.unread

    @property
    def values(self) -> Any:
        """The checked rows as a lazy array, with a chunk for each part."""
        return self.join(self._blocks, self.dtype, self.shape[1])

    def gather(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        return list(dask.compute(*self._tasks(self.parts, task, arguments), optimize_graph=False))

    def per_row(
        self, task: Callable[..., Any], *arguments: Any, dtype: Any, width: int | None = None
    ) -> Any:
        # Built on the caller's collection, so that a fitted model pins no rows in the workers.
        return self.join(self._tasks(self.unread, task, arguments), dtype, width)

    def hold(self, *arrays: Any) -> tuple[Any, ...]:
        """The lazy `arrays`, worked out now and kept on the workers under the same keys."""
        held = dask.persist(*arrays, optimize_graph=False)
        dask.compute(*(array.any() for array in held))  # waits, and raises what went wrong
        return held

    def join(self, pieces: list[Any], dtype: Any, width: int | None = None) -> Any:
        """One lazy array from a Delayed for each part."""
        shapes = [(length,) if width is None else (length, width) for length in self.lengths]
        arrays = [da.from_delayed(*piece, dtype) for piece in zip(pieces, shapes, strict=True)]
        return da.concatenate(arrays)

    def take(self, positions: Ints) -> tuple[Floats, Floats | None]:
        runs = np.split(positions, np.searchsorted(positions, self.starts[1:-1]))
        wanted = [pair for pair in zip(self.parts, runs, strict=True) if len(pair[1])]
        tasks = [dask.delayed(_take)(*pair) for pair in wanted or [(self.parts[0], positions)]]
        values, weights = zip(*dask.compute(*tasks, optimize_graph=False), strict=True)
        return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)

    def _tasks(self, parts: list[Any], task: Callable[..., Any], arguments: Any) -> list[Any]:
        lazy = {
            place: split_like(argument, self.lengths, "labels")
            for place, argument in enumerate(arguments)
            if isinstance(argument, da.Array)
        }
        # Inside a partial, Dask neither searches nor rebuilds the arguments.
        shared = {place: value for place, value in enumerate(arguments) if place not in lazy}
        run = dask.delayed(partial(_run, task, shared), name=task.__name__, pure=False)
        return [
            run(part, {place: pieces[number] for place, pieces in lazy.items()})
            for number, part in enumerate(parts)
        ]


def _run(
    task: Callable[..., Any], shared: dict[int, Any], part: _WorkerPart, own: dict[int, Any]
) -> Any:
    arguments = shared | own
    with part.lock, limit_threads(1):  # Dask already runs a task on every core
        return task(part, *(arguments[place] for place in sorted(arguments)))


def _take(part: Part, positions: Ints) -> tuple[Floats, Floats | None]:
    return LocalRows(part.values, part.weights).take(positions - part.start)


def _memory_limit() -> float:
    if (client := current_client()) is None:
        return psutil.virtual_memory().available
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(worker["memory_limit"] or np.inf for worker in workers)
