"""The one decorator that compiles Covey's kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast, overload

import numpy.ma  # noqa: F401  (or Numba imports it in the first call, where a fork may cut in)
from numba import types
from numba.core.registry import CPUDispatcher

from covey.core import progress
from covey.core.kernel_cache import KernelCache
from covey.core.locks import loading

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel(CPUDispatcher):
    def typeof_pyval(self, value: Any) -> Any:
        # No kernel writes to a caller's rows, so read-only arrays can share the same machine code.
        kind = super().typeof_pyval(value)
        return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind

    def _compilation_chain_init_hook(self) -> None:
        """Numba would import every installed extension here, even to load a cached kernel."""

    def compile(self, signature: Any) -> Any:
        with loading:
            if signature in self.overloads or self._cache.holds(signature):
                return super().compile(signature)
            with progress.stage("Compiling for this processor (first run only)"):
                return super().compile(signature)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = ..., allocates: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False, allocates: bool = False) -> Any:
    """Compile a function on first use, to run without the GIL and in strict IEEE arithmetic.

    inline: the function is a step of other kernels, and Python cannot call it.
    allocates: the function makes arrays. The rest take their buffers from the caller and skip
        reference counting, which is slow both to compile and to run.
    """
    if function is None:
        return partial(kernel, inline=inline, allocates=allocates)
    options = {
        "nopython": True,
        "nogil": True,
        "fastmath": False,
        "error_model": "numpy",
        "boundscheck": None,
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    compiled = _Kernel(function, targetoptions=options)
    compiled._cache = KernelCache(function, options)
    return cast(Any, compiled)
