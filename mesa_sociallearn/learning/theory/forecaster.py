"""The two ways in which a forecast finds its probabilities: from exact moments, or from an ensemble."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ...core.types import BoolArray, FloatArray, IntArray, Seed
from ...graphs.limit.shares import Limit
from ..process.assignment import Assignment
from ..process.process import LearningProcess
from ..rules import LogLinear
from .assumptions import NoPrediction
from .contests import Contest, contest_for
from .divergence import divergences, pairs, ratio_covariance
from .moments import MOST_STEPS, Moments, Recursion, Zeros
from .prediction import predict

if TYPE_CHECKING:
    import xarray as xr

LATEST_STEP = 1e15
# How far to go past the last step asked for, in search of a later collapse: in edges × agents, and in steps.
_SEARCH_WORK, _SEARCH_STEPS = 3e8, 5000
# An ensemble's default size, in agent-steps and in runs.
_ENSEMBLE_WORK, _MOST_ENSEMBLE_WORK = 1e9, 1e11
_FEWEST_RUNS, _MOST_RUNS = 1000, 100_000


class Forecaster:
    """A process as a linear recursion, with what is asked of it."""

    def __init__(
        self,
        process: LearningProcess,
        truth: Assignment,
        log_beliefs: FloatArray,
        base: int,
        rows: IntArray,
        steps: FloatArray,
    ) -> None:
        (keep, gain), learns = process.rule.stages(process.hypotheses).keep_and_gain, ~process.stubborn[:, None]
        self.process, self.base, self.rows, self.steps = process, base, rows, steps
        zero = np.isneginf(log_beliefs)
        start = np.where(zero, 0, log_beliefs)
        start -= start[:, [base]]
        divergence = divergences(truth, process.likelihood)
        with np.errstate(invalid="ignore"):
            # A stubborn agent is one whose evidence makes up for just what it forgets.
            drift = np.where(learns, gain * (divergence[:, [base]] - divergence), (1 - keep) * start)
        self.contest, spread = _spread(process, truth, base)
        if self.contest is not None:
            start, drift = self.contest.ratios(start), self.contest.ratios(drift)
        spread = np.where(learns, gain**2 * spread, 0)

        matrix = sparse.csr_array(process.matrix / process.matrix.sum(axis=0))
        limit = Limit(process.graph, process.matrix)
        period = math.lcm(*np.unique(limit.periods[limit.structure.sends]).tolist())
        finite = [np.nan_to_num(values, nan=0, posinf=0, neginf=0) for values in (drift, spread)]
        self.recursion = Recursion(matrix, keep, period, limit.structure.sends, start, *finite)

        remembers = process.stubborn | (keep > 0)
        self.zeros = Zeros(process.matrix, zero, remembers, rows, max(steps.max(), _SEARCH_STEPS))
        if self.zeros.emptied and self.zeros.emptied[0] <= steps.max():
            step, row = self.zeros.emptied
            raise NoPrediction(
                f"Agent {process.nodes[row]!r} has no hypothesis left at step {step}: each has a zero belief at it or "
                "upstream of it. Use small positive priors in place of zeros."
            )
        self.undefined = [limit.upstream(~np.isfinite(values[:, : zero.shape[1]]))[rows] for values in (drift, spread)]
        self.winner = np.full(len(rows), -1)
        if keep == 1:
            with contextlib.suppress(ValueError):
                self.winner = predict(dataclasses.replace(process, rule=LogLinear()), log_beliefs).winner_index[rows]

    def answer(self, batch: IntArray, confidence: float, sample: "Ensemble | None") -> tuple[FloatArray, ...]:
        """Return the probabilities, means, variances and collapse steps of these positions among ``rows``."""
        search = min(_SEARCH_STEPS, int(_SEARCH_WORK / (len(self.rows) * (self.recursion.matrix.nnz + 2000))))
        moments = Moments(self.recursion, self.rows[batch], self.steps.max(), 0 if sample else search)

        def probability(steps: FloatArray) -> FloatArray:
            if self.contest is not None:
                return self.contest.probability(*moments.at(steps), self.zeros.at(steps, batch))
            assert sample is not None
            return sample.at(steps, batch)

        def holds(steps: FloatArray) -> BoolArray:
            if self.contest is not None:
                return self.contest.leads_with(confidence, winner, *moments.at(steps), self.zeros.at(steps, batch))
            return np.asarray(probability(steps)[..., np.arange(len(batch)), winner] >= confidence)

        horizon = sample.horizon if sample else min(moments.horizon, LATEST_STEP)
        winner = self.winner[batch] if self.recursion.keep == 1 else probability(np.array([horizon])).argmax(axis=-1)
        collapse = np.where(winner >= 0, _collapse_step(holds, horizon), np.nan)
        return probability(self.steps[:, None]), *self._ratios(moments, batch), collapse[:, None]

    def _ratios(self, moments: Moments, batch: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the means and variances at the listed steps, with NaN where they do not exist."""
        steps = self.steps[:, None]
        mean, variance = moments.at(steps)
        zero = self.zeros.at(steps, batch)
        with np.errstate(invalid="ignore"):
            mean = np.where(zero, -np.inf, mean[..., : zero.shape[-1]]) - np.where(zero[..., [self.base]], -np.inf, 0)
        mean[(steps > 0)[..., None] & self.undefined[0][batch]] = np.nan
        if self.contest is None:
            variance[(steps > 0)[..., None] & self.undefined[1][batch]] = np.nan
        else:
            variance = self.contest.against(np.array(self.base), *moments.at(steps))[1]
        return mean, np.where(np.isfinite(mean), np.maximum(variance, 0), np.nan)


def _spread(process: LearningProcess, truth: Assignment, base: int) -> tuple[Contest | None, FloatArray]:
    """Return the contest among Gaussian log-likelihood ratios, and each agent's variances in it.

    If they are not Gaussian, return None and each agent's variances.
    """
    hypotheses = np.arange(len(process.hypotheses))
    found = []
    for rows, true, family in pairs(truth, process.likelihood):
        if (learners := ~process.stubborn[rows]).any():
            if (terms := family[learners].gaussian_slopes(true[learners][:, None])) is None:
                return None, ratio_covariance(truth, process.likelihood, base, hypotheses, hypotheses)
            found.append((rows[learners], np.stack(terms, axis=1)))
    slopes = np.zeros((len(truth), max((each.shape[1] for _, each in found), default=1), len(hypotheses)))
    for rows, each in found:
        slopes[rows, : each.shape[1]] = each - each[..., [base]]
    # The normals are independent, so their variances add up.
    contest, variances = contest_for(slopes.reshape(-1, len(hypotheses)))
    return contest, variances.reshape(*slopes.shape[:2], -1).sum(axis=1)


def _collapse_step(holds: Callable[[FloatArray], BoolArray], horizon: float) -> FloatArray:
    """Return the step from which ``holds`` stays true up to the horizon, by a geometric grid and then by halving."""
    grid = np.unique([0, *np.minimum(np.ceil(1.5 ** np.arange(math.log(max(horizon, 1), 1.5) + 2)), horizon)])
    stays = np.logical_and.accumulate(holds(grid[::-1, None]), axis=0).sum(axis=0)
    high = grid[np.minimum(len(grid) - stays, len(grid) - 1)]
    low = np.where((stays > 0) & (stays < len(grid)), grid[np.maximum(len(grid) - stays - 1, 0)], high)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        held = holds(middle)
        low, high = np.where(held, low, middle), np.where(held, middle, high)
    return np.where(stays > 0, high, np.nan)


def _steps_to_reach_senders(recursion: Recursion, rows: IntArray) -> int:
    """Return the step by which the receivers' first beliefs no longer count at these agents."""
    left = np.where(recursion.sends, 0, 1 + np.abs(recursion.start).max(axis=1))
    for step in range(MOST_STEPS):
        if left[rows].max() < 1e-6:
            return step
        left = left @ recursion.matrix
    raise ValueError(f"This graph has no steady state within {MOST_STEPS:,} steps. Ask for earlier steps.")


class Ensemble:
    """Decision probabilities from simulated runs: at the listed steps, the first 64, and then every 3% or so."""

    def __init__(
        self, forecaster: Forecaster, simulate: Callable[..., "xr.Dataset"], runs: int | None, rng: Seed
    ) -> None:
        recursion, listed = forecaster.recursion, forecaster.steps
        self.horizon = int(listed.max() if np.isfinite(listed).all() else listed[np.isfinite(listed)].max(initial=1))
        if np.isinf(listed).any() and recursion.keep == 1:
            self.horizon = max(self.horizon, _steps_to_reach_senders(recursion, forecaster.rows))
        elif np.isinf(listed).any() and recursion.keep > 0:
            forgotten = math.log(1e-6 / (1 + np.abs(recursion.start).max()), recursion.keep)
            self.horizon = max(self.horizon, math.ceil(forgotten))
        self.horizon = max(self.horizon, 1)
        work = self.horizon * len(recursion.start)
        if runs is None and work * _FEWEST_RUNS > _MOST_ENSEMBLE_WORK:
            raise ValueError(
                f"These probabilities need an ensemble, and each run of it takes {work:,} agent-steps. "
                "Ask for earlier steps, or say how many to make with runs=."
            )
        self.runs = runs or int(np.clip(_ENSEMBLE_WORK / work, _FEWEST_RUNS, _MOST_RUNS))
        sparser = np.ceil(64 * 1.03 ** np.arange(math.log(self.horizon / 64, 1.03)))
        self._steps = np.unique(np.minimum([*range(64), *sparser, *listed, self.horizon], self.horizon)).astype(int)
        result = simulate(self.horizon, runs=self.runs, every=self._steps.tolist(), rng=rng, reduce=True)
        self._probability = result["decision_probability"].sel(step=self._steps).to_numpy()[:, forecaster.rows]

    def at(self, steps: FloatArray, agents: IntArray) -> FloatArray:
        """Return the probabilities at the last kept step up to each of these."""
        return np.asarray(self._probability[np.searchsorted(self._steps, steps, "right") - 1, agents])
