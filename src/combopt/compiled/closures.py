"""Calling another kernel, or Python, from compiled code that knows only its address.

A `generic` function compiles its callers once for each class. A closure costs an indirect call, and
in return its callers are compiled once for all classes, and it is compiled once for all callers.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from combopt.compiled.jit import inline
from combopt.compiled.packed import packed


class Address(int):
    """Where something lies in memory, which lasts as long as this does."""

    target: Any

    def __new__(cls, address: int, target: Any) -> "Address":
        made = super().__new__(cls, address)
        made.target = target
        return made

    def __reduce__(self) -> Any:
        raise TypeError("an address means nothing in another process")


class Closure(NamedTuple):
    """A kernel that returns a float, with its first argument. `code` is 0 if there is none."""

    code: int = 0
    state: int = 0


def closure(kernel: Any, state: tuple[Any, ...] | None, *argument_types: Any) -> Closure:
    """Compile `kernel(state, *arguments)`, where `state` is a named tuple, packed or not."""
    first: Any = 0 if state is None else state if hasattr(state, "_address") else packed(state)
    signature = (types.int64 if state is None else first._numba_type_, *argument_types)
    return Closure(
        _code_of(kernel, signature), 0 if state is None else Address(first._address, first)
    )


@functools.cache
def _code_of(kernel: Any, signature: tuple[Any, ...]) -> Address:
    kernel.compile(signature)
    compiled = kernel.overloads[signature]
    if compiled.signature.return_type != types.float64:
        raise TypeError(f"{kernel.__name__} must return a float")
    return Address(
        compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), compiled
    )


@intrinsic
def _call_kernel(typing: Any, code: Any, state: Any, arguments: Any) -> Any:
    kinds = [types.int64, *map(types.unliteral, arguments)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(types.float64, kinds)
        function = builder.inttoptr(values[0], kind.as_pointer())
        given = [values[1], *cgutils.unpack_tuple(builder, values[2])]
        status, result = convention.call_function(builder, function, types.float64, kinds, given)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.float64(types.int64, types.int64, types.Tuple(kinds[1:])), generate


@inline
def call(function: Closure, arguments: tuple[Any, ...]) -> float:
    """The arguments must have exactly the types that the closure was made for."""
    return _call_kernel(function.code, function.state, arguments)  # type: ignore[no-any-return]


def callback(function: Callable[[], object]) -> Address:
    """Make a Python function of no arguments ready for `call_back`."""
    return Address(id(function), function)


@intrinsic
def call_back(typing: Any, address: Any) -> Any:
    """Call a `callback`, holding the GIL meanwhile. An exception leaves the kernel."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        api = context.get_python_api(builder)
        gil = api.gil_ensure()
        result = api.call_function_objargs(builder.inttoptr(values[0], api.pyobj), [])
        api.decref(result)
        api.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            context.call_conv.return_exc(builder)

    return types.none(types.int64), generate
