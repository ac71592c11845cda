"""Families whose observations are vectors."""

import math
from collections.abc import Hashable

import numpy as np
from numpy.typing import ArrayLike

from ..core.types import Array, FloatArray
from ..graphs.labels import Axis, Labelled, labelled
from .distribution import Distribution, Kernel
from .engine.kernels import vectors

# Beyond this many entries, NumPy's matrix products draw as fast, with no table of d² / 2 rows.
_MOST_ENTRIES = 16


class MultivariateGaussian(Distribution):
    """Normal distributions of vectors, whose entries lie along the last axis.

    Args:
        mean: (hypotheses, entries) or (agents, hypotheses, entries) as a likelihood; (entries,) or (agents, entries) as
            a truth. A DataFrame's columns name the entries.
        cov: The covariance (entries, entries), or one for each mean; or one variance for independent entries.

    Example:
        >>> sl.MultivariateGaussian([[0, 0], [1, 0], [0, 1]], cov=[[1, 0.5], [0.5, 2]]).shape
        (3,)
    """

    own_axes = 1

    def __init__(self, mean: ArrayLike, cov: ArrayLike = 1.0) -> None:
        (means, labels), given = labelled("mean", mean), labelled("cov", cov)
        if not means.ndim or not means.size or not np.isfinite(means).all():
            raise ValueError("mean must be finite numbers, with the entries of a vector along its last axis.")
        size = means.shape[-1]
        names = (labels[-1] if labels else None) or (given.labels[-1] if given.labels else None)
        if names is not None and sorted(map(str, names)) == sorted(map(str, range(size))):
            names = list(range(size))
        axis = None if names is None else Axis("entries", names)
        if names not in (None, list(range(size))):
            self.observation_labels = tuple(names or ())
        means, matrix = Labelled(means, labels).ordered("mean", axis), given.ordered("cov", axis, axis)
        factor = _cholesky(matrix if matrix.ndim else matrix * np.eye(size), size)
        # The parameters are the mean, a lower triangular F with F Fᵀ = cov, and F's inverse. Matrices lie flat.
        flat = [each.reshape(*each.shape[:-2], -1) for each in (factor, np.linalg.inv(factor).astype(np.float64))]
        others = (*given.labels[:-2], None) if any(given.labels[:-2]) else ()
        super().__init__(Labelled(means, labels and (*labels[:-1], None)), *(Labelled(each, others) for each in flat))

    def __repr__(self) -> str:
        mean = np.array2string(self.parameters[0], separator=", ", threshold=12)
        return f"{type(self).__name__}({mean}, cov=…)"

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.parameters[0].shape[-1:]

    def _parts(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the mean, F and its inverse, with axes that only repeat them cut to length 1."""
        mean, *flat = (
            each[tuple(slice(None if stride else 1) for stride in each.strides[:-1])] for each in self.parameters
        )
        factor, inverse = (each.reshape(*each.shape[:-1], -1, mean.shape[-1]) for each in flat)
        return mean, factor, inverse

    def log_density(self, x: Array) -> FloatArray:
        mean, _, inverse = self._parts()
        standard = _times(inverse, x - mean)
        constant = _log_determinant(inverse) - mean.shape[-1] * math.log(math.tau) / 2
        return np.asarray(constant - np.einsum("...i,...i", standard, standard) / 2 + np.zeros(self.shape))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        mean, factor, _ = self._parts()
        return mean + _times(factor, rng.standard_normal((*size, mean.shape[-1])))

    def can_vanish(self) -> bool:
        return False

    def _standardised(self, truth: "MultivariateGaussian") -> tuple[FloatArray, FloatArray]:
        """Return the truth's distance from the mean, and its F, in units in which this covariance is the identity."""
        (mean, _, inverse), (true_mean, true_factor, _) = self._parts(), truth._parts()
        return _times(inverse, true_mean - mean), inverse @ true_factor

    def divergence(self, truth: Distribution) -> FloatArray | None:
        if not (isinstance(truth, MultivariateGaussian) and truth.has_density_of(MultivariateGaussian)):
            return None
        distance, scale = self._standardised(truth)
        spread = ((scale**2).sum(axis=(-2, -1)) - distance.shape[-1]) / 2 - _log_determinant(scale)
        return np.asarray((distance**2).sum(axis=-1) / 2 + spread + np.zeros(self.shape))

    def fluctuations(self, truth: Distribution) -> list[FloatArray] | None:
        if not (isinstance(truth, MultivariateGaussian) and truth.has_density_of(MultivariateGaussian)):
            return None
        distance, scale = self._standardised(truth)
        # On each standardised entry ε and, where hypotheses differ in covariance, on each (ε² − 1)/√2 and ε ε′.
        terms = list(np.moveaxis(-_times(scale.swapaxes(-1, -2), distance), -1, 0))
        if not self._has_one_covariance():
            square = scale.swapaxes(-1, -2) @ scale
            terms += [
                -square[..., i, j] / math.sqrt(1 + (i == j)) for i, j in np.transpose(np.tril_indices(len(terms)))
            ]
        return [np.broadcast_to(term, self.shape) for term in terms]

    def gaussian_slopes(self, truth: Distribution) -> list[FloatArray] | None:
        return self.fluctuations(truth) if self._has_one_covariance() else None

    def _has_one_covariance(self) -> bool:
        """Whether, as a likelihood, each agent's hypotheses share their covariance."""
        factor = self._parts()[1]
        return bool((factor == factor[..., :1, :, :]).all())

    def drawing_kernel(self) -> Kernel | None:
        mean, factor, _ = self.parameters
        if (size := mean.shape[-1]) > _MOST_ENTRIES:
            return None
        lower = np.flatnonzero(np.tri(size))
        return Kernel(vectors.GaussianVectorDraws, np.vstack([mean.T, factor[:, lower].T]))

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        if not self._has_one_covariance():
            return None
        mean, inverse = self.parameters[0], self._parts()[2]
        # Centring keeps the precision of means that are large and close together.
        offset = _times(inverse, mean - mean[:, :1])
        constant = -(offset**2).sum(axis=-1, keepdims=True) / 2
        terms = np.concatenate([_times(inverse.swapaxes(-1, -2), offset), constant], axis=-1)[:, int(ratios) :]
        return Kernel(vectors.LinearEvidence, np.vstack([mean[:, 0].T, terms.reshape(len(mean), -1).T]))


class LogLikelihoods(Distribution):
    """The likelihood of a model with ``evidence``, whose observation is its own log-likelihood of each hypothesis."""

    def __init__(self, agents: int, hypotheses: int, rules_out: bool) -> None:
        super().__init__(np.broadcast_to(0.0, hypotheses))
        self.parameters = self.broadcast_to((agents, hypotheses)).parameters
        self.size, self.rules_out = hypotheses, rules_out

    @property
    def family(self) -> Hashable:
        return LogLikelihoods

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.size,)

    def log_density(self, x: Array) -> FloatArray:
        return x[..., 0, :]

    def can_vanish(self) -> bool:
        return self.rules_out

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        return Kernel(vectors.ObservedEvidence, np.zeros((1, 1)))


def _cholesky(matrix: FloatArray, size: int) -> FloatArray:
    if matrix.shape[-2:] != (size, size):
        raise ValueError(
            f"cov has shape {matrix.shape}, but vectors of {size} entries need a number or a matrix ({size}, {size}). "
            "For a variance of each entry, pass np.diag(variances)."
        )
    if not np.isfinite(matrix).all() or np.abs(matrix - matrix.swapaxes(-1, -2)).max() > 1e-9 * np.abs(matrix).max():
        raise ValueError("cov must be finite and symmetric.")
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        factor = np.zeros_like(matrix)
    if (np.diagonal(factor, 0, -2, -1) ** 2 <= 1e-13 * np.abs(np.diagonal(matrix, 0, -2, -1))).any():
        raise ValueError(
            "cov must be positive definite. Drop entries that are constant or follow from others, or add a little to "
            "its diagonal."
        )
    return np.asarray(factor, np.float64)


def _times(matrices: FloatArray, columns: FloatArray) -> FloatArray:
    """Multiply each vector along the last axis by its matrix."""
    if matrices.size == matrices.shape[-1] ** 2 and columns.ndim >= matrices.ndim - 1:
        return np.asarray(columns.reshape(-1, columns.shape[-1]) @ matrices.reshape(matrices.shape[-2:]).T).reshape(
            columns.shape
        )
    return np.asarray(np.einsum("...ij,...j->...i", matrices, columns))


def _log_determinant(triangular: FloatArray) -> FloatArray:
    return np.asarray(np.log(np.diagonal(triangular, 0, -2, -1)).sum(axis=-1))
