"""exp and log on whole vectors, to within a few units in the last place."""

import math

from combopt.compiled.jit import inline
from combopt.compiled.vector import (
    Vector,
    exponent_bits,
    maximum,
    minimum,
    shifted_up,
    splat,
    where_below,
)

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06  # the first times n is exact
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the lowest bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ARTANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inline
def _power_of_two(n: Vector) -> Vector:
    return shifted_up(n + (_ROUNDER + 1023.0), 52)


@inline
def exp(x: Vector) -> Vector:
    """e^x = 2^n e^r with |r| <= ln(2) / 2. Beyond ±700, x counts as ±700."""
    x = minimum(splat(700.0), maximum(splat(-700.0), x))
    n = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = splat(0.0)
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    return series * _power_of_two(n)


@inline
def log(x: Vector) -> Vector:
    """ln x = n ln 2 + 2 artanh((m - 1) / (m + 1)) for x = 2^n m. NaN below 1e-307."""
    n = exponent_bits(x * math.sqrt(2.0)) - 1023.0
    m = x * _power_of_two(0.0 - n)
    s = (m - 1.0) / (m + 1.0)
    series = splat(0.0)
    for coefficient in _ARTANH_SERIES:
        series = series * (s * s) + coefficient
    return where_below(x, 1e-307, splat(math.nan), n * math.log(2) + s * series)


@inline
def log1p(x: Vector) -> Vector:
    """ln(1 + x), corrected for the rounding of the sum."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded
