"""Logarithms of upper tail probabilities, which stay finite where the tails underflow."""

import math

from combopt.compiled import inline, routine

_TINY, _CLOSE, _MOST_TERMS = 1e-300, 1e-15, 100_000


@inline
def _lentz(c: float, d: float, numerator: float, denominator: float) -> tuple[float, float]:
    """One term of a continued fraction, which it multiplies by the new c * d."""
    c, d = denominator + numerator / c, denominator + numerator * d
    return (c if c != 0 else _TINY), 1 / (d if d != 0 else _TINY)


@routine
def log_chi_squared_tail(statistic: float, degrees: float) -> float:
    """ln Q(a, x) of the incomplete gamma function, by series or by continued fraction."""
    a, x = degrees / 2, statistic / 2
    if not x > 0:
        return 0.0
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = series = 1 / a
        for k in range(1, _MOST_TERMS):
            term *= x / (a + k)
            series += term
            if term < series * _CLOSE:
                break
        return math.log1p(-math.exp(log_front) * series)
    fraction = c = x + 1 - a
    d = 0.0
    for k in range(1, _MOST_TERMS):
        c, d = _lentz(c, d, k * (a - k), x + 1 - a + 2 * k)
        fraction *= c * d
        if abs(c * d - 1) < _CLOSE:
            break
    return log_front - math.log(fraction)


@routine
def _log_beta_fraction(a: float, b: float, x: float) -> float:
    """ln I_x(a, b), for x below the mean, where its continued fraction converges fast."""
    fraction, c, d = 1.0, 1.0, 0.0
    for k in range(1, _MOST_TERMS):
        m = k // 2
        numerator = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        c, d = _lentz(c, d, numerator * x / ((a + k - 1) * (a + k)), 1.0)
        fraction *= c * d
        if abs(c * d - 1) < _CLOSE:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return a * math.log(x) + b * math.log1p(-x) - log_beta - math.log(a * fraction)


@routine
def log_f_tail(unexplained: float, degrees: float, spare: float) -> float:
    """The log p-value of an F test in which 1 - R² is `unexplained`."""
    a, b = spare / 2, degrees / 2
    if not (unexplained < 1 and spare > 0):
        return 0.0
    if unexplained < (a + 1) / (a + b + 2):
        return _log_beta_fraction(a, b, unexplained)
    return math.log1p(-math.exp(_log_beta_fraction(b, a, 1 - unexplained)))


@routine
def stirling_error(x: float) -> float:
    """ln Gamma(x) less Stirling's approximation, by its series where that would cancel."""
    if x < 20:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - math.log(2 * math.pi) / 2
    small = 1 / (x * x)
    return (1 / 12 - small * (1 / 360 - small * (1 / 1260 - small / 1680))) / x
