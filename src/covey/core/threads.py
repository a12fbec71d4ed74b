"""The one thread pool. Blocks have fixed bounds, so the thread count never changes a result."""

# scikit-learn imports this, which Python refuses in a thread that has outlived the main thread.
import concurrent.futures.process  # noqa: F401
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from covey.core.errors import CoveyError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
# joblib and Dask set OMP_NUM_THREADS for their workers. It is read once, on `import covey`, since
# starting a local Dask cluster also sets it in the caller's own process.
_REQUESTED = [os.environ.get(name, "") for name in ("COVEY_NUM_THREADS", "OMP_NUM_THREADS")]
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """How many threads the next pass may use."""
    return _limit.get() or default_thread_count()


def limit_threads(n_jobs: int | None) -> AbstractContextManager[None]:
    """Use `n_jobs` threads inside the block. -1 is every core, -2 all but one, None no change."""
    if n_jobs is None:
        return nullcontext()
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0:
        raise CoveyError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return _Limit(n_jobs if n_jobs > 0 else max(1, default_thread_count() + 1 + n_jobs))


class _Limit(AbstractContextManager[None]):
    def __init__(self, count: int) -> None:
        self._count = count

    def __enter__(self) -> None:
        self._token = _limit.set(self._count)

    def __exit__(self, *_: object) -> None:
        _limit.reset(self._token)


def map_threads(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`task(item)` for each item, in order. Tasks may call this again themselves.

    The caller's thread works too, and sees Ctrl-C between items, so keep each item short.
    """
    if len(items) < 2 or (helper_count := min(thread_count(), len(items)) - 1) == 0:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def work() -> None:
        # Every thread that the caller allowed is at work, so a nested pass must not add more.
        _limit.set(1)
        try:
            while True:
                try:
                    position = waiting.pop()
                except IndexError:
                    return
                results[position] = task(items[position])
        finally:
            waiting.clear()

    helpers = [helper for _ in range(helper_count) if (helper := _submit(work))]
    try:
        copy_context().run(work)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
    for helper in started:
        helper.result()
    return results


def map_blocks(task: Callable[[int, int], Result], count: int, block: int) -> list[Result]:
    """`task(start, stop)` for each run of `block` positions below `count`, in order."""
    return map_threads(lambda start: task(start, min(start + block, count)), range(0, count, block))


def in_background(task: Callable[[], Result]) -> Callable[[], Result]:
    """Start a short task on one more thread, and return a function that waits for its result.

    Where only one thread is allowed, that function runs the task itself.
    """
    if thread_count() == 1:
        return task
    with limit_threads(1):
        started = _submit(task)
    return started.result if started else task


def run_interruptibly(task: Callable[[], Result]) -> Result:
    """Let Ctrl-C through during another library's long compiled call, which cannot be stopped.

    The call then runs on in the background, and Python waits for it before it exits.
    """
    if not (started := _submit(task)):
        return task()
    while not started.done():
        wait([started], timeout=0.1)  # an endless wait can sleep through a signal
    return started.result()


def _submit(task: Callable[[], Result]) -> Future[Result] | None:
    """None once the main thread has ended, when pools refuse work and the caller must do it."""
    try:
        return _pool().submit(copy_context().run, task)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="covey")


@cache
def default_thread_count() -> int:
    """The number of threads where no `limit_threads` applies."""
    for setting in _REQUESTED:
        if setting.isdecimal() and int(setting) > 0:
            return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, container_cores(Path("/sys/fs/cgroup")))


def container_cores(cgroup: Path) -> int:
    """The container's CPU quota, from cgroup version 2 or 1, in whole cores."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            if quota > 0:
                return math.ceil(quota / period)
    return _MOST_THREADS


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
