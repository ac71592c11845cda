"""Matching moments with Markov chains that are kept from step to step, for models too large to enumerate.

Spins are centred, and the gradient is scaled by the inverse of the data's covariance on both sides, which is Newton's
step for Gaussian data. For the couplings, that covariance weighs each row by its distance from the centre, since
bursts make the likelihood far stiffer than a Gaussian's. In the first part of a round, each step's length comes from
the curvature that the chains show. In the second it is fixed, since a length that depends on the noise would bias the
steps' average, which is the answer.

Chains that start at the data can fit it perfectly while the model puts most of its mass on the data's mirror image,
such as "all on" for rare events, which they never reach. So some scouts start there again and again, and those that
have not come back after a while count, with a small weight, as draws of the model.
"""

import numpy as np
from scipy import sparse

from .....core.threads import parallel_map
from .....core.types import Array, FloatArray, Progress
from ....sampling.glauber import sweep_lanes
from ....sampling.system import rows_of
from ...replicates import NoEstimate
from ..sample import Sample
from .target import Target

# The chains run in blocks, of which the last holds the scouts.
_BLOCKS, _LANES = 16, 128
# A scout counts from this many steps after its start, for as many more; together, scouts have this weight.
_SCOUT_STEPS, _SCOUT_WEIGHT = 32, 2e-3
# For each round: the steps that find their own length, those that are averaged, the sweeps in a step, and the root mean
# square gap that the best round so far may leave, in standard errors of the data's moments. One may be five times that.
_ROUNDS = ((64, 96, 1, 0.5), (48, 192, 1, 0.5), (128, 384, 1, 0.75), (128, 384, 4, 1.0), (256, 768, 4, 1.5))
# The chains' own noise does not shrink with more rows than this, so neither do those standard errors.
_MOST_ROWS = 40_000


def _steady_inverse(covariance: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.inv(covariance + 0.1 * np.diag(np.diag(covariance))), float)


class _Ascent:
    """Parameters, and the chains that follow them. Gaps and steps are matrices with the means' on the diagonal."""

    def __init__(self, sample: Sample, target: Target, seed: int) -> None:
        nodes, self._generator = len(sample), np.random.default_rng(seed)
        self._sample, self._ridge, self._ticks, self._steps = sample, target.ridge * target.pairs, 0, 0
        self.free = target.pairs | np.eye(nodes, dtype=bool) * (target.means is not None)
        self._centre, self._covariance = sample.centring(target.means is not None)
        self._field_scale = _steady_inverse(self._covariance)
        rows = self._data_rows(4096) - self._centre[:, None]
        distances = np.einsum("ij,ij->j", self._field_scale @ rows, rows)
        self._pair_scale = _steady_inverse(0.9 * (rows * distances / distances.sum()) @ rows.T + 0.1 * self._covariance)
        #: The couplings, with the fields on centred spins on the diagonal.
        self.parameters = np.diag(np.arctanh(self._centre))
        self._blocks = np.array([self._data_rows(_LANES) for _ in range(_BLOCKS)])
        self._keys = self._generator.integers(2**64, size=(_BLOCKS, _LANES), dtype=np.uint64)
        self._pairs = np.nonzero(target.pairs)
        self._rows = rows_of(sparse.csr_array(target.pairs), np.arange(nodes))

    def _data_rows(self, count: int) -> Array:
        return self._sample.all_spins[:, self._generator.integers(self._sample.size, size=count)]

    def model(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the couplings and fields that these parameters stand for."""
        coupling = parameters - np.diag(np.diag(parameters))
        return coupling, np.diag(parameters) - coupling @ self._centre

    def errors(self) -> FloatArray:
        """Return the standard error of each moment of the data, or what one more row would change if more."""
        centre, variance, size = self._centre, np.diag(self._covariance), min(self._sample.size, _MOST_ROWS)
        squares = np.outer(variance, variance) + 4 * np.outer(centre, centre) * self._covariance - self._covariance**2
        np.fill_diagonal(squares, variance)
        return np.asarray(np.sqrt(np.maximum(squares, 16 / size) / size))

    def _sweep(self, sweeps: int) -> tuple[Array, Array]:
        """Sweep every chain, and return the centred spins (nodes, chains) with the chains' weights."""
        coupling, field = self.model(self.parameters)
        rows, tick = self._rows._replace(couplings=coupling[self._pairs]), self._ticks
        self._steps += 1
        ages = (self._steps + np.arange(_LANES)) % (2 * _SCOUT_STEPS)
        self._blocks[-1][:, ages == 0] = -self._data_rows(_LANES // (2 * _SCOUT_STEPS))
        parallel_map(
            lambda block: sweep_lanes(rows, field, 1.0, self._blocks[block], self._keys[block], tick, tick + sweeps),
            range(_BLOCKS),
        )
        self._ticks += sweeps
        weights = np.full(_BLOCKS * _LANES, (1 - _SCOUT_WEIGHT) / ((_BLOCKS - 1) * _LANES), np.float32)
        weights[-_LANES:] = (ages >= _SCOUT_STEPS) * (2 * _SCOUT_WEIGHT / _LANES)
        spins = self._blocks.swapaxes(0, 1).astype(np.float32, order="C").reshape(len(field), -1)
        spins -= self._centre[:, None].astype(np.float32)
        return spins, weights

    def step(self, sweeps: int, length: float | None) -> tuple[FloatArray, float]:
        """Take a step of this length, or of one that suits the curvature. Return the gaps before it, and its length."""
        spins, weights = self._sweep(sweeps)
        scaled = spins * np.sqrt(weights)
        pair_gaps = (self._covariance - scaled @ scaled.T - self._ridge * self.parameters) * self.free
        np.fill_diagonal(pair_gaps, 0.0)
        mean_gaps = -(spins @ weights) * np.diag(self.free)
        pair_step = self._pair_scale @ pair_gaps @ self._pair_scale * self.free
        field_step = self._field_scale @ mean_gaps
        pair_step = (pair_step + pair_step.T) / 2
        np.fill_diagonal(pair_step, 0.0)
        if length is None:
            slope = field_step @ mean_gaps + (pair_step * pair_gaps).sum() / 2
            pulls = (pair_step / 2).astype(np.float32) @ spins + field_step[:, None].astype(np.float32)
            change = np.einsum("ij,ij->j", pulls, spins)
            curvature = float(weights @ (change - weights @ change) ** 2) + slope / 4 + 1e-300
            length = 0.5 * min(slope / curvature, curvature**-0.5)
        self.parameters += length * (pair_step + np.diag(field_step))
        return pair_gaps + np.diag(mean_gaps), length


def match_by_sampling(
    sample: Sample, target: Target, seed: int, progress: Progress | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the couplings and fields that meet the target to about the data's sampling error, or better.

    Raises:
        NoEstimate: If the steps do not settle.
    """
    ascent = _Ascent(sample, target, seed)
    errors = ascent.errors()[ascent.free]

    def take(sweeps: int, length: float | None) -> tuple[FloatArray, float]:
        if progress:
            progress(1)
        return ascent.step(sweeps, length)

    if not errors.size:
        return ascent.model(ascent.parameters)
    least, best = np.inf, ascent.parameters
    for trials, steps, sweeps, tolerance in _ROUNDS:
        length = 0.5 * float(np.median([take(sweeps, None)[1] for _ in range(trials)][trials // 2 :]))
        parameters, gaps = np.zeros((2, *target.pairs.shape))
        for _ in range(steps):
            parameters += ascent.parameters / steps
            gaps += take(sweeps, length)[0] / steps
        scores = np.abs(gaps[ascent.free]) / errors
        if (score := max(np.sqrt(np.mean(scores**2)), scores.max() / 5)) < least:
            least, best = score, parameters
        if least < tolerance:
            return ascent.model(best)
    raise NoEstimate(
        f"Maximum entropy did not converge: the model's moments stay {least:.1f} standard errors from the data's, "
        "since its chains mix slowly. Use fewer columns, or another method.",
        "no convergence",
    )
