"""What agents will believe at given steps, under the log-linear and the adaptive rule."""

import contextlib
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from ..core.errors import check_count, check_number, look_up
from ..core.limits import require_memory
from ..core.threads import parallel_map
from ..core.types import BoolArray, FloatArray, IntArray, Label, Seed
from ..graphs.limit import Limit, chosen_rows, label_index
from .assignment import Assignment
from .assumptions import NoPrediction, fixed_recipe, fixed_truth
from .divergence import divergences, pairs, ratio_covariance, uncorrelated_terms
from .likelihoods import Gaussian
from .moments import Moments, Process, Zeros
from .orthants import largest_probability
from .prediction import predict
from .system import System

_AGENTS_AT_ONCE = 64
# Chosen agents × edges, which is the work of one step.
_MOST_WORK = 2e9
# The work spent past the last step asked for, in search of a later collapse.
_SEARCH_WORK = 1e9
_SEARCH_STEPS = 5000
_LATEST_COLLAPSE = 1e15
# An ensemble's default size, in agent-steps and in runs.
_ENSEMBLE_WORK, _MOST_ENSEMBLE_WORK = 1e9, 1e11
_FEWEST_RUNS, _MOST_RUNS = 1000, 100_000


def forecast(
    system: System,
    log_beliefs: FloatArray,
    steps: Any,
    simulate: Callable[..., Any],
    *,
    agents: Iterable[Label] | None = None,
    reference: Label = None,
    confidence: float = 0.99,
    runs: int | None = None,
    rng: Seed = None,
) -> Any:
    """Return the distribution of agents' beliefs at later steps.

    Means and variances are exact. So are the probabilities when truths are Gaussian and each agent's likelihoods are
    Gaussians of one variance. Otherwise they come from an ensemble, and ``attrs["method"]`` says which it was.

    Args:
        system: The process.
        log_beliefs: Where it starts.
        steps: One or several, counted from now. ``math.inf`` is the adaptive rule's steady state.
        simulate: The model's method, for an ensemble.
        agents: The nodes or groups to answer for; all by default.
        reference: The hypothesis that ratios are taken to; the first by default.
        confidence: The probability of the final decision at which an agent counts as collapsed.
        runs: The size of an ensemble; by default from 1,000 to 100,000, as the graph and the steps allow.
        rng: Its seed.

    Returns:
        An xarray Dataset of ``decision_probability``, and the ``log_ratio_mean`` and ``log_ratio_variance`` of
        ln μ(hypothesis)/μ(reference), all by (step, agent, hypothesis). ``collapse_step`` (agent) is the step from
        which the agent holds its final decision with that confidence, or NaN if it was not seen to.
    """
    import xarray as xr

    recipe = fixed_recipe(system, "forecast")
    if not recipe.is_linear_in_logs:
        raise NoPrediction(
            f"forecast describes LogLinear and Adaptive, not {type(system.rule).__name__}. "
            "Use simulate(steps, reduce=True) for its decision probabilities."
        )
    truth = fixed_truth(system, "forecast")
    listed = _checked_steps(steps, recipe.keep)
    confidence = check_number("confidence", confidence, 0, 1, strict=True)
    runs = None if runs is None else check_count("runs", runs)
    positions = {label: position for position, label in enumerate(system.hypotheses)}
    base = 0 if reference is None else look_up("hypothesis", reference, positions)
    rows = np.arange(len(system.nodes)) if agents is None else chosen_rows(system.graph, agents)
    _check_size(system, len(rows), len(listed))

    outlook = _Outlook(system, truth, log_beliefs, base, rows, listed)
    sample = None if outlook.basis is not None else _Ensemble(outlook, simulate, runs, rng)
    batches = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / _AGENTS_AT_ONCE))
    answers = parallel_map(lambda batch: outlook.answer(batch, confidence, sample), batches)
    probability, mean, variance, collapse = (np.concatenate(part, axis=-2) for part in zip(*answers, strict=True))
    axes = ("step", "agent", "hypothesis")
    return xr.Dataset(
        {
            "decision_probability": (axes, probability),
            "log_ratio_mean": (axes, mean),
            "log_ratio_variance": (axes, variance),
            "collapse_step": ("agent", collapse[:, 0]),
        },
        {
            "step": listed.astype(np.int64) if np.isfinite(listed).all() else listed,
            "agent": label_index([system.nodes[row] for row in rows.tolist()], "agent"),
            "hypothesis": label_index(system.hypotheses, "hypothesis"),
        },
        {"reference": system.hypotheses[base], "confidence": confidence}
        | ({"method": "exact"} if sample is None else {"method": "ensemble", "runs": sample.runs}),
    )


def _checked_steps(steps: Any, keep: float) -> FloatArray:
    given = np.asarray(steps, dtype=object).ravel().tolist()
    listed = np.array([step if step == math.inf else check_count("A step", step, 0) for step in given], dtype=float)
    if not listed.size:
        raise ValueError("List at least one step, as in forecast([10, 100]).")
    if keep == 1 and listed.max() > _LATEST_COLLAPSE:
        raise ValueError("This rule never forgets, so it has no steady state. Use predict() for its long run.")
    return listed


def _check_size(system: System, agents: int, steps: int) -> None:
    remedy = "Choose fewer with agents=[...]."
    if agents * system.matrix.nnz > _MOST_WORK:
        most = int(_MOST_WORK // system.matrix.nnz)
        raise ValueError(f"On this graph a forecast is for at most {most:,} agents, not {agents:,}. {remedy}")
    size = 64 * agents * steps * len(system.hypotheses)
    require_memory(size, f"A forecast for {agents:,} agents at {steps:,} steps", remedy)


class _Outlook:
    """A process as a linear recursion, with what is asked of it."""

    def __init__(
        self, system: System, truth: Assignment, log_beliefs: FloatArray, base: int, rows: IntArray, steps: FloatArray
    ) -> None:
        recipe, learns = system.rule.recipe(system.hypotheses), ~system.stubborn[:, None]
        self.system, self.base, self.rows, self.steps = system, base, rows, steps
        zero = np.isneginf(log_beliefs)
        start = np.where(zero, 0, log_beliefs)
        start -= start[:, [base]]
        divergence = divergences(truth, system.likelihood)
        with np.errstate(invalid="ignore"):
            # A stubborn agent is one whose evidence makes up for just what it forgets.
            drift = np.where(learns, recipe.gain * (divergence[:, [base]] - divergence), (1 - recipe.keep) * start)
        self.basis, spread = _spread(system, truth, base)
        spread = np.where(learns, recipe.gain**2 * spread, 0)

        matrix = sparse.csr_array(system.matrix / system.matrix.sum(axis=0))
        limit = Limit(system.graph, system.matrix)
        period = math.lcm(*np.unique(limit.periods[limit.structure.sends]).tolist())
        finite = [np.nan_to_num(values, nan=0, posinf=0, neginf=0) for values in (drift, spread)]
        self.process = Process(matrix, recipe.keep, period, start, *finite)

        remembers = system.stubborn | (recipe.keep > 0)
        self.zeros = Zeros(system.matrix, zero, remembers, rows, max(steps.max(), _SEARCH_STEPS))
        if self.zeros.emptied and self.zeros.emptied[0] <= steps.max():
            step, row = self.zeros.emptied
            raise NoPrediction(
                f"Agent {system.nodes[row]!r} has no hypothesis left at step {step}: each has a zero belief at it or "
                "upstream of it. Use small positive priors in place of zeros."
            )
        self.undefined = [limit.upstream(~np.isfinite(values))[rows] for values in (drift, spread)]
        self.winner = np.full(len(rows), -1)
        if recipe.keep == recipe.gain == 1:
            with contextlib.suppress(NoPrediction):
                self.winner = predict(system, log_beliefs).winner_index[rows]

    def answer(self, batch: IntArray, confidence: float, sample: "_Ensemble | None") -> tuple[FloatArray, ...]:
        """Return the probabilities, means, variances and collapse steps of these positions among ``rows``."""
        search = min(_SEARCH_STEPS, int(_SEARCH_WORK / (len(self.rows) * (self.process.matrix.nnz + 2000))))
        moments = Moments(self.process, self.rows[batch], self.steps.max(), 0 if sample else search)

        def probability(steps: FloatArray) -> FloatArray:
            if sample is not None:
                return sample.at(steps, batch)
            assert self.basis is not None
            mean, spread = moments.at(steps)
            covariance = spread.reshape(*mean.shape[:-1], -1, self.basis.shape[1])
            return largest_probability(np.where(self.zeros.at(steps, batch), -np.inf, mean), self.basis, covariance)

        steps = self.steps[:, None]
        mean, variance = moments.at(steps)
        if self.basis is not None:
            variance = variance @ np.einsum("hi,hj->ijh", self.basis, self.basis).reshape(-1, len(self.basis))
        zero = self.zeros.at(steps, batch)
        with np.errstate(invalid="ignore"):
            mean = np.where(zero, -np.inf, mean) - np.where(zero[..., [self.base]], -np.inf, 0)
        mean[(steps > 0)[..., None] & self.undefined[0][batch]] = np.nan
        variance = np.where(np.isfinite(mean), np.maximum(variance, 0), np.nan)
        if self.basis is None:
            variance[(steps > 0)[..., None] & self.undefined[1][batch]] = np.nan

        horizon = sample.horizon if sample else min(moments.horizon, _LATEST_COLLAPSE)
        winner = self.winner[batch]
        if self.process.keep < 1:
            winner = probability(np.array([horizon])).argmax(axis=-1)
        collapse = _collapse_step(lambda at: _pick(probability(at), winner) >= confidence, horizon)
        return probability(steps), mean, variance, collapse[:, None]


def _spread(system: System, truth: Assignment, base: int) -> tuple[FloatArray | None, FloatArray]:
    """Return a basis (hypotheses, rank) of Gaussian log-likelihood ratios, and each agent's covariance in it.

    If they are not Gaussian, return None and each agent's variances.
    """
    hypotheses = np.arange(len(system.hypotheses))
    slopes = np.zeros((len(truth), len(hypotheses)))
    for rows, true, family in pairs(truth, system.likelihood):
        learners = ~system.stubborn[rows]
        terms = uncorrelated_terms(true, family) if isinstance(family, Gaussian) else None
        if terms is not None and not np.ptp(terms[1][learners], axis=1).any():
            slopes[rows] = (terms[0] - terms[0][:, [base]]) * learners[:, None]
        elif learners.any():
            return None, ratio_covariance(truth, system.likelihood, base, hypotheses, hypotheses)
    # Scaled by agent, so that a faint agent's own direction is not taken for rounding.
    scale = np.abs(slopes).max(axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(slopes / np.where(scale > 0, scale, 1), full_matrices=False)
    basis = axes[: max(1, int(np.count_nonzero(sizes > 1e-10 * sizes[0])))].T.copy()
    basis[base] = 0
    rank = basis.shape[1]
    require_memory(24 * len(slopes) * rank**2, "The agents' covariances", "Use simulate(steps, reduce=True).")
    loadings = slopes @ basis
    return basis, (loadings[:, :, None] * loadings[:, None, :]).reshape(len(slopes), -1)


def _pick(probability: FloatArray, winner: IntArray) -> FloatArray:
    return np.where(winner >= 0, probability[..., np.arange(len(winner)), winner], 0)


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


class _Ensemble:
    """Decision probabilities from simulated runs: at the listed steps, the first 64, and then every 3% or so."""

    def __init__(self, outlook: _Outlook, simulate: Callable[..., Any], runs: int | None, rng: Seed) -> None:
        process, listed = outlook.process, outlook.steps
        self.horizon = int(listed.max() if np.isfinite(listed).all() else listed[np.isfinite(listed)].max(initial=1))
        if np.isinf(listed).any() and process.keep > 0:
            forgotten = math.log(1e-6 / (1 + np.abs(process.start).max()), process.keep)
            self.horizon = max(self.horizon, math.ceil(forgotten))
        self.horizon = max(self.horizon, 1)
        work = self.horizon * len(process.start)
        if runs is None and work * _FEWEST_RUNS > _MOST_ENSEMBLE_WORK:
            raise ValueError(
                f"These probabilities need an ensemble, and each run of it takes {work:,} agent-steps. "
                "Ask for earlier steps, or say how many to make with runs=."
            )
        self.runs = runs or int(np.clip(_ENSEMBLE_WORK / work, _FEWEST_RUNS, _MOST_RUNS))
        sparser = np.ceil(64 * 1.03 ** np.arange(math.log(self.horizon / 64, 1.03)))
        self._steps = np.unique(np.minimum([*range(64), *sparser, *listed, self.horizon], self.horizon)).astype(int)
        result = simulate(self.horizon, runs=self.runs, every=self._steps.tolist(), rng=rng, reduce=True)
        self._probability = result["decision_probability"].sel(step=self._steps).to_numpy()[:, outlook.rows]

    def at(self, steps: FloatArray, agents: IntArray) -> FloatArray:
        """Return the probabilities at the last kept step up to each of these."""
        return np.asarray(self._probability[np.searchsorted(self._steps, steps, "right") - 1, agents])
