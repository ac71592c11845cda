"""Families of distributions, for agents' likelihoods and for the truths that generate their observations."""

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from ..core.public import Public
from ..core.types import Array, FloatArray


def as_floats(name: str, values: Any) -> FloatArray:
    """Return a copy as an array of floats, or raise an error that names the argument."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of equal length.") from None


def _checked(name: str, values: Any, requirement: str = "finite", test: Callable[[Array], Any] = np.isfinite) -> Array:
    array = as_floats(name, values)
    if not (valid := np.isfinite(array) & test(array)).all():
        raise ValueError(f"{name} must be {requirement}, but it holds {array[~valid].flat[0]:g}.")
    return array


def _positive(name: str, values: Any) -> Array:
    return _checked(name, values, "positive and finite", lambda array: array > 0)


def check_probabilities(name: str, values: Any) -> FloatArray:
    """Return probabilities that sum to 1 along the last axis, with any rounding in them divided out."""
    array = np.atleast_1d(_checked(name, values, "probabilities", lambda array: array >= 0))
    totals = array.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        where = f"row {np.argwhere(wrong)[0][-2]} sums" if array.ndim > 1 else "it sums"
        raise ValueError(f"{name} must sum to 1, but {where} to {totals[wrong][0]:g}. Divide by the sum.")
    normalised: FloatArray = array / totals
    return normalised


class Distribution(Public):
    """An array of distributions from one family.

    As a likelihood its shape is (hypotheses,) or (agents, hypotheses); as a truth, () or (agents,).
    """

    #: How many last axes of each parameter belong to one distribution.
    own_axes: ClassVar[int] = 0
    discrete: bool = False

    def __init__(self, *parameters: Array) -> None:
        try:
            self.parameters = tuple(np.broadcast_arrays(*parameters))
        except ValueError:
            shapes = " and ".join(str(parameter.shape) for parameter in parameters)
            raise ValueError(
                f"The shapes of the parameters, {shapes}, do not match. Each is a number, (hypotheses,), "
                "(agents, hypotheses), or (agents, 1) for one value an agent."
            ) from None

    def __repr__(self) -> str:
        values = (np.array2string(parameter, separator=", ", threshold=12) for parameter in self.parameters)
        return f"{type(self).__name__}({', '.join(values)})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of distributions."""
        return self.parameters[0].shape[: self.parameters[0].ndim - self.own_axes]

    @property
    def family(self) -> Any:
        """Equal for distributions whose parameters can be stacked."""
        return type(self)

    def with_parameters(self, parameters: Any) -> Self:
        """Return this family with other parameters, already checked."""
        other = copy.copy(self)
        other.parameters = tuple(np.asarray(parameter) for parameter in parameters)
        return other

    def __getitem__(self, index: Any) -> Self:
        return self.with_parameters(parameter[index] for parameter in self.parameters)

    def broadcast_to(self, shape: tuple[int, ...]) -> Self:
        """Return a view with this shape."""
        own = self.parameters[0].shape[len(self.shape) :]
        return self.with_parameters(np.broadcast_to(parameter, shape + own) for parameter in self.parameters)

    def log_density(self, x: Array) -> FloatArray:
        """Return the log density, or log probability, of ``x`` broadcast against ``shape``."""
        raise NotImplementedError

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Return draws of shape ``size``, which ends in ``shape``."""
        raise NotImplementedError


class Gaussian(Distribution):
    """Normal distributions with the given means and standard deviations."""

    def __init__(self, mean: Any, sd: Any = 1.0) -> None:
        super().__init__(_checked("mean", mean), _positive("sd", sd))

    def log_density(self, x: Array) -> FloatArray:
        mean, sd = self.parameters
        return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd * math.sqrt(2 * math.pi)))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.normal(self.parameters[0], self.parameters[1], size)


class Laplace(Distribution):
    """Laplace distributions, with density exp(−|x − loc| / scale) / (2 scale)."""

    def __init__(self, loc: Any, scale: Any = 1.0) -> None:
        super().__init__(_checked("loc", loc), _positive("scale", scale))

    def log_density(self, x: Array) -> FloatArray:
        loc, scale = self.parameters
        return np.asarray(-np.abs(x - loc) / scale - np.log(2 * scale))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.laplace(self.parameters[0], self.parameters[1], size)


class Poisson(Distribution):
    """Poisson distributions of counts, with the given means."""

    discrete = True

    def __init__(self, rate: Any) -> None:
        super().__init__(_checked("rate", rate, "finite and at least 0", lambda array: array >= 0))

    def log_density(self, x: Array) -> FloatArray:
        from scipy.special import gammaln, xlogy

        (rate,) = self.parameters
        count = np.maximum(x, 0)
        return np.where(x == np.floor(count), xlogy(count, rate) - rate - gammaln(count + 1), -np.inf)

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.poisson(self.parameters[0], size)


class Categorical(Distribution):
    """Distributions over the outcomes 0, 1, 2, …, whose probabilities lie along the last axis."""

    own_axes = 1
    discrete = True

    def __init__(self, probabilities: Any) -> None:
        super().__init__(check_probabilities("probabilities", probabilities))

    @property
    def family(self) -> Any:
        return Categorical, self.parameters[0].shape[-1]

    def log_density(self, x: Array) -> FloatArray:
        (probabilities,) = self.parameters
        seen = np.asarray(x)[..., None] == np.arange(probabilities.shape[-1])
        with np.errstate(divide="ignore"):
            return np.asarray(np.log((seen * probabilities).sum(axis=-1)))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.asarray((rng.random((*size, 1)) >= self.parameters[0].cumsum(axis=-1)[..., :-1]).sum(axis=-1))


class Bernoulli(Categorical):
    """Distributions of an observation that is 1 with probability ``p``, and otherwise 0."""

    def __init__(self, p: Any) -> None:
        p = _checked("p", p, "between 0 and 1", lambda array: (array >= 0) & (array <= 1))
        Distribution.__init__(self, np.stack([1 - p, p], axis=-1))


class SciPyFamily(Distribution):
    """Any other ``scipy.stats`` family. The parameters are its shapes, ``loc`` and, if continuous, ``scale``."""

    def __init__(self, generator: Any, parameters: list[Array]) -> None:
        super().__init__(*parameters)
        self.generator = generator
        self.discrete = hasattr(generator, "pmf")
        if np.isnan(generator.support(*self.parameters)).any():
            raise ValueError(f"The parameters of scipy.stats.{generator.name} are outside its range.")

    @property
    def family(self) -> Any:
        from scipy import stats

        # Freezing copies the generator, so stock families are told apart by name.
        is_stock = type(getattr(stats, str(self.generator.name), None)) is type(self.generator)
        return self.generator.name if is_stock else id(self.generator)

    def log_density(self, x: Array) -> FloatArray:
        return np.asarray((self.generator.logpmf if self.discrete else self.generator.logpdf)(x, *self.parameters))

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        # NumPy refuses a count, such as a binomial's n, that is held as a float.
        parameters = [
            values.astype(np.int64) if self.discrete and not (values % 1).any() else values
            for values in self.parameters
        ]
        return np.asarray(self.generator.rvs(*parameters, size=size, random_state=rng))


def is_distribution(value: Any) -> bool:
    """Whether this is one of our families or a SciPy one."""
    return isinstance(value, Distribution) or hasattr(value, "rvs")


def as_distribution(value: Any, role: str) -> Distribution:
    """Return one of our families as it is, and a frozen SciPy distribution as the fastest family that equals it."""
    if isinstance(value, Distribution):
        return value
    if getattr(value, "numargs", None) == 0:
        value = value.freeze()
    if not hasattr(value, "kwds"):
        raise ValueError(
            f"{role} must be a family such as Gaussian(mean=[1, 2, 3]), or a frozen scipy.stats distribution of one "
            f"number such as scipy.stats.t(df=3, loc=[1, 2, 3]), not {value!r}."
        )
    generator = value.dist
    defaults = {"loc": 0.0} if hasattr(generator, "pmf") else {"loc": 0.0, "scale": 1.0}
    names = [*(generator.shapes or "").replace(",", " ").split(), *defaults]
    given = defaults | dict(zip(names, value.args, strict=False)) | value.kwds
    parameters = [as_floats(name, given[name]) for name in names]
    if generator.name in ("norm", "laplace"):
        return (Gaussian if generator.name == "norm" else Laplace)(*parameters)
    if generator.name in ("poisson", "bernoulli") and not np.any(parameters[1]):
        return (Poisson if generator.name == "poisson" else Bernoulli)(np.broadcast_arrays(*parameters)[0])
    return SciPyFamily(generator, parameters)
