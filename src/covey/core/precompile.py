"""Shortens the command's first run by compiling on every core.

Numba compiles one function at a time in a process. So once the command has to compile, it starts
helper processes, which fill the shared cache with the kernels that it will probably need next.

first_run.json lists those roughly in the order of use, for most tables and then for rarer ones.
It is only a hint: an outdated entry is skipped. `python -m tests.core.first_run` writes it again.
"""

import gc
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from covey.core.disk_cache import cache_folder
from covey.core.threads import default_thread_count

KERNEL_LIST = Path(__file__).with_name("first_run.json")

_MOST_HELPERS = 3  # each takes about 200 MB, and more would mostly repeat each other's work
_HELP = "import sys; sys.path[:] = sys.argv[4:]; import covey.core.precompile as p; p.run_helper()"
_waiting_to_start: ContextVar[list[Callable[[], None]] | None] = ContextVar("start", default=None)


@contextmanager
def compiling_in_parallel(first_task: str = "") -> Iterator[None]:
    """If the block compiles a kernel, helpers run until it ends.

    first_task: "module:function" for other slow work that fills the cache. The helpers then start
        at once, and one of them begins with it.
    """
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        count = min(default_thread_count() - 1, _MOST_HELPERS)
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
            for number in range(count if os.access(cache_folder(), os.W_OK) else 0):
                share = str(number), str(count), "" if number else first_task
                command = [sys.executable, "-c", _HELP, *share, *sys.path]
                quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
                helpers.append(subprocess.Popen(command, **quiet))

    token = _waiting_to_start.set([start])
    try:
        if first_task:
            start_helpers()
        yield
    finally:
        _waiting_to_start.reset(token)
        for helper in helpers:
            helper.kill()  # safe, since cache entries are written whole or not at all
            helper.wait()


def start_helpers() -> None:
    """The compiler calls this, one thread at a time, before each compilation."""
    if waiting := _waiting_to_start.get():
        waiting.pop()()


def run_helper() -> None:
    """Take every n-th kernel, from the end of each list, since the command starts at the front."""
    gc.disable()  # this process is short, and scanning the compiler's objects is slow
    number, count = map(int, sys.argv[1:3])
    if first_task := sys.argv[3]:
        with suppress(Exception):  # the command then does it, and reports the error
            resolve_name(first_task)()
    entries = [entry for part in json.loads(KERNEL_LIST.read_text()) for entry in reversed(part)]
    for name, *arguments in entries[number::count]:
        with suppress(Exception):
            resolve_name(name).compile(tuple(map(decode_type, arguments)))


def encode_type(kind: Any) -> Any:
    """A Numba type as JSON."""
    from numba import types  # late, since the command starts the helpers before it loads Numba

    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}"
    if isinstance(kind, types.Omitted):
        return {"default": kind.value}
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return [named and f"{named.__module__}:{named.__qualname__}", *map(encode_type, kind)]
    return str(kind)


def decode_type(encoded: Any) -> Any:
    from numba import types

    if isinstance(encoded, dict):
        return types.Omitted(encoded["default"])
    if isinstance(encoded, list):
        named, *members = encoded
        members = [decode_type(member) for member in members]
        return types.BaseTuple.from_types(members, named and resolve_name(named))
    name, *shape = encoded.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(shape[0]), shape[1]) if shape else scalar
