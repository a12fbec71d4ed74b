"""Passes over the partitions of a Dask collection, on whichever scheduler is current."""

import asyncio
import pickle
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import psutil
from dask.base import get_scheduler
from dask.task_spec import Alias, Task, TaskRef

from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property
from covey.core.threads import limit_threads
from covey.engines.dask.cluster import current_client
from covey.engines.dask.source import open_blocks, refuse_unordered, split_like, split_weights
from covey.engines.rows import LocalRows, Part, Result, Rows

# Rows stay in the workers' memory if they fit this many times over: the caller may hold a copy,
# and passes need room. Otherwise each pass reads them again, which beats spilling them to disk.
_ROOM_NEEDED = 4
_SCRATCH_BYTES_PER_ROW = 20
_FAN_IN = 16  # results that one task of `fold` combines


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
        self._blocks, self.lengths, columns, self.dtype, self._is_ordered = open_blocks(X)
        if weights is not None:
            self.require_fixed_order()
        self.starts = np.cumsum([0, *self.lengths])
        self.shape = (int(self.starts[-1]), columns)
        pieces = self._blocks, split_weights(weights, self.lengths), self.starts[:-1].tolist()
        self._name = f"part-{uuid4().hex}"
        # A Delayed for each part, which reads the caller's collection each time it is computed.
        self.lazy_parts = [
            dask.delayed(_WorkerPart)(*piece, dask_key_name=(self._name, number))
            for number, piece in enumerate(zip(*pieces, strict=True))
        ]

    @cached_property
    def parts(self) -> list[Any]:
        """A Delayed for each part, persisted on the workers if they have room."""
        size = self.shape[0] * (self.shape[1] * self.dtype.itemsize + _SCRATCH_BYTES_PER_ROW)
        fits = size * _ROOM_NEEDED <= _memory_limit()
        return (
            list(dask.persist(*self.lazy_parts, optimize_graph=False)) if fits else self.lazy_parts
        )

    @property
    def values(self) -> Any:
        """The checked rows as a lazy array, with a chunk for each part."""
        return self.join(self._blocks, self.dtype, self.shape[1])

    def require_fixed_order(self) -> None:
        if not self._is_ordered:
            refuse_unordered()

    def gather(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        parts, client, results = self.parts, current_client(), {}
        if client and parts is not self.lazy_parts and not _lazy_arguments(arguments):
            run = partial(_run, task, dict(enumerate(arguments)), [])
            results = _broadcast(client, self._name, run)
        # Tasks do the rest: they wait for a part, rebuild a lost one, and raise any error.
        if rest := [number for number in range(len(parts)) if number not in results]:
            graph, keys = self._plan(parts, task, arguments)
            done = get_scheduler(collections=parts[:1])(graph, [keys[number] for number in rest])
            results |= dict(zip(rest, done, strict=True))
        return [results[number] for number in range(len(parts))]

    def per_row(
        self, task: Callable[..., Any], *arguments: Any, dtype: Any, width: int | None = None
    ) -> Any:
        # Built on the caller's collection, so that a fitted model pins no rows in the workers.
        graph, keys = self._plan(self.lazy_parts, task, arguments)
        if not self._is_ordered:  # the centres of such a fit are right, so only its labels fail
            graph = {key: Task(key, refuse_unordered) for key in keys}
        name, rows = f"rows-{uuid4().hex}", tuple(self.lengths)
        chunks, rest = ((rows,), ()) if width is None else ((rows, (width,)), (0,))
        graph |= {(name, n, *rest): Alias((name, n, *rest), key) for n, key in enumerate(keys)}
        return da.Array(graph, name, chunks, dtype)

    def hold(self, *arrays: Any) -> tuple[Any, ...]:
        """The lazy `arrays`, computed now and kept on the workers under the same keys."""
        held = dask.persist(*arrays, optimize_graph=False)
        dask.compute(*(array.any() for array in held))  # waits, and raises what went wrong
        return held

    def join(self, pieces: list[Any], dtype: Any, width: int | None = None) -> Any:
        """One lazy array from a Delayed for each part."""
        self.require_fixed_order()
        shapes = [(length,) if width is None else (length, width) for length in self.lengths]
        arrays = [da.from_delayed(*piece, dtype) for piece in zip(pieces, shapes, strict=True)]
        return da.concatenate(arrays)

    def take(self, positions: Ints) -> tuple[Floats, Floats | None]:
        runs = np.split(positions, np.searchsorted(positions, self.starts[1:-1]))
        wanted = [pair for pair in zip(self.parts, runs, strict=True) if len(pair[1])]
        tasks = [dask.delayed(_take)(*pair) for pair in wanted or [(self.parts[0], positions)]]
        values, weights = zip(*dask.compute(*tasks, optimize_graph=False), strict=True)
        return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)

    def _plan(
        self, parts: list[Any], task: Callable[..., Any], arguments: Any
    ) -> tuple[dict[Any, Any], list[Any]]:
        """The graph of one pass, and each part's key."""
        lazy = {
            p: split_like(arguments[p], self.lengths, "labels") for p in _lazy_arguments(arguments)
        }
        shared = {place: value for place, value in enumerate(arguments) if place not in lazy}
        run = partial(_run, task, shared, list(lazy))  # Dask does not look inside a partial
        # A new name for each pass, or Dask would place its tasks with no regard to the rows.
        name = f"{task.__name__}-{uuid4().hex}"
        keys = [(name, number) for number in range(len(parts))]
        graph = _graph_of(chain(parts, *lazy.values()))
        for key, *inputs in zip(keys, parts, *lazy.values(), strict=True):
            graph[key] = Task(key, run, *(TaskRef(each.key) for each in inputs))
        return graph, keys


def fold(combine: Callable[[list[Any]], Any], results: list[Any]) -> Any:
    """Combine Delayed results in a tree on the workers, so that only one reaches the client.

    `combine` takes a list of results and returns one of the same kind.
    """
    while True:
        runs = range(0, len(results), _FAN_IN)
        results = [dask.delayed(combine)(results[start : start + _FAN_IN]) for start in runs]
        if len(results) == 1:
            return results[0].compute(optimize_graph=False)


def _broadcast(client: Any, name: str, run: Callable[[Any], Any]) -> dict[int, Any]:
    """`run(part)`, by number, for each part that a worker holds under the key (name, number).

    This sends one message to each worker, which takes a fifth of the time of scheduling tasks.
    A part is missing if it is not ready, its worker died, or `run` failed on that worker.
    """
    replies = client.run(_run_on_held, name, run, on_error="return").values()
    held = (pickle.loads(reply) for reply in replies if isinstance(reply, bytes))
    return {number: result for results in held for number, result in results}


async def _run_on_held(name: str, run: Callable[[Any], Any], dask_worker: Any) -> bytes:
    """The reply is pickled here, so that the scheduler passes it on unopened."""

    def run_on(key: tuple[str, int]) -> tuple[int, Any]:
        return key[1], run(dask_worker.data[key])

    loop = asyncio.get_running_loop()
    keys = [key for key in dask_worker.data if isinstance(key, tuple) and key[0] == name]
    running = (loop.run_in_executor(dask_worker.executor, run_on, key) for key in keys)
    return pickle.dumps(await asyncio.gather(*running))


def _lazy_arguments(arguments: Any) -> list[int]:
    return [place for place, argument in enumerate(arguments) if isinstance(argument, da.Array)]


def _graph_of(values: Iterable[Any]) -> dict[Any, Any]:
    """The tasks of many Delayed. They often share layers, and each layer is read once."""
    graphs = {id(value.dask): value.dask for value in values}.values()
    layers = {id(a): a for graph in graphs for a in getattr(graph, "layers", {0: graph}).values()}
    return {key: task for layer in layers.values() for key, task in layer.items()}


def _run(
    task: Callable[..., Any],
    shared: dict[int, Any],
    places: list[int],
    part: _WorkerPart,
    *own: Any,
) -> Any:
    arguments = shared | dict(zip(places, own, strict=True))
    with part.lock, limit_threads(1):  # Dask already runs a task on every core
        return task(part, *(arguments[place] for place in sorted(arguments)))


def _take(part: Part, positions: Ints) -> tuple[Floats, Floats | None]:
    return LocalRows(part.values, part.weights).take(positions - part.start)


def _memory_limit() -> float:
    if (client := current_client()) is None:
        return psutil.virtual_memory().available
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(worker["memory_limit"] or np.inf for worker in workers)
