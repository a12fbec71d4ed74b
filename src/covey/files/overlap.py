"""Works on some items of a stream in the background, while the next ones are being made."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2


def overlapped(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    runs_alone: Callable[[Item], bool] = lambda _: False,
) -> Iterator[Result]:
    """`task(item)` for each item, in order. One that `runs_alone` waits for all before it."""
    waiting: deque[Callable[[], Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in items:
            while len(waiting) > (0 if runs_alone(item) else _THREADS):
                yield waiting.popleft()()
            try:
                waiting.append(pool.submit(task, item).result)
            except RuntimeError:  # pools take no work once the main thread has ended
                waiting.append(partial(task, item))
        while waiting:
            yield waiting.popleft()()
