"""Lets Ctrl-C through during another library's long compiled call, which cannot be stopped."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from covey.core.memory import glibc

Result = TypeVar("Result")


def interruptibly(task: Callable[[], Result]) -> Result:
    """Run `task` on a thread. After Ctrl-C it runs on unseen, until it or the process ends."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(task())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        Thread(target=work, daemon=True).start()
        while not outcome.done():
            wait([outcome], timeout=0.1)  # an endless wait can sleep through a signal
    except BaseException:
        _keep_libraries_loaded_at_exit()
        raise
    return outcome.result()


def _keep_libraries_loaded_at_exit() -> None:
    """Once Python has finished, glibc would tear OpenBLAS down under the task, which crashes."""
    if libc := glibc():
        libc.on_exit(libc._exit, None)
