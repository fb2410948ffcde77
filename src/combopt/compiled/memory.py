"""Operations on memory that compiled code without allocation has no syntax for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def copy_into(typing: Any, target: Any, source: Any) -> Any:
    """Copy the contiguous array `source` over the start of `target`. They may overlap."""
    if target.dtype != source.dtype or not (target.is_c_contig and source.is_c_contig):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, of = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        cgutils.raw_memmove(builder, to.data, of.data, of.nitems, of.itemsize)

    return types.none(target, source), generate


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Begin to load the entry at a flat position into the cache. It may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        read, keep, data_cache = (ir.IntType(32)(option) for option in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, read.type, read.type, read.type])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, data_cache])

    return types.none(array, types.int64), generate


@intrinsic
def word_of(typing: Any, value: Any) -> Any:
    """The 64 bits of a float, as an integer."""
    return types.int64(types.float64), _reinterpret


@intrinsic
def float_of(typing: Any, word: Any) -> Any:
    """The inverse of `word_of`."""
    return types.float64(types.int64), _reinterpret


def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of bits set in a 64-bit integer."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])
