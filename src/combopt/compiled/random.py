"""Random numbers for kernels: SplitMix64, whose whole state is one integer in a record."""

import hashlib
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from combopt.compiled.jit import inline, routine
from combopt.compiled.records import Record, layout, record

_STREAM = layout(integers="position")
_WORD = ir.IntType(64)


def first_position(seed: int) -> int:
    """Seeds are hashed, so that neighbouring ones give unrelated streams."""
    digest = hashlib.blake2b(b"%d" % seed, digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def new_stream(seed: int) -> Record:
    return record(_STREAM, position=first_position(seed))


def _scrambled(builder: Any, word: Any) -> Any:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = builder.mul(builder.xor(word, builder.lshr(word, _WORD(shift))), _WORD(factor))
    return builder.xor(word, builder.lshr(word, _WORD(31)))


def _next_word(builder: Any, stream: Any) -> Any:
    position = builder.bitcast(stream, _WORD.as_pointer())
    word = builder.add(builder.load(position), _WORD(0x9E3779B97F4A7C15))
    builder.store(word, position)
    return _scrambled(builder, word)


@intrinsic
def scramble(typing: Any, word: Any) -> Any:
    """A one-to-one map of 64-bit integers in which each bit affects all the others."""
    return types.int64(types.int64), lambda _, builder, __, args: _scrambled(builder, args[0])


@intrinsic
def random_bits(typing: Any, stream: Any) -> Any:
    """64 fair bits, as a signed integer."""
    return types.int64(stream), lambda _, builder, __, args: _next_word(builder, args[0])


@intrinsic
def below(typing: Any, stream: Any, bound: Any) -> Any:
    """An integer from 0 to `bound` − 1, with `bound` read as unsigned.

    It is the whole part of `bound` times a fraction of 64 bits, or of 128 for a large bound, and so
    uniform to better than one part in 2³².
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (stream, bound), wide = arguments, ir.IntType(128)

        def scaled_word() -> Any:
            word = builder.zext(_next_word(builder, stream), wide)
            return builder.mul(word, builder.zext(bound, wide))

        product = cgutils.alloca_once_value(builder, scaled_word())
        with builder.if_then(builder.icmp_unsigned(">", bound, _WORD(2**32)), likely=False):
            carry = builder.lshr(scaled_word(), wide(64))
            builder.store(builder.add(builder.load(product), carry), product)
        return builder.trunc(builder.lshr(builder.load(product), wide(64)), _WORD)

    return types.int64(stream, types.int64), generate


@intrinsic
def uniform(typing: Any, stream: Any) -> Any:
    """A real number strictly between 0 and 1."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        odd = builder.or_(builder.lshr(_next_word(builder, arguments[0]), _WORD(11)), _WORD(1))
        return builder.fmul(builder.sitofp(odd, ir.DoubleType()), ir.DoubleType()(2.0**-53))

    return types.float64(stream), generate


@inline
def failures_before_success(stream: Record, log_failure: float) -> int:
    """A geometric count, given ln(1 − p). It skips to the next of many rare events in one draw."""
    return int(min(math.log(uniform(stream)) / log_failure, 1e18))


@inline
def weighted_index(stream: Record, cumulative: Any) -> int:
    """An index drawn in proportion to weights, given their running sums."""
    level = uniform(stream) * cumulative[-1]
    first, count = 0, len(cumulative)
    while count > 1:
        half = count >> 1
        first += half * (cumulative[first + half - 1] < level)
        count -= half
    return first


@routine
def shuffle(stream: Record, items: Any) -> None:
    for i in range(len(items) - 1, 0, -1):
        j = below(stream, i + 1)
        items[i], items[j] = items[j], items[i]


def _ziggurat() -> NDArray[np.float64]:
    """The half-widths of layers of equal area that cover the normal curve, from the bottom up."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_LAYERS, _TAIL = 256, 3.6541528853610088  # where the tail must begin for the top layer to close
_WIDTHS = _ziggurat()
LARGEST_NORMAL = 12.3  # _TAIL + √(−2·ln 2⁻⁵³)


@inline
def normal(stream: Record) -> float:
    """A standard normal number, by the ziggurat method of Marsaglia and Tsang."""
    while True:
        word = random_bits(stream)
        layer = word & (_LAYERS - 1)
        z = (word >> 8) * 2.0**-55 * _WIDTHS[layer]
        if abs(z) >= _WIDTHS[layer + 1]:
            z = _at_the_edge(stream, layer, z)
        if not math.isnan(z):
            return float(z)


@routine
def _at_the_edge(stream: Record, layer: int, z: float) -> float:
    """Return a draw from the tail, or `z` if it lies under the curve, or else NaN."""
    while layer == 0:
        beyond = -math.log(uniform(stream)) / _TAIL
        if beyond**2 < -2 * math.log(uniform(stream)):
            return math.copysign(_TAIL + beyond, z)
    bottom, top = math.exp(-(_WIDTHS[layer] ** 2) / 2), math.exp(-(_WIDTHS[layer + 1] ** 2) / 2)
    return z if bottom + uniform(stream) * (top - bottom) < math.exp(-z * z / 2) else math.nan


@routine
def chi_squared(stream: Record, degrees: int) -> float:
    """A χ² number: twice a gamma one, drawn by the method of Marsaglia and Tsang."""
    if degrees < 2:
        return degrees * normal(stream) ** 2
    d = degrees / 2 - 1 / 3
    while True:
        z = normal(stream)
        v = (1 + z / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(uniform(stream)) < z * z / 2 + d - d * v + d * math.log(v):
            return 2 * d * v
