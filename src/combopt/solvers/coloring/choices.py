"""Vector instructions over one vertex's row of the conflict table, sixteen colours at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from combopt.compiled.vector import broadcast

BLOCK = 16
BARRED = 2**30

_INT32 = ir.IntType(32)
_BLOCK = ir.VectorType(_INT32, BLOCK)


@intrinsic
def least_allowed(typing: Any, counts: Any, until: Any, now: Any, aspiration: Any) -> Any:
    """The least of `counts` that is not tabu or is below `aspiration`; `BARRED` if there is none.

    A colour is tabu while its `until` is later than `now`. Rows are `int32`, in whole blocks.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [context.make_array(counts)(context, builder, row) for row in arguments[:2]]
        now, aspiration = (
            broadcast(builder, builder.trunc(number, _INT32), BLOCK) for number in arguments[2:]
        )
        least = cgutils.alloca_once_value(builder, ir.Constant(_BLOCK, [BARRED] * BLOCK))
        word = rows[0].nitems.type
        with cgutils.for_range_slice(builder, word(0), rows[0].nitems, word(BLOCK)) as (at, _):
            count, until = (
                builder.load(
                    builder.bitcast(builder.gep(row.data, [at]), _BLOCK.as_pointer()),
                    align=4,
                    typ=_BLOCK,
                )
                for row in rows
            )
            allowed = builder.or_(
                builder.icmp_signed("<=", until, now), builder.icmp_signed("<", count, aspiration)
            )
            so_far = builder.load(least)
            better = builder.and_(allowed, builder.icmp_signed("<", count, so_far))
            builder.store(builder.select(better, count, so_far), least)
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_INT32, [_BLOCK]),
            f"llvm.vector.reduce.smin.v{BLOCK}i32",
        )
        return builder.sext(builder.call(reduce, [builder.load(least)]), word)

    fits = counts == until == types.Array(types.int32, 1, "C")
    return (types.int64(counts, until, types.int64, types.int64), generate) if fits else None
