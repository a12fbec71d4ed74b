"""Everything that rests on Numba's private classes: caching kernels, and compiling them quickly.

Nothing here changes what a kernel computes. If a later Numba changes one of these calls, that step
is skipped, and the kernel is compiled in Numba's ordinary way.
"""

import pickle
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from llvmlite.binding import Linkage, parse_assembly
from numba import types
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from covey.core import progress
from covey.core.disk_cache import read_entry, write_entry
from covey.core.kernel_cache import cache_key
from covey.core.locks import cached_property, loading
from covey.core.precompile import start_helpers


class Kernel(CPUDispatcher):
    """A compiled function with Covey's cache, and one specialisation for read-only arrays too."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._arguments = function, options | {"no_cpython_wrapper": True}
        options = options | {
            "nopython": True,
            "fastmath": False,
            "boundscheck": None,
            "no_cpython_wrapper": options.get("no_cpython_wrapper", options["forceinline"]),
            "no_cfunc_wrapper": True,
            "_nrt": False,
        }
        super().__init__(function, targetoptions=options, pipeline_class=_QuickCompiler)
        self._cache = _KernelCache(function, options)
        self._registered: set[tuple[int, ...]] = set()

    @cached_property
    def _numba_type_(self) -> Any:
        """What other kernels call: a copy that Python cannot call, and so has no machine code."""
        is_callee = self.targetoptions["no_cpython_wrapper"]
        self._callee = self if is_callee else Kernel(*self._arguments)  # its type holds it weakly
        return types.Dispatcher(self._callee)

    def compile(self, signature: Any) -> Any:
        with loading:
            try:
                return super().compile(signature)
            except (AttributeError, KeyError, RuntimeError, TypeError):
                self._compiler.pipeline_class = Compiler
                self.targetoptions.pop("_nrt", None)
                return super().compile(signature)

    def _compile_for_args(self, *values: Any) -> Any:
        """Let read-only arrays use the code for writable ones: no kernel writes to a caller's rows.

        Only this kernel is told so. What `typeof_pyval` answers is shared by the whole process.
        """
        with loading, suppress(AttributeError, TypeError):
            given = tuple(map(self.typeof_pyval, values))
            if (writable := tuple(map(_writable, given))) != given:
                entry_point = self.compile(writable)
                self._insert([kind._code for kind in given], entry_point, False)
                return entry_point
        return super()._compile_for_args(*values)

    def _insert(self, type_codes: list[int], *entry: Any) -> None:
        # Numba calls two entries for the same types ambiguous, and two threads may each add one.
        if tuple(type_codes) not in self._registered:
            super()._insert(type_codes, *entry)
            self._registered.add(tuple(type_codes))

    def _compilation_chain_init_hook(self) -> None:
        """Numba would import every installed extension here, even to load a cached kernel."""


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types([_writable(member) for member in kind], named)
    return kind


class _KernelCache(NullCache):
    """One file for each kernel and signature. Any failure to load or save means compiling again."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self._function = function
        self._options = options

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            if stored := read_entry(self._name(signature)):
                # Loading needs the runtime alone. Numba would also import its whole compiler here.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(stored))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if not compiled.library.has_dynamic_globals:
                write_entry(self._name(signature), serialize.dumps(compiled._reduce()))

    def _name(self, signature: Any) -> str:
        key = cache_key(self._function, self._options, signature)
        return f"kernels/{self._function.__name__}-{key}"


class _QuickCompiler(Compiler):
    """Numba's pipeline, with one of the libraries below to hold the LLVM code."""

    def compile_extra(self, function: FunctionType) -> Any:
        kind = _CalleeLibrary if self.state.flags.no_cpython_wrapper else _KernelLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        start_helpers()
        with progress.stage("Compiling for this processor (first run only)"):
            return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        """Leaves out two slow passes where they have nothing to do."""
        constants = self.state.func_id.code.co_consts
        is_needed = {
            "inline_closure_likes": any(isinstance(each, CodeType) for each in constants),
            "nopython_rewrites": False,  # it fuses expressions that make arrays
        }
        [pipeline] = super().define_pipelines()
        pipeline.passes[:] = [p for p in pipeline.passes if is_needed.get(p[0].name(), True)]
        pipeline.finalize()
        return [pipeline]


class _KernelLibrary(JITCodeLibrary):
    """The code of a kernel that Python calls, through a wrapper that unpacks the arguments."""

    _wrapper_names: tuple[str, ...] = ()

    def add_ir_module(self, module: Any) -> None:
        """The wrapper is long and runs once in each call, so it is left unoptimised."""
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                self._wrapper_names += (function.name,)
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        if module.name != "wrapper":
            super()._optimize_functions(module)

    def serialize_using_object_code(self) -> Any:
        """Leaves out the LLVM code, which is slow to load and which only a callee needs."""
        if symbols := [f'@"{name}" = global i8 0' for name in self._wrapper_names]:
            self._shared_module = parse_assembly("\n".join(symbols))  # the loader reads its names
        return super().serialize_using_object_code()


class _CalleeLibrary(JITCodeLibrary):
    """Each caller gets a copy of a callee's LLVM code, so the callee needs no machine code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, Linkage.linkonce_odr),  # callers copy these
            (self._final_module, Linkage.available_externally),  # LLVM emits nothing for these
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage != Linkage.internal:
                    function.linkage = linkage
