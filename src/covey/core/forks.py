"""Keeps calls that need Polars working in a forked child.

Polars starts its thread pools once in a process. A forked child inherits them without their
threads, so work that it gives them waits for ever, and nothing can restart them. A child that
inherited Polars therefore hands each `fork_safe` call to a helper: a fresh interpreter, which stays
for later calls and ends with the child. Arguments and results travel between the two as pickles.
"""

import io
import os
import pickle
import selectors
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

from covey.core.errors import CoveyError, collect_warnings, warn
from covey.core.threads import limit_threads, thread_count

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in /proc/self/stat
_SERVE = "import sys; sys.path[:] = sys.argv[2:]; import covey.core.forks as f; f.serve()"
_REMEDY = 'Pass a path, an array or a pandas frame, or start the workers with "spawn".'

_inherited = False
_idle_helpers: list["_Helper"] = []  # each thread that calls at the same time has its own


def polars_is_inherited() -> bool:
    """Whether Polars was imported before a fork. It does not tell if its pools had started."""
    return _inherited


def refuse_after_fork(subject: str) -> None:
    """For work that uses Polars later or on other threads, which no helper can take over."""
    if _inherited:
        raise CoveyError(
            f"{subject} cannot run in a process that was forked after Polars was imported. Use it "
            'in the parent, or start the workers with "spawn".'
        )


def fork_safe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a module's function, or a class's method, in a helper if Polars could hang here."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not _inherited:
            return function(*args, **kwargs)
        return _delegate(partial(call, *args, **kwargs))

    return call


def _delegate(call: partial[Result]) -> Result:
    request = _pack(call)
    try:
        helper = _idle_helpers.pop()
    except IndexError:
        helper = _Helper()
    result, error, warnings = helper.ask(request)
    _idle_helpers.append(helper)
    for message in warnings:
        warn(message)
    if error is not None:
        raise error
    return result


def _pack(call: partial[Any]) -> bytes:
    lazy_frame = sys.modules["polars"].LazyFrame
    if any(isinstance(value, lazy_frame) for value in (*call.args, *call.keywords.values())):
        raise CoveyError(f"Polars can neither collect nor copy a LazyFrame after a fork. {_REMEDY}")
    try:
        return dumps_without_threads((call, Path.cwd(), thread_count()))
    except Exception as error:  # each kind of object refuses with an error of its own
        raise _cannot_be_copied(error) from None


def dumps_without_threads(value: object) -> bytes:
    """`pickle.dumps`, for a value that may hold Polars frames and be in a forked child."""
    _Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


class _Pickler(pickle.Pickler):
    """Polars' own pickling joins a frame's chunks on its thread pool. This joins each column's."""

    def reducer_override(self, value: Any) -> Any:
        polars = sys.modules.get("polars")
        if polars and isinstance(value, polars.DataFrame):
            return polars.DataFrame, (value.get_columns(),)
        if polars and isinstance(value, polars.Series):
            return polars.Series, (), value.rechunk().__getstate__()
        return NotImplemented


def _cannot_be_copied(error: Exception) -> CoveyError:
    return CoveyError(
        "Polars hangs after a fork, so Covey reads tables in a fresh process, and this data cannot "
        f"be copied there ({error}). {_REMEDY}"
    )


class _Helper:
    """Started by `subprocess`, since a pool's daemonic workers may not use `multiprocessing`."""

    def __init__(self) -> None:
        replies, their_end = os.pipe()
        command = [sys.executable, "-c", _SERVE, str(their_end), *sys.path]
        # In a session of its own, it leaves Ctrl-C to the caller.
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[their_end], start_new_session=True
        )
        os.close(their_end)
        self._replies = os.fdopen(replies, "rb")

    def ask(self, request: bytes) -> tuple[Any, Exception | None, list[str]]:
        try:
            _send(request, self._process.stdin)
            # Polars' own signal handler resumes a read after Ctrl-C, but cannot resume this.
            with selectors.DefaultSelector() as selector:
                selector.register(self._replies, selectors.EVENT_READ)
                selector.select()
            return pickle.loads(pickle.load(self._replies))
        except BaseException as error:
            self._process.kill()
            status = self._process.wait()
            self.close()
            if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                raise CoveyError(
                    f"The process that reads tables after a fork ended with status {status}. It "
                    "may have run out of memory."
                ) from None
            raise

    def close(self) -> None:
        self._replies.close()
        with suppress(BrokenPipeError):
            self._process.stdin.close()


def serve() -> None:
    """The helper's main loop. Its input ends when the caller does, which stops even a long call."""
    replies = os.fdopen(int(sys.argv[1]), "wb")
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)
        threading.Thread(target=_answer, args=(request, replies)).start()


def _answer(request: bytes, replies: IO[bytes]) -> None:
    with collect_warnings() as warnings:
        try:
            reply = dumps_without_threads((_run(request), None, warnings))
        except BaseException as error:
            reply = pickle.dumps((None, _portable(error), warnings))
    with suppress(BrokenPipeError):
        _send(reply, replies)


def _run(request: bytes) -> Any:
    try:
        call, folder, threads = pickle.loads(request)
    except Exception as error:  # such as a class that only the caller's script defines
        raise _cannot_be_copied(error) from None
    os.chdir(folder)
    with limit_threads(threads):
        return call()


def _portable(error: BaseException) -> BaseException:
    """The error if it is one that surely pickles, or else its traceback in one that does."""
    if isinstance(error, CoveyError) or type(error).__module__ == "builtins":
        return error
    return RuntimeError("".join(traceback.format_exception(error)))


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _after_fork() -> None:
    global _inherited
    while _idle_helpers:  # the parent's
        _idle_helpers.pop().close()
    _inherited = "polars" in sys.modules


def _is_forked_child() -> bool:
    """Only Linux keeps a record, and only there is forking a default."""
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if _is_forked_child():  # Covey is first imported here, too late to have seen the fork
    _after_fork()
