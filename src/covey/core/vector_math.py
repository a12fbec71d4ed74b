"""Logarithms, exponentials and arcs of float64 vectors. LLVM's take one lane at a time."""

import math

import numpy as np

from covey.core.kernel import kernel
from covey.core.vector import Vector, fma, maximum, reinterpret, rounded, select, sqrt

_LOG_2 = math.log(2)
_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023
# Added to a small whole number, this leaves the number in the low bits: a quick conversion.
_SHIFTER = 2.0**_FRACTION_BITS
_SHIFTER_BITS = int(np.float64(_SHIFTER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Results below about 1e-130 become 0, so that products of two are never slow subnormal numbers.
_LEAST_EXPONENT = -300.0
# Taylor's series, highest term first: exp(x); then 2 * artanh(x) / x and arcsin(x) / x, in x**2.
_EXP_SERIES = tuple(1 / math.factorial(i) for i in reversed(range(13)))
_LOG_SERIES = tuple(2 / (2 * i + 1) for i in reversed(range(10)))
ARCSINE_SERIES = tuple(math.comb(2 * i, i) / 4**i / (2 * i + 1) for i in reversed(range(23)))


@kernel(inline=True)
def log(values: Vector) -> Vector:
    """The natural logarithm of non-negative values. 0 gives about -709, not minus infinity."""
    bits = reinterpret(values, np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> _FRACTION_BITS
    near_one = reinterpret(bits - (twos << _FRACTION_BITS), np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    biased = reinterpret(twos + (_SHIFTER_BITS + _EXPONENT_BIAS), np.float64)
    whole = (biased - (_SHIFTER + _EXPONENT_BIAS)) * _LOG_2
    return fma(_polynomial(ratio * ratio, _LOG_SERIES), ratio, whole)


@kernel(inline=True)
def exp(values: Vector) -> Vector:
    """The exponential of values up to 700."""
    twos = rounded(maximum(values, _LEAST_EXPONENT) * (1 / _LOG_2))
    biased = reinterpret(twos + (_SHIFTER + _EXPONENT_BIAS), np.int64)
    scale = reinterpret(biased << _FRACTION_BITS, np.float64)
    result = _polynomial(fma(twos, -_LOG_2, values), _EXP_SERIES) * scale
    return select(values < _LEAST_EXPONENT, 0.0, result)


@kernel(inline=True)
def arcs(chords: Vector) -> Vector:
    """The angles that chords of the unit sphere span: 2 * arcsin(chord / 2)."""
    is_long = chords > 1.0
    # arcsin(x) = pi/2 - 2 * arcsin(sqrt((1 - x) / 2)) keeps x below 1/2, where the series is exact.
    sines = select(is_long, sqrt(maximum(0.5 - chords * 0.25, 0.0)), chords * 0.5)
    halves = _polynomial(sines * sines, ARCSINE_SERIES) * sines
    return select(is_long, math.pi - 4.0 * halves, 2.0 * halves)


@kernel(inline=True)
def _polynomial(values: Vector, coefficients: tuple[float, ...]) -> Vector:
    sums = fma(values, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        sums = fma(sums, values, coefficient)
    return sums
