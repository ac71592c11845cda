"""What agents will believe at given steps, under the log-linear and the adaptive rule."""

import contextlib
import math
from collections.abc import Callable, Iterable

import numpy as np
import xarray as xr

from ...core.errors import check_count, check_number, look_up
from ...core.limits import require_memory
from ...core.threads import one_blas_thread, parallel_map
from ...core.types import FloatArray, IntArray, Label, Seed
from ...graphs.limit.shares import Limit, chosen_rows
from ..process.process import LearningProcess, label_array
from .assumptions import NoPrediction, fixed_truth
from .forecaster import LATEST_STEP, Ensemble, Forecaster

_AGENTS_AT_ONCE, _NUMBERS_AT_ONCE = 64, 2**20
# Chosen agents × edges, which is the work of one step.
_MOST_WORK = 2e9


def forecast(
    process: LearningProcess,
    log_beliefs: FloatArray,
    steps: float | Iterable[float],
    simulate: Callable[..., xr.Dataset],
    *,
    agents: Iterable[Label] | None = None,
    reference: Label = None,
    confidence: float = 0.99,
    runs: int | None = None,
    rng: Seed = None,
) -> xr.Dataset:
    """Return the distribution of agents' beliefs at later steps.

    Means and variances are exact. So are the probabilities when truths are Gaussian and each agent's likelihoods are
    Gaussians of one variance or covariance. Otherwise they come from an ensemble, and ``attrs["method"]`` says so.

    Args:
        process: The process.
        log_beliefs: Where it starts.
        steps: One or several, counted from now. ``math.inf`` is the steady state, where there is one.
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
    stages = process.rule.stages(process.hypotheses)
    if not stages.is_linear_in_logs:
        raise NoPrediction(
            f"forecast describes LogLinear and Adaptive, not {type(process.rule).__name__}. "
            "Use simulate(steps, reduce=True) for its decision probabilities."
        )
    truth = fixed_truth(process, "forecast")
    listed = _checked_steps(steps)
    confidence = check_number("confidence", confidence, 0, 1, strict=True)
    runs = None if runs is None else check_count("runs", runs)
    positions = {label: position for position, label in enumerate(process.hypotheses)}
    base = 0 if reference is None else look_up("hypothesis", reference, positions)
    rows = np.arange(len(process.nodes)) if agents is None else chosen_rows(process.graph, agents)
    _check_size(process, len(rows), len(listed))
    if stages.keep_and_gain[0] == 1 and listed.max() > LATEST_STEP:
        _require_steady_state(process, rows)

    forecaster = Forecaster(process, truth, log_beliefs, base, rows, listed)
    sample = None if forecaster.contest is not None else Ensemble(forecaster, simulate, runs, rng)
    at_once = np.clip(_NUMBERS_AT_ONCE // len(process.nodes), 1, _AGENTS_AT_ONCE)
    batches = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / at_once))
    # The batches already share the cores.
    with one_blas_thread() if len(batches) > 1 else contextlib.nullcontext():
        answers = parallel_map(lambda batch: forecaster.answer(batch, confidence, sample), batches)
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
            "agent": label_array([process.nodes[row] for row in rows.tolist()]),
            "hypothesis": label_array(process.hypotheses),
        },
        {"reference": process.hypotheses[base], "confidence": confidence}
        | ({"method": "exact"} if sample is None else {"method": "ensemble", "runs": sample.runs}),
    )


def _checked_steps(steps: float | Iterable[float]) -> FloatArray:
    given = np.asarray(steps, dtype=object).ravel().tolist()
    listed = np.array([step if step == math.inf else check_count("A step", step, 0) for step in given], dtype=float)
    if not listed.size:
        raise ValueError("List at least one step, as in forecast([10, 100]).")
    return listed


def _require_steady_state(process: LearningProcess, rows: IntArray) -> None:
    """Without forgetting, beliefs settle only where every sender upstream is stubborn."""
    limit = Limit(process.graph, process.matrix)
    if (growing := limit.upstream((limit.structure.sends & ~process.stubborn)[:, None])[rows, 0]).any():
        raise ValueError(
            f"This rule never forgets, so agent {process.nodes[rows[growing.argmax()]]!r} has no steady state: only "
            "those whose senders are all stubborn do. Use predict() for its long run."
        )


def _check_size(process: LearningProcess, agents: int, steps: int) -> None:
    remedy = "Choose fewer with agents=[...]."
    if agents * process.matrix.nnz > _MOST_WORK:
        most = int(_MOST_WORK // process.matrix.nnz)
        raise ValueError(f"On this graph a forecast is for at most {most:,} agents, not {agents:,}. {remedy}")
    size = 64 * agents * steps * len(process.hypotheses)
    require_memory(size, f"A forecast for {agents:,} agents at {steps:,} steps", remedy)
