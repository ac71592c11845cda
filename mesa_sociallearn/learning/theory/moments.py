"""The exact means and covariances of chosen agents' log-belief ratios, at any step.

With K = 1 − δ and λ the log-likelihood ratios times the gain, z_t = Kᵗ (Aᵗ)ᵀ z_0 + Σ_s Kˢ⁻¹ (Aˢ)ᵀ λ_{t−s+1}. The terms
are independent, so an agent's moments need only its own column of each power of A, and no covariance between agents.
"""

import dataclasses
import math

import numpy as np

from ...core.limits import require_memory
from ...core.types import Array, BoolArray, FloatArray, IntArray, Sparse

MOST_STEPS = 1_000_000
_CHECK_EVERY = 8
_NEGLIGIBLE = 1e-14


@dataclasses.dataclass(frozen=True, eq=False)
class Recursion:
    """A linear recursion driven by independent noise.

    Attributes:
        matrix: A, as a CSR array.
        keep: The share of a log-belief that survives a step.
        period: A multiple of every sender's period.
        sends: Which agents are in a sender.
        start: z_0, (agents, ratios).
        drift: The mean of λ, (agents, ratios).
        spread: Any entries of the covariance of λ, (agents, entries).
    """

    matrix: Sparse
    keep: float
    period: int
    sends: BoolArray
    start: FloatArray
    drift: FloatArray
    spread: FloatArray


class Moments:
    """Follows the powers of A for some agents until they repeat or are forgotten; later steps are geometric sums.

    Args:
        recursion: The recursion.
        rows: The agents.
        needed: The last step that will be asked for, which may be ∞ if there is a steady state.
        wanted: How far to go in any case.

    Attributes:
        horizon: The last step that is known: ∞, unless the powers had not settled.
    """

    def __init__(self, recursion: Recursion, rows: IntArray, needed: float, wanted: int) -> None:
        self._keep, self._period = recursion.keep, recursion.period
        power = np.zeros((recursion.matrix.shape[0], len(rows)))
        power[rows, np.arange(len(rows))] = 1
        linear = np.hstack([recursion.start, recursion.drift])
        lag = recursion.period * math.ceil(_CHECK_EVERY / recursion.period)
        terms = [np.hstack([linear[rows], recursion.spread[rows]])]

        def advance(power: FloatArray) -> FloatArray:
            power = np.asarray(recursion.matrix @ power)
            terms.append(np.hstack([power.T @ linear, (power * power).T @ recursion.spread]))
            return power

        earlier, settled = power, False
        while not settled and len(terms) <= max(needed, wanted):
            power, step = advance(power), len(terms) - 1
            if step % lag == 0:
                # However faint a weight is, it has not settled while it still grows.
                settled = bool(np.abs(power - earlier).max() < _NEGLIGIBLE and (power <= earlier * (1 + 1e-9)).all())
                # Left to decay, these would become subnormal numbers, which are many times slower.
                power[power < 1e-140] = 0
                earlier = power
            if self._keep**step < _NEGLIGIBLE**2:
                settled, self._period = True, 1
            if step % 4096 == 0:
                _check_length(step, terms[0].nbytes)
        # The last period is repeated for ever, so it must hold no trace of the receivers.
        for _ in range(self._period if settled else 0):
            power = advance(power * recursion.sends[:, None])
        self._last = len(terms) - 1
        self.horizon = math.inf if settled else self._last
        width = recursion.start.shape[1]
        self._start, drift, spread = np.split(np.array(terms), [width, 2 * width], axis=2)
        self._series = [(drift, self._keep), (spread, self._keep**2)]
        self._sums = []
        for series, ratio in self._series:
            factors = np.concatenate([[0], ratio ** np.arange(self._last)])
            self._sums.append(np.cumsum(series * factors[:, None, None], axis=0))

    def at(self, steps: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the means and the ``spread`` entries at ``steps``, whose last axis is the agents or of length 1."""
        agents = np.arange(self._start.shape[1])
        known = np.minimum(steps, self._last).astype(np.int64)
        beyond = steps - known
        mean, spread = (sums[known, agents] for sums in self._sums)
        for offset in range(1, self._period + 1 if beyond.any() else 0):
            repeats = np.floor((beyond - offset) / self._period) + 1
            for total, (series, ratio) in zip((mean, spread), self._series, strict=True):
                factor = ratio ** (self._last + offset - 1) * _geometric(ratio**self._period, repeats)
                total += factor[..., None] * series[self._last - self._period + offset]
        behind = np.where(np.isfinite(beyond), -beyond, 0) % self._period
        return mean + (self._keep**steps)[..., None] * self._start[known - behind.astype(np.int64), agents], spread


def _geometric(ratio: float, count: FloatArray) -> FloatArray:
    """Return 1 + ratio + … with ``count`` terms. With no forgetting, an endless sum is only ever of zeros."""
    return np.nan_to_num(count, posinf=0) if ratio == 1 else (1 - ratio**count) / (1 - ratio)


def _check_length(step: int, bytes_a_step: int) -> None:
    remedy = "Ask for earlier steps, or use predict() for the long run."
    if step > MOST_STEPS:
        raise ValueError(f"This graph still mixes after {MOST_STEPS:,} steps, the most a forecast follows. {remedy}")
    require_memory(4 * step * bytes_a_step, f"A forecast past step {step:,} of a graph that mixes slowly", remedy)


class Zeros:
    """Which of some agents' beliefs are exactly zero at each step. A zero moves one edge a step, until all repeat.

    Args:
        matrix: A.
        zero: (agents, hypotheses), at step 0.
        remembers: Which agents carry a zero through their update.
        rows: The agents.
        last: The last step that will be asked for.
    """

    def __init__(self, matrix: Sparse, zero: BoolArray, remembers: BoolArray, rows: IntArray, last: float) -> None:
        seen: dict[int, int] = {}
        history: list[BoolArray] = []
        #: The first step and row at which an agent has no hypothesis left, if any.
        self.emptied: tuple[int, int] | None = None
        while (key := hash(np.packbits(zero).tobytes())) not in seen and len(history) <= last:
            if self.emptied is None and (empty := zero.all(axis=1)).any():
                self.emptied = len(history), int(empty.argmax())
            seen[key] = len(history)
            history.append(zero[rows])
            zero = matrix.T @ (zero & remembers[:, None]) > 0
        self._history, self._repeat = np.array(history), seen.get(key, len(history) - 1)

    def at(self, steps: FloatArray, agents: IntArray) -> Array:
        """Return the flags at ``steps``, whose last axis is the given positions among ``rows`` or of length 1."""
        past = np.where(np.isfinite(steps), steps - self._repeat, 0)
        position = self._repeat + np.where(past < 0, past, past % (len(self._history) - self._repeat))
        return np.asarray(self._history[position.astype(np.int64), agents])
