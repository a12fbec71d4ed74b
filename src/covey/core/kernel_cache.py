"""A disk cache of compiled kernels, keyed by everything that shapes their machine code.

Numba's own misses edits to a callee in another file, ignores compiler flags, shares an index
between racing processes, and fails the import when nowhere is writable.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from covey.core.disk_cache import cache_folder, write_cached
from covey.core.host import CPU_FEATURES, CPU_NAME
from covey.core.locks import cached_property

_DIGEST_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """One file per kernel and signature, written whole or not at all."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._function = function
        self._options = options

    def holds(self, signature: Any) -> bool:
        return os.access(self._path(signature), os.R_OK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature).read_bytes()
        except OSError:
            return None
        digest, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest != hashlib.sha256(payload).digest():
            return None
        # Loading needs the runtime alone. Numba would also import its whole compiler here.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        payload = serialize.dumps(compiled._reduce())
        write_cached(self._path(signature), hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any) -> Path:
        key = hashlib.sha256(f"{self._fingerprint}{signature}".encode()).hexdigest()[:32]
        return cache_folder() / "kernels" / f"{self._function.__name__}-{key}"

    @cached_property
    def _fingerprint(self) -> str:
        tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        target = (CPU_NAME, CPU_FEATURES, config.BOUNDSCHECK, config.OPT, self._options)
        name = (self._function.__module__, self._function.__qualname__)
        return repr((name, tools, target, sorted(set(_ingredients(self._function, set())))))


def _ingredients(function: FunctionType, seen: set[FunctionType]) -> Iterator[str]:
    """The source files and constants that a kernel reaches, through every callee."""
    seen.add(function)
    yield _file_digest(function.__code__.co_filename)
    for name in _names(function.__code__):
        value = function.__globals__.get(name)
        callee = getattr(value, "py_func", getattr(value, "_defn", value))  # kernel or intrinsic
        if isinstance(callee, FunctionType):
            if callee not in seen and _same_package(callee.__module__, function):
                yield from _ingredients(callee, seen)
        elif isinstance(value, ModuleType):
            if _same_package(value.__name__, function):
                yield _file_digest(str(value.__file__))
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield f"{function.__module__}.{name}={value!r}"


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _same_package(module: str, function: FunctionType) -> bool:
    return module.partition(".")[0] in ("covey", function.__module__.partition(".")[0])


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
