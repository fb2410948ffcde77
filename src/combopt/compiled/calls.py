"""Calling a user's function, compiled or not, from a cached kernel that knows only its address.

An exception leaves the kernel as it would a Python function. The first call into Python takes the
GIL and the kernel keeps it until `release_gil`: giving it up after each call would mean waiting
5 ms to get it back whenever another thread is busy. The `holds_gil` field of a record, passed as
`owner`, says whether the kernel has it.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from combopt.compiled.records import Record

_WORD = ir.IntType(64)
_INT = ir.IntType(32)
_OBJECT = cgutils.voidptr_t
_HEADER_BYTES = np.ndarray.__basicsize__

PYTHON_FIELDS = "address copier convert spare spare_data spare_header"


class PythonTarget:
    """Fills in the `PYTHON_FIELDS` of a record for `call_python`, and owns what they point to.

    The function must get an array that it can keep or alter, but making one for each call would be
    half the overhead. So a spare array is passed again for as long as its header, which includes
    its reference count, is byte for byte what it was when new.
    """

    def __init__(
        self,
        target: Record,
        function: Callable[..., Any],
        argument: NDArray[Any],
        convert: Callable[[Any], float],
    ) -> None:
        self._objects = (function, argument.copy, convert, argument.copy())
        for field, address in zip(
            ("address", "copier", "convert", "spare"), map(id, self._objects), strict=True
        ):
            target[field] = address
        target["spare_data"] = self._objects[-1].ctypes.data
        self._header = np.frombuffer(
            ctypes.string_at(int(target["spare"]), _HEADER_BYTES), np.uint8
        )
        target["spare_header"] = self._header.ctypes.data


def _python(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _field(builder: Any, kind: Any, record: Any, name: str) -> Any:
    return cgutils.get_record_member(builder, record, kind.offset(name), _WORD)


def _gil_field(builder: Any, kind: Any, owner: Any) -> Any:
    """Point to the field, which is 0 or else 1 more than what `PyGILState_Ensure` returned."""
    return _field(builder, kind, owner, "holds_gil")


def _acquire(builder: Any, field: Any) -> None:
    with builder.if_then(cgutils.is_null(builder, builder.load(field)), likely=False):
        state = builder.zext(_python(builder, "PyGILState_Ensure", _INT), _WORD)
        builder.store(builder.add(state, _WORD(1)), field)


def _release(builder: Any, field: Any) -> None:
    held = builder.load(field)
    with builder.if_then(cgutils.is_not_null(builder, held)):
        builder.store(_WORD(0), field)
        state = builder.trunc(builder.sub(held, _WORD(1)), _INT)
        _python(builder, "PyGILState_Release", ir.VoidType(), state)


@intrinsic
def release_gil(typing: Any, owner: Any) -> Any:
    """Every kernel that may have used `call_python` must end with this."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _release(builder, _gil_field(builder, owner, arguments[0]))

    return types.none(owner), generate


@intrinsic
def call_python(typing: Any, owner: Any, target: Any, x: Any) -> Any:
    """Call a `PythonTarget` on a copy of `x`, the array that it was made with.

    The answer is returned as a float, by way of `convert` if it is not a plain number.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        api = context.get_python_api(builder)
        field = _gil_field(builder, owner, arguments[0])
        function, copier, convert, spare, spare_data, spare_header = (
            builder.inttoptr(builder.load(_field(builder, target, arguments[1], name)), _OBJECT)
            for name in PYTHON_FIELDS.split()
        )
        array = context.make_array(x)(context, builder, arguments[2])

        def checked(result: Any) -> Any:
            with builder.if_then(cgutils.is_null(builder, result), likely=False):
                _release(builder, field)
                context.call_conv.return_exc(builder)
            return result

        def consume(callable_: Any, argument: Any) -> Any:
            result = _python(builder, "PyObject_CallOneArg", _OBJECT, callable_, argument)
            api.decref(argument)
            return checked(result)

        _acquire(builder, field)
        argument = cgutils.alloca_once_value(builder, spare)
        reused = cgutils.alloca_once_value(builder, cgutils.false_bit)
        differs = _python(builder, "memcmp", _INT, spare, spare_header, _WORD(_HEADER_BYTES))
        with builder.if_then(cgutils.is_null(builder, differs), likely=True):
            length = _python(builder, "PyObject_Size", _WORD, spare)  # the shape is held elsewhere
            intact = builder.icmp_signed("==", length, builder.extract_value(array.shape, 0))
            with builder.if_then(intact, likely=True):
                cgutils.raw_memcpy(
                    builder,
                    builder.bitcast(spare_data, array.data.type),
                    array.data,
                    array.nitems,
                    array.itemsize,
                )
                api.incref(spare)
                builder.store(cgutils.true_bit, reused)
        with builder.if_then(builder.not_(builder.load(reused))):
            builder.store(
                checked(_python(builder, "PyObject_CallNoArgs", _OBJECT, copier)), argument
            )
        result = consume(function, builder.load(argument))
        value = cgutils.alloca_once_value(builder, api.float_as_double(result))
        with builder.if_else(api.c_api_error(), likely=False) as (odd, plain):
            with odd:
                api.err_clear()
                converted = consume(convert, result)
                builder.store(api.float_as_double(converted), value)
                api.decref(converted)
            with plain:
                api.decref(result)
        return builder.load(value)

    return types.float64(owner, target, x), generate


@intrinsic
def call_compiled(typing: Any, owner: Any, address: Any, x: Any) -> Any:
    """Call a Numba function of one array that returns at most 64 bits, and return those bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(types.int64, [x])
        function = builder.inttoptr(arguments[1], kind.as_pointer())
        status, word = convention.call_function(builder, function, types.int64, [x], arguments[2:])
        with builder.if_then(status.is_error, likely=False):
            _release(builder, _gil_field(builder, owner, arguments[0]))
            convention.return_status_propagate(builder, status)
        return word

    return types.int64(owner, types.int64, x), generate
