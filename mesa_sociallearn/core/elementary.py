"""``exp`` and ``log`` for use inside kernels, accurate to a few units in the last place.

A call to the C library's versions stops a loop from vectorising. These are plain arithmetic, and several times faster
in a loop over an array.
"""

import math

import numpy as np

from .compiled import inline

LN2 = math.log(2.0)
# ln 2 in two parts, the first with trailing zero bits so that whole multiples of it are exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this leaves the nearest integer in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_SMALLEST_NORMAL = 2.0**-1022
_EXP_SERIES = tuple(1.0 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2.0 / power for power in range(19, 0, -2))


@inline
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial whose coefficients run from the highest power down."""
    total = coefficients[0]
    for power in range(1, len(coefficients)):
        total = total * x + coefficients[power]
    return total


@inline
def exp(x: float) -> float:
    """Return eˣ, as 0 below x = −708 and ∞ above 709."""
    rounded = x * (1.0 / LN2) + _ROUNDER
    doublings = rounded - _ROUNDER
    remainder = (x - doublings * _LN2_HIGH) - doublings * _LN2_LOW
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value: float = polynomial(_EXP_SERIES, remainder) * scale
    value = 0.0 if x < -708.0 else value
    return math.inf if x > 709.0 else value


@inline
def log(x: float) -> float:
    """Return ln x for finite x ≥ 0, as −∞ below the smallest normal number."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (doublings << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value: float = np.int32(doublings) * LN2 + ratio * polynomial(_ATANH_SERIES, ratio * ratio)
    return -math.inf if x < _SMALLEST_NORMAL else value
