"""The methods of ``fit_ising``: one small class each, which the bootstrap and ``sociallearn fit`` also reach.

The command builds its help from this file, so each method imports its mathematics only when it fits.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from ....core.errors import check_choice, check_number, look_up, unknown

if TYPE_CHECKING:
    from ....core.types import Progress
    from .sample import Sample
    from .solution import Solution

METHODS: dict[str, type["Method"]] = {}


def option(default: object, meaning: str) -> Any:
    """Declare one of a method's options: a keyword of ``fit_ising`` and a flag of ``sociallearn fit``."""
    return dataclasses.field(default=default, metadata={"help": meaning})


@dataclasses.dataclass
class Method:
    """A way to fit, with its checked options. A subclass registers itself under its name in lower case."""

    #: Whether a penalty can keep a coupling finite where the data do not, which the fit then warns of.
    penalised: ClassVar[bool] = False
    #: Whether the table of nodes shows the eigenvalues of each regression's Hessian.
    shows_curvature: ClassVar[bool] = False
    name: ClassVar[str]

    fields: bool
    seed: int
    #: Called with 1 after each step, by a method that may take many.
    progress: "Progress | None" = dataclasses.field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__.lower()
        METHODS[cls.name] = cls

    @classmethod
    def options(cls) -> dict[str, "dataclasses.Field[object]"]:
        """Return the method's own options, by name."""
        return {field.name: field for field in dataclasses.fields(cls) if field.metadata}

    def fit(self, sample: "Sample") -> "Solution":
        """Fit a sample, or raise ``NoEstimate``. A bootstrap calls this on several threads at once."""
        raise NotImplementedError

    def remedy(self) -> str:
        """Return what to try if the fit does not reproduce its data."""
        return "The method 'maxent' fits the correlations too." if self.fields else "Try a fit with fields."

    def describe(self, sample: "Sample") -> str:
        """Return the options in words."""
        return ", ".join(f"{name} {getattr(self, name)}" for name in self.options())


def choose_method(name: str, fields: bool, seed: int, options: Mapping[str, object]) -> Method:
    """Return the named method with these options, of which None means the default."""
    method = look_up("method", name, METHODS)
    own, owners = method.options(), {key: other.name for other in METHODS.values() for key in other.options()}
    for key, value in options.items():
        if key not in owners:
            raise unknown("option", key, owners)
        if key not in own and value is not None and value is not False:
            raise ValueError(f"{key} is an option of the method {owners[key]!r}, but the method is {name!r}.")
    return method(fields, seed, progress=None, **{key: options[key] for key in own if options.get(key) is not None})


@dataclasses.dataclass
class Lasso(Method):
    """Selects edges by EBIC, as R's IsingFit does."""

    penalised = True
    rule: str = option("and", "keep an edge if both regressions choose it (and), or if either does (or).")
    gamma: float = option(0.25, "EBIC's gamma (0.25); more gives fewer edges.")
    refit: bool = option(False, "estimate the chosen edges again with no penalty.")

    def __post_init__(self) -> None:
        self.rule, self.gamma = str(self.rule).lower(), check_number("gamma", self.gamma, 0)
        check_choice("rule", self.rule, ("and", "or"))

    def fit(self, sample: "Sample") -> "Solution":
        from .lasso import fit_lasso
        from .solution import averaged, symmetric, unpenalised

        nodewise, penalties = fit_lasso(sample, self.fields, self.gamma)
        if self.refit:
            return unpenalised(sample, self.fields, symmetric(nodewise, self.rule) != 0)._replace(penalties=penalties)
        return averaged(sample, self.fields, nodewise, self.rule)._replace(penalties=penalties)

    def describe(self, sample: "Sample") -> str:
        return f"EBIC with γ = {self.gamma:g}, {self.rule.upper()} rule" + ", refitted" * bool(self.refit)


@dataclasses.dataclass
class Logistic(Method):
    """Keeps every pair."""

    penalised = shows_curvature = True
    penalty: str | None = option(None, "a penalty, l1 or l2.")
    strength: float | None = option(None, "the penalty's weight.")

    def __post_init__(self) -> None:
        if self.penalty is not None:
            self.penalty = str(self.penalty).lower()
            check_choice("penalty", self.penalty, ("l1", "l2"))
        if self.strength is not None:
            if self.penalty is None:
                raise ValueError("strength needs a penalty: 'l1' or 'l2'.")
            self.strength = check_number("strength", self.strength, 0, strict=True)

    def _strength(self, sample: "Sample") -> float:
        """By default, the size of the noise in a gradient for l1, and a standard normal prior for l2."""
        default = math.sqrt(math.log(len(sample)) / sample.size) if self.penalty == "l1" else 1 / sample.size
        return self.strength or default

    def fit(self, sample: "Sample") -> "Solution":
        from .logistic import fit_penalised
        from .solution import averaged, unpenalised

        if self.penalty is None:
            return unpenalised(sample, self.fields)
        return averaged(sample, self.fields, fit_penalised(sample, self.fields, self.penalty, self._strength(sample)))

    def describe(self, sample: "Sample") -> str:
        return f"{self.penalty} penalty of {self._strength(sample):.3g}" if self.penalty else "unpenalised"


@dataclasses.dataclass
class Sparsitron(Method):
    """Klivans and Meka's multiplicative weights."""

    width: float | None = option(None, "the bound on a node's total coupling.")

    def __post_init__(self) -> None:
        self.width = None if self.width is None else check_number("width", self.width, 0, strict=True)

    def fit(self, sample: "Sample") -> "Solution":
        from .solution import averaged
        from .sparsitron import fit_sparsitron

        return averaged(sample, self.fields, fit_sparsitron(sample.all_spins, self.fields, self.width, self.seed))

    def describe(self, sample: "Sample") -> str:
        return f"width {self.width:g}" if self.width else "width chosen on held-out rows"


@dataclasses.dataclass
class Maxent(Method):
    """Maximum likelihood of the whole distribution, which matches the means and the edges' correlations."""

    penalised = True
    edges: str = option("all", "estimate every pair (all), or those that the lasso chooses (lasso).")
    rule: str | None = option(None, Lasso.options()["rule"].metadata["help"])
    gamma: float | None = option(None, Lasso.options()["gamma"].metadata["help"])

    def __post_init__(self) -> None:
        check_choice("choice of edges", self.edges, ("all", "lasso"))
        if self.edges == "all" and (self.rule, self.gamma) != (None, None):
            raise ValueError("rule and gamma choose the lasso's edges, so with 'maxent' they need edges='lasso'.")
        self._lasso()

    def _lasso(self) -> Method:
        return choose_method("lasso", self.fields, self.seed, {"rule": self.rule, "gamma": self.gamma})

    def fit(self, sample: "Sample") -> "Solution":
        import numpy as np

        from .matching.maxent import fit_maxent

        pairs = self._lasso().fit(sample).coupling != 0 if self.edges == "lasso" else ~np.eye(len(sample), dtype=bool)
        return fit_maxent(sample, self.fields, pairs, self.seed, self.progress)

    def remedy(self) -> str:
        if not self.fields:
            return super().remedy()
        return "edges='all' fits every pair." if self.edges == "lasso" else "The data have structure beyond pairs."

    def describe(self, sample: "Sample") -> str:
        from .matching.maxent import EXACT_PAIRS_LIMIT

        edges = "all pairs" if self.edges == "all" else f"edges by {self._lasso().describe(sample)}"
        return f"{edges}, {'exact' if len(sample) <= EXACT_PAIRS_LIMIT else 'sampled'}"
