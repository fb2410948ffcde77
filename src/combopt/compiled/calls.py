"""Calling a user's function, compiled or not, from a cached kernel that knows only its address.

An exception leaves the kernel as it would a Python function. The first call into Python takes the
GIL and the kernel keeps it until `release_gil`: giving it up after each call would mean waiting
5 ms to get it back whenever another thread is busy. The `holds_gil` field of a record, passed as
`owner`, says whether the kernel has it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)
_INT = ir.IntType(32)
_OBJECT = cgutils.voidptr_t


def _python(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _gil_field(builder: Any, kind: Any, owner: Any) -> Any:
    """Point to the field, which is 0 or else 1 more than what `PyGILState_Ensure` returned."""
    return cgutils.get_record_member(builder, owner, kind.offset("holds_gil"), _WORD)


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
def call_python(typing: Any, owner: Any, function: Any, source: Any, convert: Any) -> Any:
    """Return `function(source())` as a float, by way of `convert` if it is not a plain number.

    The three callables are given by their `id`, and must be kept alive.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        api = context.get_python_api(builder)
        field = _gil_field(builder, owner, arguments[0])
        function, source, convert = (builder.inttoptr(word, _OBJECT) for word in arguments[1:])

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
        argument = checked(_python(builder, "PyObject_CallNoArgs", _OBJECT, source))
        result = consume(function, argument)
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

    return types.float64(owner, types.int64, types.int64, types.int64), generate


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
