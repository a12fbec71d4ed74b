"""Runs a pass where the parts already lie, with one message to each worker.

Scheduling tasks takes about as long as a pass over a million rows, and this a fifth of it.
"""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any


def broadcast(client: Any, name: str, run: Callable[[Any], Any]) -> dict[int, Any]:
    """`run(part)`, by number, for each part that a worker holds under the key (name, number).

    A part is missing if it is not ready, its worker died, or `run` failed on it or its neighbours.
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
