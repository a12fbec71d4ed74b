"""The one decorator that compiles Covey's kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

import numba
import numpy.ma  # noqa: F401  (or Numba imports it in the first call, where a fork may cut in)

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, inline: bool = ...) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, inline: bool = False) -> Any:
    """Compile a function on first use, to run without the GIL and in strict IEEE arithmetic.

    A kernel cannot make arrays. It takes its buffers from the caller, and so needs no reference
    counting, which is slow both to compile and to run.

    inline: the function is a step of other kernels, and Python cannot call it.
    """
    if function is None:
        return partial(kernel, inline=inline)
    options = {"nogil": True, "error_model": "numpy", "forceinline": inline}
    try:
        from covey.core.compiler import Kernel

        return Kernel(function, options)
    except (ImportError, AttributeError, TypeError):
        # Numba's private classes have changed. Its public decorator compiles in every process.
        return numba.njit(**options)(function)
