"""A batch's ``self.rng``: one draw for each row, from the generator of that row's run."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.types import Array, IntArray

# How many parameters come before `size`. Those of the first group may differ from row to row.
_BY_ROW = {
    **dict.fromkeys(("random", "standard_normal", "standard_exponential", "standard_cauchy"), 0),
    **dict.fromkeys(("exponential", "poisson", "geometric", "standard_t", "standard_gamma", "chisquare"), 1),
    **dict.fromkeys(("pareto", "weibull", "power", "rayleigh", "zipf"), 1),
    **dict.fromkeys(("normal", "uniform", "integers", "binomial", "beta", "gamma", "laplace", "logistic"), 2),
    **dict.fromkeys(("lognormal", "gumbel", "vonmises", "wald", "negative_binomial"), 2),
    **dict.fromkeys(("triangular", "hypergeometric"), 3),
}
_SHARED = {"choice": 1, "dirichlet": 1, "multivariate_normal": 2, "multinomial": 2}


@dataclasses.dataclass
class RowDraws:
    """Has a NumPy generator's methods, whose results have a first axis of ``count`` rows.

    Attributes:
        generators: That of each run.
        rows: (runs, rows of one run): whose rows are whose, if there are several runs.
    """

    count: int
    generators: list[np.random.Generator]
    rows: IntArray | None = None

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name not in _BY_ROW and name not in _SHARED:
            raise AttributeError(f"In a batched method, self.rng draws for each agent, and has no {name}().")
        return functools.partial(self._draw, name)

    def _draw(self, name: str, *given: Any, size: Any = None, **named: Any) -> Array:
        parameters = _BY_ROW.get(name, _SHARED.get(name, 0))
        if len(given) > parameters + 1:
            raise TypeError(f"In a batched method, pass the arguments of self.rng.{name}() after size by name.")
        if len(given) > parameters:
            given, size = given[:-1], given[-1]
        shapes = [np.shape(each) if name in _BY_ROW else () for each in (*given, *named.values())]
        shape = np.broadcast_shapes(*shapes) if size is None else tuple(np.atleast_1d(size).astype(int).tolist())
        if shape[:1] != (self.count,):
            if size is not None and shape:
                raise ValueError(
                    f"self.rng.{name}() was asked for size {shape}, but this batch has {self.count:,} agents. "
                    "Leave size out for one draw each, or start it with len(self)."
                )
            shape = (self.count, *shape)
        if self.rows is None:
            return np.asarray(getattr(self.generators[0], name)(*given, size=shape, **named))

        def of_run(value: Any, rows: IntArray) -> Any:
            return value if not np.ndim(value) else np.broadcast_to(value, shape)[rows]

        own_shape, draws = (self.rows.shape[1], *shape[1:]), []
        for generator, rows in zip(self.generators, self.rows, strict=True):
            if any(shapes):
                own = {key: of_run(value, rows) for key, value in named.items()}
                draws.append(getattr(generator, name)(*(of_run(each, rows) for each in given), size=own_shape, **own))
            else:
                draws.append(getattr(generator, name)(*given, size=own_shape, **named))
        joined = np.concatenate(draws)
        result = np.empty_like(joined)
        result[self.rows.ravel()] = joined
        return result
