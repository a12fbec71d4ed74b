"""The key under which a compiled kernel is cached: a hash of everything that shapes its code.

Numba's own cache misses edits to a callee in another file and ignores compiler flags. The hash is
of the bytecode and constants in memory, not of source files, which may have changed since the
import. So editing a comment, or another function in the same file, recompiles nothing.
"""

import hashlib
import sys
from enum import Enum
from functools import cache
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba import config, types

import covey
from covey.core.host import CPU_FEATURES, CPU_NAME
from covey.core.vector import define_operators


def cache_key(function: FunctionType, options: dict[str, Any], signature: Any) -> str:
    tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    target = (CPU_NAME, CPU_FEATURES, config.BOUNDSCHECK, config.OPT, options)
    name = (covey.__version__, function.__module__, function.__qualname__)
    # Operators on vectors are not called by name, so following a kernel's names would miss them.
    code = (_code_hash(function), _code_hash(define_operators))
    return _hash((name, tools, target, code, [_describe_type(kind) for kind in signature]))


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _describe_type(kind: Any) -> object:
    """Numba's name for a named tuple leaves out the order of its fields."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    named = getattr(kind, "instance_class", None)
    return named, getattr(kind, "fields", None), [_describe_type(member) for member in kind]


@cache
def _code_hash(function: FunctionType) -> str:
    """A hash of a function, and of every function and constant that it reaches."""
    packages = ("covey", function.__module__.partition(".")[0])
    reached, descriptions = [function], []

    def describe(value: Any, names: tuple[str, ...]) -> object:
        value = getattr(value, "py_func", getattr(value, "_defn", value))  # kernel or intrinsic
        if isinstance(value, FunctionType) and value.__module__.partition(".")[0] in packages:
            if value not in reached:
                reached.append(value)
            return "function", reached.index(value)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in packages:
            members = [name for name in names if name in vars(value)]
            rest = tuple(name for name in names if name not in members)
            return [(name, describe(vars(value)[name], rest)) for name in members]
        if isinstance(value, tuple):
            return describe(type(value), names), [describe(member, names) for member in value]
        return _describe_constant(value)

    for current in reached:  # grows as callees are found
        bytecode, names = _read_code(current.__code__, current.__doc__)
        used = [current.__globals__.get(name) for name in names]
        used += [cell.cell_contents for cell in current.__closure__ or ()]
        used.append(current.__defaults__)
        descriptions.append((bytecode, [describe(value, names) for value in used]))
    return _hash(descriptions)


def _describe_constant(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type):
        members = list(value) if issubclass(value, Enum) else getattr(value, "_fields", None)
        return value, members, getattr(value, "_field_defaults", None)
    if isinstance(value, Number | str | bytes | tuple | Enum | np.generic | np.dtype):
        return value
    return getattr(value, "__name__", None) or getattr(value, "name", None)


@cache
def _read_code(code: CodeType, docstring: str | None) -> tuple[str, tuple[str, ...]]:
    """A hash of the instructions, and the global and attribute names that they use."""
    constants, names = [], list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_names = _read_code(constant, None)
            names += inner_names
        constants.append(None if constant is docstring else _describe_constant(constant))
    return _hash((code.co_code, code.co_argcount, constants, names)), tuple(names)
