"""Reading and writing an integer that another thread shares, in an `int64` array's first entry.

A loop that read the array in the usual way might never see the other thread's write.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def read_shared(typing: Any, cell: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(cell)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 8)

    return (types.int64(cell), generate) if cell.dtype == types.int64 else None


@intrinsic
def lower_shared(typing: Any, cell: Any, value: Any) -> Any:
    """Replace the integer by `value` if that is smaller."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(cell)(context, builder, arguments[0]).data
        builder.atomic_rmw("min", data, arguments[1], "monotonic")

    return (types.none(cell, types.int64), generate) if cell.dtype == types.int64 else None
