"""Turning whatever a caller passes as ``rng`` into one integer."""

import numbers

import numpy as np

from .types import Seed


def as_seed(rng: Seed) -> int:
    """Return a plain integer seed, which every supported Mesa treats alike. A generator is advanced by one draw."""
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng must be None, a whole number from 0 up, or a NumPy Generator, not {rng!r}.") from None
    return int(rng) if isinstance(rng, numbers.Integral) else int(generator.integers(2**63))


def as_key(rng: Seed) -> np.uint64:
    """Return a key for the compiled draws in ``noise``; nearby seeds give unrelated keys."""
    return np.uint64(np.random.SeedSequence(as_seed(rng)).generate_state(1, np.uint64)[0])
