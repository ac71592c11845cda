"""The inverse question: each sender's weight in a receiver, from that receiver's beliefs.

By Lemma 1 a receiver's log-belief ratios grow at the senders' rates, mixed by their weights in it (Matta, Bordignon,
Santos and Sayed, 2020). That is a linear equation for each hypothesis but one, and the weights sum to 1.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.errors import check_count, check_number, listing, look_up
from ...core.limits import require_memory
from ...core.types import FloatArray, IntArray, Label
from ...graphs.labels import hypothesis_axis, labelled, node_axis
from ...graphs.limit.shares import Limit, chosen_rows
from ..process.process import LearningProcess, label_array
from .assumptions import NoPrediction, described_process, fixed_truth, require_same_since_start
from .divergence import ratio_covariance
from .prediction import finite_divergences

if TYPE_CHECKING:
    import xarray as xr

    from ..model import SocialLearningModel


def infer_influence(
    model: "SocialLearningModel",
    receivers: Iterable[Label] | None = None,
    *,
    log_beliefs: ArrayLike | None = None,
    steps: int | None = None,
    senders: Iterable[Label] | None = None,
    delay: float | None = None,
    confidence: float = 0.95,
) -> "xr.Dataset":
    """Estimate each sender's weight in receivers from their beliefs, as a valid weighting with intervals.

    The model says who the senders are and what they observe. The weights on the edges into receivers, which are what
    is sought, set only the default ``delay``.

    Args:
        model: A ``SocialLearningModel`` under the log-linear rule.
        receivers: Nodes or groups; all receivers by default.
        log_beliefs: What was observed, with a row for each chosen receiver or for each agent; the model's by default.
        steps: After how many steps that was; the model's count by default.
        senders: The names of the senders that may have weight; all by default.
        delay: About how many steps word takes to come from the senders. Until then a receiver goes by other
            evidence, for which the intervals allow. By default it is read from the model's graph.
        confidence: The intervals' coverage.

    Returns:
        An xarray Dataset of ``weight``, ``low``, ``high`` and ``standard_error``, each by (agent, sender).

    Raises:
        NoPrediction: If the senders cannot be told apart, or the dynamics are not log-linear.
    """
    import xarray as xr

    process = described_process(model, "infer_influence")
    stages = process.rule.stages(process.hypotheses)
    if not stages.is_bayesian or stages.is_arithmetic:
        raise NoPrediction(f"infer_influence describes LogLinear, not {type(process.rule).__name__}.")
    confidence = check_number("confidence", confidence, 0, 1, strict=True)
    limit = Limit(process.graph, process.matrix)
    rows = _receiving_rows(limit, receivers)
    observed, steps = _observed(model, rows, log_beliefs, steps)
    names = limit.structure.names
    positions = {name: position for position, name in enumerate(names)}
    chosen = [look_up("sender", name, positions) for name in (names if senders is None else dict.fromkeys(senders))]
    delays = limit.delay[rows] if delay is None else np.full(len(rows), check_number("delay", delay, 0))

    usable = np.flatnonzero(np.isfinite(observed).all(axis=0))
    _check_count([names[sender] for sender in chosen], len(usable))
    size = 32 * (len(process.nodes) + len(rows)) * len(usable) ** 2
    require_memory(size, "The agents' covariances", "Use a smaller graph or fewer hypotheses.")
    drift, covariance, is_known = _evidence(process, usable, steps)
    rates = limit.within_senders(drift)[chosen]
    _check_rank([names[sender] for sender in chosen], rates)
    slopes = (observed[:, usable[1:]] - observed[:, usable[:1]]) / steps

    # A sender's noise is its members' by their Perron weights squared. Recorded observations leave none unknown.
    noise = limit.within_senders(limit.perron[:, None] * covariance.reshape(len(drift), -1))[chosen]
    noise = noise.reshape(-1, *covariance.shape[1:]) * (0 if is_known else 1 / steps)
    transient = _transient(drift, covariance, slopes, delays, model.log_prior[:, usable]) / steps**2
    weight, free, error = _fit(rates, slopes, noise, transient)

    margin = special.ndtri((1 + confidence) / 2) * error
    low, high = np.clip(free - margin, 0, weight), np.clip(free + margin, weight, 1)
    variables = {"weight": weight, "low": low, "high": high, "standard_error": error}
    return xr.Dataset(
        {name: (("agent", "sender"), values) for name, values in variables.items()},
        {
            "agent": label_array([process.nodes[row] for row in rows.tolist()]),
            "sender": label_array([names[sender] for sender in chosen]),
        },
        {"steps": steps, "confidence": confidence},
    )


def _receiving_rows(limit: Limit, receivers: Iterable[Label] | None) -> IntArray:
    graph, sends = limit.structure.graph, limit.structure.sends
    rows = np.flatnonzero(~sends) if receivers is None else chosen_rows(graph, receivers)
    if not rows.size:
        raise ValueError("This graph has no receivers, so there are no weights to infer.")
    if sending := [graph.nodes[row] for row in rows[sends[rows]].tolist()]:
        raise ValueError(f"Only a receiver gives weight to senders, but these send: {listing(sending)}.")
    return rows


def _observed(
    model: "SocialLearningModel", rows: IntArray, log_beliefs: ArrayLike | None, steps: int | None
) -> tuple[FloatArray, int]:
    if (log_beliefs is None) != (steps is None):
        raise ValueError("Give log_beliefs together with the steps after which they were observed, or neither.")
    if log_beliefs is None:
        if not model.steps:
            raise ValueError("The model has not run, so its beliefs say nothing yet. Run it, or give log_beliefs.")
        require_same_since_start(model, "infer_influence")
        return model.log_beliefs[rows], int(model.steps)
    given, receivers = labelled("log_beliefs", log_beliefs), [model.nodes[row] for row in rows.tolist()]
    observed = np.atleast_2d(given.ordered("log_beliefs", node_axis(receivers), hypothesis_axis(model.hypotheses)))
    agents, hypotheses = len(model.nodes), len(model.hypotheses)
    if observed.shape not in {(len(rows), hypotheses), (agents, hypotheses)}:
        raise ValueError(
            f"log_beliefs must have shape {(len(rows), hypotheses)} for these receivers, or {(agents, hypotheses)} for "
            f"all agents, not {observed.shape}."
        )
    observed = observed if len(observed) == len(rows) else observed[rows]
    if not (observed < np.inf).all():
        raise ValueError("log_beliefs holds NaN or +∞. Leave those receivers out.")
    if (observed >= 0).all() and np.allclose(observed.sum(axis=1), 1):
        raise ValueError("log_beliefs holds probabilities. Pass their logarithms.")
    return observed, check_count("steps", steps)


def _evidence(process: LearningProcess, usable: IntArray, steps: int) -> tuple[FloatArray, FloatArray, bool]:
    """Return the mean and covariance of each agent's log-likelihood ratios, and whether they are the very data's."""
    base, others = usable[0], usable[1:]
    learns = ~process.stubborn[:, None]
    if isinstance(process.observations, np.ndarray):
        if steps > len(process.observations):
            raise ValueError(f"steps is {steps}, but only {len(process.observations)} observations are recorded.")
        require_memory(24 * steps * learns.size * len(process.hypotheses), "The log-likelihoods", "Use truth= instead.")
        log_likelihood = process.likelihood.log_likelihood(process.observations[:steps])
        with np.errstate(invalid="ignore"):
            ratios = np.where(learns, log_likelihood[..., others] - log_likelihood[..., [base]], 0)
        if not np.isfinite(ratios).all():
            raise NoPrediction("An observation is impossible under some hypothesis, which breaks assumption (5).")
        drift = ratios.mean(axis=0)
        return drift, np.einsum("tki,tkj->kij", ratios - drift, ratios - drift) / steps, True
    truth = fixed_truth(process, "infer_influence")
    divergence = finite_divergences(process, truth, exact=np.ones(len(learns), dtype=bool))
    first, second = np.repeat(others, len(others)), np.tile(others, len(others))
    covariance = np.where(learns, ratio_covariance(truth, process.likelihood, int(base), first, second), 0)
    if not np.isfinite(covariance).all():
        node = process.nodes[np.isfinite(covariance).all(axis=1).argmin()]
        raise NoPrediction(f"Agent {node!r}'s log-likelihood ratios have no variance, so no interval can be given.")
    shape = (len(learns), len(others), len(others))
    return divergence[:, [base]] - divergence[:, others], covariance.reshape(shape), False


def _check_count(names: list[Label], hypotheses: int) -> None:
    if not names or hypotheses < max(len(names), 2):
        raise NoPrediction(
            f"Beliefs in {hypotheses} hypotheses, zero beliefs aside, cannot tell {len(names):,} senders apart. "
            "Add hypotheses, or name the senders that can have weight with senders=[...]."
        )


def _check_rank(names: list[Label], rates: FloatArray) -> None:
    left, sizes, _ = np.linalg.svd(np.hstack([rates / (np.abs(rates).max() or 1), np.ones((len(rates), 1))]))
    if (rank := np.count_nonzero(sizes > 1e-9 * sizes[0])) < len(names):
        alike = [name for name, part in zip(names, left[:, rank:], strict=True) if np.abs(part).max() > 1e-6]
        raise NoPrediction(
            f"The senders {listing(alike)} cannot be told apart: different weightings of them give the same beliefs "
            f"(rank {rank} for {len(names)} senders). Their likelihoods must differ, and not only their truths, as "
            "Gaussians that share their means allow two senders at most. Or name fewer with senders=[...]."
        )


def _transient(
    drift: FloatArray, covariance: FloatArray, slopes: FloatArray, delays: FloatArray, log_prior: FloatArray
) -> FloatArray:
    """Return the second moment of what does not grow with time: the priors, and the evidence of the last few steps.

    Whose those are depends on the unknown edges, so every agent is taken to be as likely a source as any other.
    """
    gap = drift.mean(axis=0) - slopes
    centred = drift - drift.mean(axis=0)
    bias = centred.T @ centred / len(drift) + gap[:, :, None] * gap[:, None, :]
    with np.errstate(invalid="ignore"):
        prior = np.nan_to_num(log_prior[:, 1:] - log_prior[:, :1], posinf=0, neginf=0)
    steps = 1 + delays[:, None, None]
    moment = steps**2 * bias + steps * covariance.mean(axis=0) + prior.T @ prior / len(prior)
    # A direction in which no agent's evidence moves would otherwise get an infinite weight.
    floor = 1e-10 * np.trace(moment, axis1=1, axis2=2) + 1e-100
    return np.asarray(moment + floor[:, None, None] * np.eye(drift.shape[1]))


def _fit(
    rates: FloatArray, slopes: FloatArray, noise: FloatArray, transient: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the generalised least-squares weights on the simplex, those free of its bounds, and their errors."""
    from scipy.optimize import nnls

    senders = len(rates)
    # Weights that sum to 1 are the first sender's alone, plus shifts from it to each other one.
    shifts = np.vstack([-np.ones(senders - 1), np.eye(senders - 1)])
    free = np.full((len(slopes), senders), 1 / senders)
    for _ in range(3):
        bounded = np.maximum(free, 0)
        covariance = np.tensordot((bounded / bounded.sum(axis=1, keepdims=True)) ** 2, noise, 1) + transient
        variances, axes = np.linalg.eigh(covariance)
        whiten = axes.mT / np.sqrt(np.maximum(variances, 1e-14 * variances[:, -1:]))[..., None]
        misfit = whiten @ (rates.T - slopes[:, :, None])
        inverse = shifts @ np.linalg.pinv(misfit @ shifts)
        free = np.eye(senders)[0] - (inverse @ misfit[..., :1])[..., 0]
    weight = free.copy()
    for row in np.flatnonzero((free < 0).any(axis=1)):
        # The least |M x| on the simplex is along the non-negative solution of M x = 0, Σ x = 1.
        equations = np.vstack([misfit[row] / np.abs(misfit[row]).max(), np.ones(senders)])
        solution = nnls(equations, np.eye(len(equations))[-1])[0]
        weight[row] = solution / solution.sum()
    return weight, free, np.linalg.norm(inverse, axis=2)
