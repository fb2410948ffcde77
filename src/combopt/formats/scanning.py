"""The kernel that splits a block of delimited text into numbers and distinct texts.

It accepts only what it is sure of. A cell that is not plainly a number marks its column to be
scanned again as text, and a row of the wrong width fails the block.
"""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from combopt.compiled import inline, kernel, routine

FAILED = -1

_TAB, _LF, _CR, _SPACE, _PLUS, _MINUS, _ZERO, _A, _E, _N = b"\t\n\r +-0AEN"
_LOWER_CASE = 32
_MOST_EXPONENT = 270
_TENS = [Fraction(10) ** power for power in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1)]
# Each power of ten as the sum of two floats.
_TENS_HIGH = np.array(_TENS, float)
_TENS_LOW = np.array([ten - Fraction(float(ten)) for ten in _TENS], float)


class Syntax(NamedTuple):
    """Each is a byte. A space separates as any run of spaces and tabs does."""

    separator: int
    quote: int
    decimal_mark: int


class Found(NamedTuple):
    """Where a scan puts what it finds."""

    values: Any
    """A row for each column of numbers."""
    codes: Any
    """A row for each column of text, with each cell's index into `spans`."""
    is_doubtful: Any
    """Whether each column of numbers has a cell that the scan cannot read."""
    spans: Any
    """The start, stop and row of `codes` of each text that is new to its column."""
    slots: Any
    """A hash table of indices into `spans`, plus one. Its length is a power of two."""


@inline
def _byte(data: Any, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inline
def _is_padding(byte: int, syntax: Syntax) -> bool:
    return byte == _SPACE or (byte == _TAB and syntax.separator == _SPACE)


@inline
def _ends_cell(byte: int, syntax: Syntax) -> bool:
    is_spaced = syntax.separator == _SPACE
    return (byte == syntax.separator) | (byte == _LF) | (byte == _CR) | (is_spaced & (byte == _TAB))


@inline
def _end_of_cell(data: Any, at: int, syntax: Syntax) -> int:
    is_quoted = _byte(data, at) == syntax.quote
    while is_quoted:
        at += 1
        while _byte(data, at) != syntax.quote:
            at += 1
            if at == len(data):
                return FAILED
        at += 1
        is_quoted = _byte(data, at) == syntax.quote  # doubled, it stands for itself
    while not _ends_cell(_byte(data, at), syntax):
        at += 1
    return at


@inline
def _upper_half(x: float) -> float:
    """Veltkamp's split: the leading 26 bits."""
    scaled = x * 134_217_729.0
    return scaled - (scaled - x)


@routine
def _rounded(digits: int, rest: float, exponent: int) -> float:
    """The float nearest (digits + rest) × 10^exponent, or NaN if two floats cannot tell."""
    if abs(exponent) > _MOST_EXPONENT:
        return np.nan
    x, ten = float(digits), _TENS_HIGH[exponent + _MOST_EXPONENT]
    product, x_up, ten_up = x * ten, _upper_half(x), _upper_half(ten)
    x_down, ten_down = x - x_up, ten - ten_up
    error = (
        x_up * ten_up - product + x_up * ten_down + x_down * ten_up + x_down * ten_down
    )  # Dekker
    error += x * _TENS_LOW[exponent + _MOST_EXPONENT] + (digits - int(x) + rest) * ten
    doubt = product * 2.0**-95
    value: float = product + (error + doubt)
    return value if value == product + (error - doubt) else np.nan


@inline
def _number(data: Any, at: int, decimal_mark: int) -> tuple[float, int]:
    """The number that starts at `at`, or NaN, and where it stops."""
    sign = _byte(data, at)
    at += (sign == _MINUS) | (sign == _PLUS)
    first, point = at, -1
    digits, n_further, rest, weight = 0, 0, 0.0, 1.0
    while True:
        digit = _byte(data, at) - _ZERO
        if 0 <= digit <= 9:
            if digits < 10**17:
                digits = 10 * digits + digit
            else:
                n_further += 1
                weight /= 10
                rest += weight * digit
        elif digit == decimal_mark - _ZERO and point < 0:
            point = at
        else:
            break
        at += 1
    if at - first == (point >= 0):
        return np.nan, at
    exponent = n_further - (at - point - 1 if point >= 0 else 0)
    if _byte(data, at) | _LOWER_CASE == _E | _LOWER_CASE:
        is_negative = _byte(data, at + 1) == _MINUS
        at += 1 + (is_negative | (_byte(data, at + 1) == _PLUS))
        first, power = at, 0
        while 0 <= _byte(data, at) - _ZERO <= 9:
            power = 10 * power + _byte(data, at) - _ZERO
            at += 1
        if not 0 < at - first < 5:
            return np.nan, at
        exponent += -power if is_negative else power
    if digits < 2**53 and -22 <= exponent <= 0:  # both are exact, so the quotient is rounded once
        value = digits / _TENS_HIGH[_MOST_EXPONENT - exponent]
    else:
        value = _rounded(digits, rest, exponent)
    return value * (1 - 2 * (sign == _MINUS)), at


@inline
def _is_empty(data: Any, start: int, stop: int, syntax: Syntax) -> bool:
    return stop - start == 2 * (_byte(data, start) == syntax.quote)


@inline
def _is_na_or_nan(data: Any, start: int, stop: int) -> bool:
    if stop - start == 2:
        return _byte(data, start) == _N and _byte(data, start + 1) == _A
    return (
        stop - start == 3
        and _byte(data, start) == _byte(data, start + 2)
        and _byte(data, start) | _LOWER_CASE == _N | _LOWER_CASE
        and _byte(data, start + 1) == _A | _LOWER_CASE
    )


@inline
def _text_index(data: Any, start: int, stop: int, column: int, found: Found, n_texts: int) -> int:
    """The index of a text in `found.spans`, which is `n_texts` if it is new."""
    spans, mask, slot = found.spans, len(found.slots) - 1, column + 1
    for at in range(start, stop):
        slot = slot * 257 + _byte(data, at)
    slot = (slot * 0x2545F4914F6CDD1D >> 32) & mask
    while found.slots[slot]:
        index: int = found.slots[slot] - 1
        if spans[index, 2] == column and spans[index, 1] - spans[index, 0] == stop - start:
            shift, difference = spans[index, 0] - start, 0
            for at in range(start, stop):
                difference |= _byte(data, at) ^ _byte(data, at + shift)
            if not difference:
                return index
        slot = (slot + 1) & mask
    found.slots[slot] = n_texts + 1
    spans[n_texts, 0], spans[n_texts, 1], spans[n_texts, 2] = start, stop, column
    return n_texts


@kernel
def scan(
    data: Any, syntax: Syntax, is_numeric: Any, places: Any, row: int, last_row: int, found: Found
) -> tuple[int, int]:
    """Fill in rows from `row` up to `last_row`, skipping blank ones. `data` ends in a line feed.

    `places` gives each column's row in `found.values` or `found.codes`, or -1 to pass over it.
    Returns the next row, or FAILED, and the number of distinct texts.
    """
    at = n_texts = 0
    while at < len(data):
        if row == last_row:
            return FAILED, 0
        column, is_blank, is_last = 0, True, False
        while not is_last:
            while _is_padding(_byte(data, at), syntax):
                at += 1
            if column == len(places):
                return FAILED, 0
            start, place, value = at, places[column], np.nan
            if is_numeric[column]:
                is_quoted = _byte(data, at) == syntax.quote
                value, at = _number(data, at + is_quoted, syntax.decimal_mark)
                if is_quoted and _byte(data, at) != syntax.quote:
                    value = np.nan
                elif is_quoted:
                    at += 1
                while _byte(data, at) == _SPACE != syntax.separator:
                    at += 1
            if value == value and _ends_cell(_byte(data, at), syntax):
                found.values[place, row], is_blank = value, False
            else:
                at = _end_of_cell(data, start, syntax)
                if at == FAILED:
                    return FAILED, 0
                is_empty = _is_empty(data, start, at, syntax)
                is_blank &= is_empty
                if is_numeric[column]:
                    found.values[place, row] = np.nan
                    if not (is_empty or _is_na_or_nan(data, start, at)):
                        found.is_doubtful[place] = True
                elif place >= 0:
                    index = _text_index(data, start, at, place, found, n_texts)
                    found.codes[place, row] = index
                    n_texts += index == n_texts
            while _is_padding(_byte(data, at), syntax):
                at += 1
            byte = _byte(data, at)
            is_last = (byte == _LF) | (byte == _CR)
            at += is_last | (byte == syntax.separator)
            if byte == _CR and _byte(data, at) == _LF:
                at += 1
            column += 1
        if not is_blank:
            if column < len(places):
                return FAILED, 0
            row += 1
    return row, n_texts
