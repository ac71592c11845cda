"""The three methods of fitting behind one call, which the bootstrap repeats."""

import dataclasses
import math

import numpy as np

from ....core.threads import one_blas_thread
from ....core.types import Array, BoolArray, FloatArray, Label
from .lasso import fit_lasso
from .logistic import fit_penalised, fit_unpenalised
from .sample import Sample, as_sample
from .solver import best_fields
from .sparsitron import fit_sparsitron


@dataclasses.dataclass(frozen=True)
class Settings:
    """The checked options of ``fit_ising``."""

    method: str
    fields: bool
    rule: str
    gamma: float
    refit: bool
    penalty: str | None
    strength: float
    width: float | None
    seed: int

    def __str__(self) -> str:
        if self.method == "lasso":
            detail = f"EBIC with γ = {self.gamma:g}, {self.rule.upper()} rule" + ", refitted" * self.refit
        elif self.method == "logistic":
            detail = f"{self.penalty} penalty of {self.strength:.3g}" if self.penalty else "unpenalised"
        else:
            detail = f"width {self.width:g}" if self.width else "width chosen on held-out rows"
        return f"{self.method} ({detail}{'' if self.fields else ', no fields'})"


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A fit as arrays.

    Attributes:
        sample: The data.
        nodewise: Row i is node i's regression, with its intercept on the diagonal.
        coupling: The symmetric couplings.
        field: The fields that go with them.
        free: Which coefficients were estimated, if the regressions are unpenalised.
        penalties: Each node's chosen λ, for the lasso.
    """

    sample: Sample
    nodewise: FloatArray
    coupling: FloatArray
    field: FloatArray
    free: BoolArray | None
    penalties: FloatArray | None


def default_strength(penalty: str | None, nodes: int, rows: int) -> float:
    """Return the size of the noise in a gradient for l1, and a standard normal prior on each coupling for l2."""
    return math.sqrt(math.log(nodes) / rows) if penalty == "l1" else 1 / rows


def _symmetric(nodewise: FloatArray, rule: str) -> FloatArray:
    coupling = (nodewise + nodewise.T) / 2
    if rule == "and":
        coupling[(nodewise == 0) | (nodewise.T == 0)] = 0.0
    np.fill_diagonal(coupling, 0.0)
    # Adding zero turns −0.0 into 0.0.
    return coupling + 0.0


@one_blas_thread()
def estimate(spins: Array, names: list[Label], settings: Settings) -> Estimate:
    """Fit spins shaped (nodes, rows), or raise ``NoEstimate``."""
    sample = as_sample(spins, names)
    free = penalties = None
    if settings.method == "sparsitron":
        nodewise = fit_sparsitron(spins, settings.fields, settings.width, settings.seed)
    elif settings.method == "lasso":
        nodewise, penalties = fit_lasso(sample, settings.fields, settings.gamma)
        free = _symmetric(nodewise, settings.rule) != 0 if settings.refit else None
    elif settings.penalty:
        nodewise = fit_penalised(sample, settings.fields, settings.penalty, settings.strength)
    else:
        free = np.ones((len(names), len(names)), dtype=bool)
    if free is not None:
        np.fill_diagonal(free, settings.fields)
        nodewise = fit_unpenalised(sample, free)
    coupling = _symmetric(nodewise, settings.rule if settings.method == "lasso" else "or")
    field = best_fields(sample, coupling) if settings.fields else np.zeros(len(names))
    return Estimate(sample, nodewise, coupling, field, free, penalties)
