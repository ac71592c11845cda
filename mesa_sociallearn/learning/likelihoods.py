"""The built-in families, for agents' likelihoods and for the truths that generate their observations."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.types import Array, FloatArray
from ..graphs.labels import Labelled, labelled
from .distribution import Distribution, Kernel
from .engine.kernels import families
from .multivariate import MultivariateGaussian

# Beyond these NumPy is as fast: the look-up passes over every outcome, and drawing a count over each smaller one.
_MOST_OUTCOMES, _LARGEST_RATE = 256, 150.0
_LEVELS = (0.1, 0.5, 0.9)


def _checked(
    name: str, values: object, requirement: str = "finite", test: Callable[[Array], Array] = np.isfinite
) -> Labelled:
    array = (given := labelled(name, values)).values
    if not (valid := np.isfinite(array) & test(array)).all():
        raise ValueError(f"{name} must be {requirement}, but it holds {array[~valid].flat[0]:g}.")
    return given


def _positive(name: str, values: object) -> Labelled:
    return _checked(name, values, "positive and finite", lambda array: array > 0)


def check_probabilities(name: str, values: object) -> FloatArray:
    """Return probabilities that sum to 1 along the last axis, with any rounding in them divided out."""
    array = np.atleast_1d(_checked(name, values, "probabilities", lambda array: array >= 0).values)
    totals = array.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        where = f"row {np.argwhere(wrong)[0][-2]} sums" if array.ndim > 1 else "it sums"
        raise ValueError(f"{name} must sum to 1, but {where} to {totals[wrong][0]:g}. Divide by the sum.")
    normalised: FloatArray = array / totals
    return normalised


def _table(*terms: Array, ratios: bool = False) -> Array:
    """Stack terms (agents, hypotheses, ...) as rows, each less its value under the first hypothesis for ``ratios``."""
    relative = [term[:, 1:] - term[:, :1] if ratios else term for term in terms]
    return np.concatenate([term.reshape(len(term), -1).T for term in relative])


class _LocationScale(Distribution):
    """Densities on the whole line, whose parameters are a location and a scale."""

    def can_vanish(self) -> bool:
        return False

    def landmarks(self) -> list[FloatArray]:
        (centre, scale), (low, high) = self.parameters, self.support()
        return [low, *(centre + scale * np.log(level / (1 - level)) for level in _LEVELS), high]

    def kinks(self) -> list[FloatArray]:
        return [self.parameters[0]]

    def _standardised(self, truth: Distribution) -> tuple[FloatArray, FloatArray]:
        """Return the truth's distance and scale, in units of this scale."""
        centre, scale = self.parameters
        return np.abs(truth.parameters[0] - centre) / scale, truth.parameters[1] / scale


class Gaussian(_LocationScale):
    """Normal distributions with the given means and standard deviations."""

    def __init__(self, mean: ArrayLike, sd: ArrayLike = 1.0) -> None:
        super().__init__(_checked("mean", mean), _positive("sd", sd))

    def log_density(self, x: Array) -> FloatArray:
        mean, sd = self.parameters
        return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd * math.sqrt(2 * math.pi)))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.normal(self.parameters[0], self.parameters[1], size)

    def divergence(self, truth: Distribution) -> FloatArray | None:
        if truth.has_density_of(Gaussian):
            distance, scale = self._standardised(truth)
            return (distance**2 + (scale**2 - 1)) / 2 - np.log(scale)
        if truth.has_density_of(Laplace):
            distance, scale = self._standardised(truth)
            return distance**2 / 2 + scale**2 - 1 + math.log(math.pi / 2) / 2 - np.log(scale)
        return None

    def fluctuations(self, truth: Distribution) -> list[FloatArray] | None:
        if not truth.has_density_of(Gaussian):
            return None
        # On the standardised observation ε, and on (ε² − 1)/√2.
        (mean, sd), (true_mean, true_sd) = self.parameters, truth.parameters
        return [(mean - true_mean) * true_sd / sd**2, -((true_sd / sd) ** 2) / math.sqrt(2)]

    def gaussian_slopes(self, truth: Distribution) -> list[FloatArray] | None:
        terms = self.fluctuations(truth)
        return terms[:1] if terms is not None and not np.ptp(terms[1], axis=-1).any() else None

    def drawing_kernel(self) -> Kernel | None:
        return Kernel(families.GaussianDraws, np.stack(self.parameters))

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        mean, sd = self.parameters
        # Centring keeps the precision of means that are large and close together.
        centre = np.median(mean, axis=1, keepdims=True)
        offset = (mean - centre) / sd
        terms = _table(-0.5 / sd**2, offset / sd, -0.5 * offset**2 - np.log(sd), ratios=ratios)
        make = partial(families.QuadraticEvidence, counts_only=False, alike=len(mean) == 1)
        return Kernel(make, np.concatenate([centre.T, terms]))


class Laplace(_LocationScale):
    """Laplace distributions, with density exp(−|x − loc| / scale) / (2 scale)."""

    def __init__(self, loc: ArrayLike, scale: ArrayLike = 1.0) -> None:
        super().__init__(_checked("loc", loc), _positive("scale", scale))

    def log_density(self, x: Array) -> FloatArray:
        loc, scale = self.parameters
        return np.asarray(-np.abs(x - loc) / scale - np.log(2 * scale))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.laplace(self.parameters[0], self.parameters[1], size)

    def divergence(self, truth: Distribution) -> FloatArray | None:
        if truth.has_density_of(Laplace):
            distance, scale = self._standardised(truth)
            return distance + scale * np.expm1(-distance / scale) + (scale - 1) - np.log(scale)
        if truth.has_density_of(Gaussian):
            distance, scale = self._standardised(truth)
            standard = distance / scale / math.sqrt(2)
            deviation = scale * math.sqrt(2 / math.pi) * np.exp(-(standard**2)) + distance * special.erf(standard)
            return np.asarray(deviation - (1 + math.log(math.pi / 2)) / 2 - np.log(scale))
        return None

    def drawing_kernel(self) -> Kernel | None:
        return Kernel(families.LaplaceDraws, np.stack(self.parameters))

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        loc, scale = self.parameters
        return Kernel(families.LaplaceEvidence, _table(loc, 1 / scale, 1 + np.log(scale[:, :1] / scale)))


class Poisson(Distribution):
    """Poisson distributions of counts, with the given means."""

    discrete = True

    def __init__(self, rate: ArrayLike) -> None:
        super().__init__(_checked("rate", rate, "finite and at least 0", lambda array: array >= 0))

    def log_density(self, x: Array) -> FloatArray:
        (rate,) = self.parameters
        count = np.maximum(x, 0)
        return np.where(x == np.floor(count), special.xlogy(count, rate) - rate - special.gammaln(count + 1), -np.inf)

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.poisson(self.parameters[0], size)

    def support(self) -> tuple[FloatArray, FloatArray]:
        return np.zeros(self.shape), np.where(self.parameters[0] > 0, np.inf, 0)

    def can_vanish(self) -> bool:
        return not self.parameters[0].all()

    def landmarks(self) -> list[FloatArray]:
        low, high = self.support()
        return [low, self.parameters[0], high]

    def divergence(self, truth: Distribution) -> FloatArray | None:
        return special.kl_div(*truth.parameters, *self.parameters) if truth.has_density_of(Poisson) else None

    def fluctuations(self, truth: Distribution) -> list[FloatArray] | None:
        known = truth.has_density_of(Poisson) and not truth.can_vanish()
        return [np.sqrt(truth.parameters[0]) * np.log(self.parameters[0])] if known else None

    def drawing_kernel(self) -> Kernel | None:
        (rate,) = self.parameters
        return Kernel(families.PoissonDraws, rate[None]) if rate.max() <= _LARGEST_RATE else None

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        if self.can_vanish():
            return None
        (rate,) = self.parameters
        terms = _table(np.zeros_like(rate), np.log(rate), -rate, ratios=ratios)
        make = partial(families.QuadraticEvidence, counts_only=True, alike=len(rate) == 1)
        return Kernel(make, np.concatenate([np.zeros((1, len(rate))), terms]))


class Categorical(Distribution):
    """Distributions over the outcomes 0, 1, 2, …, whose probabilities lie along the last axis."""

    own_axes = 1
    discrete = True

    def __init__(self, probabilities: ArrayLike) -> None:
        given = labelled("probabilities", probabilities)
        super().__init__(given._replace(values=check_probabilities("probabilities", given)))

    def log_density(self, x: Array) -> FloatArray:
        (probabilities,) = self.parameters
        seen = np.asarray(x)[..., None] == np.arange(probabilities.shape[-1])
        with np.errstate(divide="ignore"):
            return np.asarray(np.log((seen * probabilities).sum(axis=-1)))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.asarray((rng.random((*size, 1)) >= self.parameters[0].cumsum(axis=-1)[..., :-1]).sum(axis=-1))

    def support(self) -> tuple[FloatArray, FloatArray]:
        possible = self.parameters[0] > 0
        return 1.0 * possible.argmax(axis=-1), possible.shape[-1] - 1.0 - possible[..., ::-1].argmax(axis=-1)

    def can_vanish(self) -> bool:
        return not self.parameters[0].all()

    def outcomes(self) -> FloatArray | None:
        return np.add.outer(np.arange(self.parameters[0].shape[-1]), np.zeros(self.shape))

    def divergence(self, truth: Distribution) -> FloatArray | None:
        known = truth.has_density_of(Categorical) and truth.parameters[0].shape[-1] == self.parameters[0].shape[-1]
        return special.kl_div(*truth.parameters, *self.parameters).sum(axis=-1) if known else None

    def drawing_kernel(self) -> Kernel | None:
        cumulative = self.parameters[0].cumsum(axis=-1).T
        return Kernel(families.CategoricalDraws, cumulative[:-1]) if len(cumulative) <= _MOST_OUTCOMES else None

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        if self.parameters[0].shape[-1] > _MOST_OUTCOMES:
            return None
        with np.errstate(divide="ignore"):
            return Kernel(families.CategoricalEvidence, _table(np.log(self.parameters[0]), ratios=ratios))


class Bernoulli(Categorical):
    """Distributions of an observation that is 1 with probability ``p``, and otherwise 0."""

    def __init__(self, p: ArrayLike) -> None:
        ones, labels = _checked("p", p, "between 0 and 1", lambda array: (array >= 0) & (array <= 1))
        Distribution.__init__(self, Labelled(np.stack([1 - ones, ones], axis=-1), labels and (*labels, None)))

    @property
    def family(self) -> Hashable:
        return (Categorical, (2,)) if type(self) is Bernoulli else super().family


class SciPyFamily(Distribution):
    """Any other ``scipy.stats`` family. The parameters are its shapes, ``loc`` and, if continuous, ``scale``."""

    def __init__(self, generator: Any, parameters: Sequence[object]) -> None:
        super().__init__(*parameters)
        self.generator = generator
        self.discrete = hasattr(generator, "pmf")
        if np.isnan(generator.support(*self.parameters)).any():
            raise ValueError(f"The parameters of scipy.stats.{generator.name} are NaN, or outside its range.")

    @property
    def family(self) -> Hashable:
        return _stock_name(self.generator) or id(self.generator)

    def log_density(self, x: Array) -> FloatArray:
        return np.asarray((self.generator.logpmf if self.discrete else self.generator.logpdf)(x, *self.parameters))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        # NumPy refuses a count, such as a binomial's n, that is held as a float.
        parameters = [
            values.astype(np.int64) if self.discrete and not (values % 1).any() else values
            for values in self.parameters
        ]
        return np.asarray(self.generator.rvs(*parameters, size=size, random_state=rng))

    def support(self) -> tuple[FloatArray, FloatArray]:
        low, high = self.generator.support(*self.parameters)
        return low + np.zeros(self.shape), high + np.zeros(self.shape)

    def landmarks(self) -> list[FloatArray]:
        # SciPy repeats the von Mises density along the whole line, but draws from one turn of it.
        low, high = np.clip(self.support(), -np.pi, np.pi) if self.family == "vonmises" else self.support()
        return [low, *(self.generator.ppf(level, *self.parameters) for level in _LEVELS), high]

    def kinks(self) -> list[FloatArray]:
        return [] if self.discrete else [self.parameters[-2]]

    def outcomes(self) -> FloatArray | None:
        return np.add.outer(self.generator.xk, self.parameters[-1]) if hasattr(self.generator, "xk") else None


def _stock_name(generator: object) -> str | None:
    """Return the name of one of SciPy's own families. Freezing copies the generator, and a subclass may keep a name."""
    from scipy import stats

    name = str(getattr(generator, "name", None))
    return name if type(getattr(stats, name, None)) is type(generator) else None


def is_distribution(value: object) -> bool:
    """Whether this is one of our families or a SciPy one."""
    return isinstance(value, Distribution) or hasattr(value, "rvs")


def as_distribution(value: Any, role: str) -> Distribution:
    """Return one of our families as it is, and a frozen SciPy distribution as the fastest family that equals it."""
    if isinstance(value, Distribution):
        return value
    if getattr(value, "numargs", None) == 0:
        value = value.freeze()
    if type(value).__name__ == "multivariate_normal_frozen":
        return MultivariateGaussian(value.mean, value.cov)
    if not hasattr(value, "kwds"):
        raise ValueError(
            f"{role} must be a family such as Gaussian(mean=[1, 2, 3]), or a frozen scipy.stats distribution of one "
            f"number such as scipy.stats.t(df=3, loc=[1, 2, 3]), not {value!r}."
        )
    generator = value.dist
    defaults = {"loc": 0.0} if hasattr(generator, "pmf") else {"loc": 0.0, "scale": 1.0}
    names = [*(generator.shapes or "").replace(",", " ").split(), *defaults]
    given = defaults | dict(zip(names, value.args, strict=False)) | value.kwds
    parameters = [given[name] for name in names]
    stock = _stock_name(generator)
    if stock in ("norm", "laplace"):
        return (Gaussian if stock == "norm" else Laplace)(*parameters)
    if stock in ("poisson", "bernoulli") and not np.ndim(parameters[1]) and parameters[1] == 0:
        return (Poisson if stock == "poisson" else Bernoulli)(parameters[0])
    return SciPyFamily(generator, [labelled(name, each) for name, each in zip(names, parameters, strict=True)])
