"""The numbers by which commands and studies compare a finished run with theory."""

from typing import Any

import numpy as np

from ..core.types import BoolArray, FloatArray


def leaders(values: FloatArray) -> BoolArray:
    """Return which entries along the last axis are tied for the largest."""
    from ..learning.engine.kernels.reading import TIE

    return np.asarray(values >= values.max(axis=-1, keepdims=True) - TIE)


def agrees(decided: BoolArray, predicted: BoolArray) -> BoolArray:
    """Return whether each agent's leading hypotheses are all among those predicted to lead."""
    return np.asarray(~(decided & ~predicted).any(axis=-1))


def measured_rate(log_beliefs: FloatArray, steps: int) -> FloatArray:
    """Return ln(best belief / second best) / steps, whose limit is the collapse rate (Lemma 1)."""
    if not steps or log_beliefs.shape[-1] < 2:
        return np.full(log_beliefs.shape[:-1], np.nan)
    ordered = np.sort(log_beliefs, axis=-1)
    return np.asarray((ordered[..., -1] - ordered[..., -2]) / steps)


def branching_number(distribution: Any) -> float:
    """Return the mean, over directed edges u → v, of the sum of tanh(|J| / T) over v's other edges.

    It is d tanh(J / T) on G(n, p) with mean degree d. With positive couplings and no field, a sparse random graph
    orders where it passes 1. It does not locate the transition on a lattice, whose short loops it ignores.
    """
    strength = abs(distribution.coupling / distribution.temperature).tanh()
    if not strength.nnz:
        return 0.0
    return float((np.diff(strength.indptr) - 1) @ strength.sum(axis=1) / strength.nnz)
