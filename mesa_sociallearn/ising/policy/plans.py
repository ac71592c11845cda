"""Choosing the few nodes whose treatment, together, moves the most."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import counted as counted_noun
from ...core.errors import listing
from ...core.types import BoolArray, IntArray, Label, Progress
from .effects import exact_effects, joint_change, single_effects
from .treatment import Treatment

if TYPE_CHECKING:
    from ..distribution import IsingDistribution

#: Up to this many free nodes, every set is compared.
_ALL_SETS = 22
# A sampled search draws afresh this many times at most.
_ROUNDS = 10
# A gain this small, in nodes, is rounding.
_NOTHING = 1e-10


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SpinPlan:
    """The result of ``IsingDistribution.plan``.

    Attributes:
        actions: The nodes to treat, the most useful first. They are fewer than the budget if no more would help.
        before: The expected number of the audience at +1, with no treatment.
        after: The same under the plan.
        se: The standard error of ``after − before``, from draws that played no part in the choice; 0 if exact.
        optimal: Whether every set of candidates was compared.
        treatment: What is done to each node, in words.
    """

    actions: list[Label]
    before: float
    after: float
    se: float
    optimal: bool
    treatment: str
    _treated: "IsingDistribution"

    def apply(self) -> "IsingDistribution":
        """Return the distribution under the plan."""
        return self._treated

    def __repr__(self) -> str:
        error = f" (the change ± {self.se:.2g})" if self.se else ""
        return (
            f"<Plan: {counted_noun(len(self.actions), 'node')} {self.treatment} ({listing(self.actions) or 'none'}); "
            f"expected number at +1 from {self.before:,.2f} to {self.after:,.2f}{error}>"
        )


def best_plan(
    distribution: "IsingDistribution",
    budget: int,
    treatment: Treatment,
    counted: BoolArray,
    candidates: BoolArray,
    draws: int,
    generator: np.random.Generator,
    progress: Progress | None,
) -> SpinPlan:
    """Return the best set if the distribution is small, and otherwise a greedy one."""
    candidates = candidates & (distribution._clamps == 0)
    if not candidates.any():
        raise ValueError("Every candidate is clamped already, so there is none to treat.")
    direction = treatment.direction(np.flatnonzero(candidates))
    if optimal := not draws and len(distribution._free) <= _ALL_SETS:
        rows = _best_set(distribution, budget, treatment, counted, candidates, direction)
        alone = direction * exact_effects(distribution, treatment, counted).total
        rows = rows[np.argsort(-alone[rows], kind="stable")]
    else:
        rows = np.empty(0, np.intp)
        budget = min(budget, int(candidates.sum()))
        rounds = min(budget, _ROUNDS) if draws else budget
        for rounds_left in range(rounds, 0, -1):
            so_far = treatment.applied(distribution, rows)
            gains = direction * single_effects(so_far, treatment, counted, draws, generator).total * candidates
            best = np.argsort(-gains, kind="stable")[: -((len(rows) - budget) // rounds_left)]
            if not len(best := best[gains[best] > _NOTHING]):
                break
            rows, candidates[best] = np.append(rows, best), False
            if progress:
                progress(len(best))
    if progress:
        progress(budget - (0 if optimal else len(rows)))
    treated = treatment.applied(distribution, rows)
    before, change, se = joint_change(distribution, treated, counted, draws, generator)
    return SpinPlan(
        [distribution.nodes[row] for row in rows], before, before + change, se, optimal, str(treatment), treated
    )


def _best_set(
    distribution: "IsingDistribution",
    budget: int,
    treatment: Treatment,
    counted: BoolArray,
    candidates: BoolArray,
    direction: int,
) -> IntArray:
    """Return the smallest of the best sets.

    Treatment multiplies a state's weight by one factor for each treated node. So a pass over each node in turn takes
    the table of states to the table of sets, for the total weight and for the weight times the count alike.
    """
    from scipy.special import expit

    free = np.flatnonzero(distribution._clamps == 0)
    counts, sizes = np.zeros(1), np.zeros(1, np.int8)
    for row in free[::-1]:
        counts = np.append(counts, counts + counted[row])
        sizes = np.append(sizes, sizes + np.int8(1)) if candidates[row] else sizes
    chances = distribution._exact().probabilities
    table = np.array([chances, chances * counts]).reshape(2, -1)
    gains, done = treatment.odds_gain(distribution.temperature), 2
    for row in free:
        # The first row leaves the node alone, and the second treats it.
        factors = np.array([[1.0, 1.0], [expit(-gains[row]), expit(gains[row])]])[: 1 + int(candidates[row])]
        down, up = table.reshape(done, 2, -1).swapaxes(0, 1)
        table, done = np.stack([low * down + high * up for low, high in factors], axis=1), done * len(factors)
    weights, totals = table.reshape(2, -1)
    allowed = np.flatnonzero((sizes <= budget) & (weights > 0))
    best = allowed[np.argmax(direction * totals[allowed] / weights[allowed] - _NOTHING * sizes[allowed])]
    rows = np.flatnonzero(candidates)
    return rows.compress((best >> np.arange(len(rows))[::-1]) & 1)
