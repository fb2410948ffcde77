"""A user's function of one point, in the form in which a kernel can call it."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from combopt.compiled import inline, kernel
from combopt.compiled.calls import PYTHON_FIELDS, PythonTarget, call_compiled, call_python
from combopt.compiled.memory import float_of
from combopt.compiled.records import Record, layout, record
from combopt.engine.objective import Point

ABSENT, PYTHON, COMPILED_FLOAT, COMPILED_INTEGER, COMPILED_BOOLEAN = range(5)
_KINDS = {
    types.float64: COMPILED_FLOAT,
    types.int64: COMPILED_INTEGER,
    types.boolean: COMPILED_BOOLEAN,
}
CALLEE = layout(integers=f"kind {PYTHON_FIELDS}")
_OWNER = layout(integers="holds_gil")
# Numba's fallback threading layer aborts the process if two threads enter `parallel=True` code.
_WORKQUEUE = threading.RLock()
_NO_LOCK = contextlib.nullcontext()


def is_compiled(function: Any) -> bool:
    return bool(is_jitted(function)) and not function.targetoptions.get("forceobj")


def as_number(role: str, returned: Any) -> float:
    """Return what a user's function returned as a float, or say what is wrong with it."""
    if isinstance(returned, tuple | list) and len(returned) == 1:
        returned = returned[0]
    if isinstance(returned, np.ndarray) and returned.size == 1:
        returned = returned.item()
    if isinstance(returned, complex | np.ndarray) or not hasattr(returned, "__float__"):
        raise TypeError(f"{role} must return one number, not {returned!r}")
    return float(returned)


def _machine_code(role: str, function: Any, x: Point) -> Any:
    """Compile `function` for points like `x`, through an adapter if `call` cannot take it."""
    kind = numba.typeof(x)
    if len(inspect.signature(function.py_func).parameters) == 1:
        fixed = function.signatures and not function._can_compile
        signature = function.typingctx.resolve_overload(
            function.py_func, function.nopython_signatures, (kind,), {}
        )
        if fixed and signature is None:
            raise TypeError(f"{role} must accept {kind}, but takes only {function.signatures}")
        arguments = signature.args if fixed else (kind,)
        if not fixed:
            function.compile(arguments)
        compiled = function.overloads[arguments]
        returned = types.unliteral(compiled.signature.return_type)
        if returned in _KINDS:
            return compiled
        if isinstance(returned, types.BaseTuple) and len(returned) == 1:
            return _machine_code(role, _unwrapped(function), x)
        if not isinstance(returned, types.Integer | types.Float):
            raise TypeError(f"{role} must return one number, not {returned}")
    return _adapted(function, kind)


@functools.lru_cache(maxsize=16)
def _unwrapped(function: Any) -> Any:
    return numba.njit(lambda x: function(x)[0])


@functools.lru_cache(maxsize=16)  # a study prepares the same function for many runs
def _adapted(function: Any, kind: Any) -> Any:
    adapter = numba.njit(lambda x: function(x))
    adapter.compile((kind,))
    if types.unliteral(adapter.nopython_signatures[0].return_type) not in _KINDS:
        adapter = numba.njit(types.float64(kind))(lambda x: function(x))
    return adapter.overloads[kind,]


class Callee:
    """`function`, to be called on the contents of `argument`. Keep it while `record` is in use.

    A Python function gets a copy of `argument`, which it may keep; a compiled one gets the array.
    Hold `lock` during a call.
    """

    def __init__(self, role: str, function: Callable[..., Any] | None, argument: Point) -> None:
        self.record = record(CALLEE)
        self.lock: contextlib.AbstractContextManager[Any] = _NO_LOCK
        if is_compiled(function):
            code = _machine_code(role, function, argument)
            self._alive: Any = code
            self.record["kind"] = _KINDS[types.unliteral(code.signature.return_type)]
            self.record["address"] = code.library.get_pointer_to_function(
                code.fndesc.llvm_func_name
            )
            # Only parallel code, its own or a callee's, has anything to initialise on loading.
            if code.reload_init and numba.threading_layer() == "workqueue":
                self.lock = _WORKQUEUE
        elif function is not None:
            convert = functools.partial(as_number, role)
            self._alive = PythonTarget(self.record, function, argument, convert)
            self.record["kind"] = PYTHON

    def without_gil(self, x: Point) -> float:
        """Call a compiled function from Python, letting other threads run meanwhile."""
        with self.lock:
            return _call_alone(record(_OWNER), self.record, x)


@inline
def call(owner: Record, callee: Record, argument: Point) -> float:
    """Call the function on `argument`, which must be the array that the callee was made with."""
    if callee.kind == PYTHON:
        return float(call_python(owner, callee, argument))
    word = call_compiled(owner, callee.address, argument)
    return float(float_of(word) if callee.kind == COMPILED_FLOAT else word)


@kernel
def _call_alone(owner: Record, callee: Record, x: Point) -> float:
    return call(owner, callee, x)
