"""Compiling a function only as part of its callers.

Numba optimises each function and makes machine code for it, then links it into its caller and does
both again, once for every level of calls. For a function that Python never calls, all but the last
time is wasted: skipping it makes our first run several times shorter.
"""

from typing import Any

from numba.core import codegen, compiler, registry
from numba.core.types.misc import unliteral


class _NoEnvironment:
    def set_env(self, name: str, environment: Any) -> None:
        """Code that is never run from here needs no link to its Python globals."""


class _UnbuiltLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    codegen = _NoEnvironment()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class DeferringCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _UnbuiltLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class Routine(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        super().__init__(function, {}, {"nopython": True, **options}, DeferringCompiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Compile once for all integers, where Numba would once for each constant."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} can only be called from compiled code")
