"""Which hypothesis each agent favours under a process. Every number that a plan reports comes from here."""

import numpy as np

from ....core.types import FloatArray, IntArray
from ....graphs.limit.resolvent import Resolvent
from ....graphs.limit.shares import Limit
from ...process.process import LearningProcess
from ..assumptions import NoPrediction, fixed_truth
from ..prediction import finite_divergences, predict, ruled_out

#: Mean log-beliefs closer than this, relative to their size, are tied.
TIE = 1e-9


def favoured(process: LearningProcess, log_beliefs: FloatArray, horizon: int | None) -> IntArray:
    """Return the position of each agent's favourite, or −1 where several tie.

    That is its predicted winner, or else the highest expected log-belief at the horizon or in the steady state.
    """
    keep, gain = process.rule.stages(process.hypotheses).keep_and_gain
    if horizon is None and keep == 1:
        return predict(process, log_beliefs).winner_index
    divergence = finite_divergences(process, fixed_truth(process, "plan"), np.ones(len(log_beliefs), dtype=bool))
    evidence, stubborn = gain * (divergence.min(axis=1, keepdims=True) - divergence), process.stubborn[:, None]
    if horizon is None and keep > 0:
        zero = np.isneginf(log_beliefs)
        inflow = np.where(stubborn & ~zero, (1 - keep) * log_beliefs, evidence)
        mean = process.matrix.T @ Resolvent(process.matrix, 1 - keep).forward(inflow)
        if zero.any():
            mean[ruled_out(process, Limit(process.graph, process.matrix), zero, -mean)] = -np.inf
    else:
        mean, pool = log_beliefs, process.matrix.T
        for _ in range(1 if horizon is None else horizon):
            mean = pool @ np.where(stubborn, log_beliefs, keep * mean + evidence if keep else evidence)
    top = mean.max(axis=1, keepdims=True)
    if np.isneginf(top).any():
        raise NoPrediction(
            f"Agent {process.nodes[top.argmin()]!r} will have no hypothesis left: each has a zero belief at it or "
            "upstream of it. Use small positive priors in place of zeros."
        )
    best = mean >= top - TIE * np.abs(top)
    return np.where(best.sum(axis=1) == 1, best.argmax(axis=1), -1)
