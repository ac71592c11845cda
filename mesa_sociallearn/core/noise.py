"""Random draws inside kernels, as pure functions of a key and a counter.

The generator is SplitMix64 (Steele, Lea and Flood 2014), read at any position. A draw belongs to its run, step and
node, so results do not depend on threads, on the order of work, or on how a run is cut into blocks, and loops of draws
vectorise. Nest keys for more indices: ``bits(bits(key, step), node)``.
"""

import math

import numpy as np

from .compiled import inline
from .elementary import log, polynomial

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)
_ONE_BITS = np.float64(1.0).view(np.uint64)
_SINE_SERIES = tuple((-1.0) ** (power // 2) / math.factorial(power) for power in range(17, 0, -2))


@inline
def bits(key: np.uint64, counter: int | np.integer) -> np.uint64:
    """Return the 64 random bits at this position of the key's stream."""
    mixed = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _FIRST_MIX
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _SECOND_MIX
    return mixed ^ (mixed >> np.uint64(31))


@inline
def uniform(random_bits: np.uint64) -> float:
    """Turn random bits into a uniform number strictly between 0 and 1."""
    return np.uint64((random_bits >> np.uint64(12)) | _ONE_BITS).view(np.float64) - (1.0 - 2.0**-53)


@inline
def normal(random_bits: np.uint64) -> float:
    """Turn random bits into a standard normal number, by the Box–Muller transform."""
    angle = math.pi * (uniform(bits(random_bits, 0)) - 0.5)
    return math.sqrt(-2.0 * log(uniform(random_bits))) * angle * polynomial(_SINE_SERIES, angle * angle)
