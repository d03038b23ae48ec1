"""exp, log and powers in vector arithmetic, since the C library would go lane by lane.

All take and give float64, and are good to about two units in the last place.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from stochopt_bench.lanes.arithmetic import fma, maximum, minimum, where
from stochopt_bench.lanes.value import FLOAT64, INTEGER, Value, intrinsic

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 32 bits
_ROUNDER = 1.5 * 2**52 + 1022  # adding it rounds to k, with the exponent of 2**(k - 1) in low bits
_EXP_SERIES = [1 / math.factorial(power) for power in range(14)]
# Within 2e-17 of e**r for |r| < ln(2) / 2: 1 + r + r² p(r), where p is a Chebyshev fit.
_EXP_FIT = [
    1.0,
    1.0,
    0.5000000000000001,
    0.16666666666666669,
    0.04166666666662413,
    0.008333333333330062,
    0.0013888888917213717,
    0.00019841269863053618,
    2.4801521295954376e-05,
    2.7557268459997064e-06,
    2.7620088445409746e-07,
    2.510038549551032e-08,
]
_ATANH_SERIES = [2 / power for power in range(3, 23, 2)]
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def exact_fma(a: Any, b: Any, c: Any) -> Value:
    """a * b + c with one rounding on every processor, to recover what a product rounded away."""
    return intrinsic("fma", a, b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    terms: list[Any] = list(coefficients)
    while len(terms) > 3:  # Estrin's scheme keeps the chain of dependent operations short
        pairs = [fma(terms[k + 1], x, terms[k]) for k in range(0, len(terms) - 1, 2)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return reduce(lambda higher, term: fma(higher, x, term), reversed(terms))


def _split_exp(x: Value, least: float) -> tuple[Value, Value, Value]:
    """With max(x, least) = k ln 2 + r: k + 1022 in the low bits of an integer, k, and most of r."""
    x = minimum(maximum(x, least), 710.0)
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    return shifted.view(INTEGER), k, fma(k, -_LN2_HIGH, x)


def _two_factors(bits: Value) -> tuple[Value, Value]:
    """Those of 2**k, which may itself be subnormal or too large, given k + 2046."""
    half = bits >> 1
    return (half << 52).view(FLOAT64), ((bits - half) << 52).view(FLOAT64)


def exp(x: Value) -> Value:
    """e**x, as 2**(k - 1) times 2 e**r, since 2**k overflows a little sooner than the result.

    A result below 3.2e-308 is 0. Subnormal numbers would take many processors far longer.
    """
    bits, k, bulk = _split_exp(x, least=-708.5)
    doubled = [2 * coefficient for coefficient in _EXP_FIT]
    return _polynomial(fma(k, -_LN2_LOW, bulk), doubled) * (bits << 52).view(FLOAT64)


def expm1(x: Value) -> Value:
    """e**x - 1, likewise from its half."""
    bits, k, bulk = _split_exp(x, least=-50.0)
    r, half_power = fma(k, -_LN2_LOW, bulk), (bits << 52).view(FLOAT64)
    rise = r * _polynomial(r, _EXP_SERIES[1:])
    return where(abs(x) < 2.0**-60, x, 2.0 * fma(half_power, rise, half_power - 0.5))


def _exponent(x: Value) -> Value:
    """k + 1023 as an integer, where x / 2**k lies between the roots of 1/2 and 2."""
    return (x.view(INTEGER) + ((1023 << 52) - _SQRT_HALF_BITS)) >> 52


def _unbiased(exponent: Value, bias: Any) -> Value:
    return (exponent | (1075 << 52)).view(FLOAT64) - (2.0**52 + bias)


def _split_log(x: Value) -> tuple[Value, Value]:
    """(k, f) with x = 2**k * (1 + f)."""
    subnormal = x < 2.0**-1022
    normal = where(subnormal, x * 2.0**54, x)
    exponent = _exponent(normal)
    f = (normal.view(INTEGER) - ((exponent - 1023) << 52)).view(FLOAT64) - 1.0
    return _unbiased(exponent, where(subnormal, 1077.0, 1023.0)), f


def _or_special(x: Value, logarithm: Value) -> Value:
    special = where(x == 0.0, -math.inf, where(x > 0.0, math.inf, math.nan))
    return where((x > 0.0) & (x < math.inf), logarithm, special)


def _log_of_parts(x: Value, k: Value, f: Value) -> Value:
    s = f / (2.0 + f)
    near_one = fma(s, fma(s * s, _polynomial(s * s, _ATANH_SERIES), -f), f)
    return _or_special(x, fma(k, _LN2_HIGH, fma(k, _LN2_LOW, near_one)))


def log(x: Value) -> Value:
    """The natural logarithm."""
    return _log_of_parts(x, *_split_log(x))


def log1p(x: Value) -> Value:
    """log(1 + x)."""
    exponent = _exponent(1.0 + x)
    unscale = 0.25 * ((2048 - exponent) << 52).view(FLOAT64)  # 2**-k, which may be subnormal
    return _log_of_parts(1.0 + x, _unbiased(exponent, 1023.0), fma(x, unscale, unscale - 1.0))


def _exact_sum(large: Any, small: Value) -> tuple[Value, Value]:
    """The rounded sum, and what the rounding lost."""
    total = large + small
    return total, small - (total - large)


def _long_log(x: Value) -> tuple[Value, Value]:
    """log x as a sum of two numbers, which holds about ten more bits than one can."""
    k, f = _split_log(x)
    below, below_lost = _exact_sum(2.0, f)
    reciprocal = 1.0 / below
    s = f * reciprocal
    s_lost = (exact_fma(-s, below, f) - s * below_lost) * reciprocal
    square = s * s
    series = s * square * _polynomial(square, [*_ATANH_SERIES, 2 / 23])
    bulk, lost = _exact_sum(k * _LN2_HIGH, 2.0 * s)
    bulk, more_lost = _exact_sum(bulk, series)
    rest = lost + more_lost + fma(k, _LN2_LOW, s_lost * fma(2.0, square, 2.0))
    high, low = _exact_sum(bulk, rest)
    return _or_special(x, high), low


def power(base: Value, exponent: Value) -> Value:
    """base**exponent. The extra bits make results such as 2**10 and 10**3 exact."""
    size = abs(base)
    high, low = _long_log(size)
    product = exponent * high
    lost = fma(exponent, low, exact_fma(exponent, high, -product))
    bits, k, bulk = _split_exp(product, least=-746.0)
    first, second = _two_factors(bits + 1024)
    r, r_lost = _exact_sum(bulk, fma(k, -_LN2_LOW, where(abs(product) < 1e3, lost, 0.0)))
    leading, leading_lost = _exact_sum(1.0, r)
    rest = fma(r * r, _polynomial(r, _EXP_SERIES[2:]), fma(r_lost, leading, leading_lost))
    result = (leading + rest) * first * second
    result = where((exponent == 0.0) | (size == 1.0), 1.0, result)

    whole = np.floor(exponent) == exponent
    odd = whole & (np.floor(exponent * 0.5) != exponent * 0.5)
    undefined = (base < 0.0) & (base > -math.inf) & ~whole
    return where(undefined, math.nan, where(odd, np.copysign(result, base), result))
