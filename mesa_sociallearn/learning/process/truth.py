"""What generates the observations: the one form that every way of giving ``truth`` is read into."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ...core.errors import look_up
from ...core.types import IntArray, Label
from ...graphs.graph import Graph
from ..distribution import Distribution
from ..likelihoods import as_distribution, is_distribution
from ..schedules import MarkovChain, Schedule, check_transition_size
from .arguments import entries
from .assignment import Assignment, Cohort


@dataclasses.dataclass(frozen=True, eq=False)
class Truth:
    """What generates the observations, in each phase of the world.

    Attributes:
        phases: Each agent's true distribution, of shape (agents,), in each phase. A fixed truth has one phase.
        labels: (phases, agents): the position of the hypothesis that was named as the truth, or −1 for a distribution.
        changes: What moves the world between phases. A Markov chain has a phase for each hypothesis.
    """

    phases: tuple[Assignment, ...]
    labels: IntArray
    changes: Schedule | MarkovChain | None = None

    def take(self, rows: IntArray) -> "Truth":
        """Return the truth of these agents alone."""
        return Truth(tuple(phase.take(rows) for phase in self.phases), self.labels[:, rows], self.changes)

    def extended(self, new: "Truth") -> "Truth":
        """Return this truth followed by that of some newcomers."""
        old, added, count = self.changes, new.changes, len(self.phases)
        if isinstance(old, Schedule) and isinstance(added, Schedule):
            in_step = np.array_equal(old.starts, added.starts) and old.period == added.period
        else:
            in_step = added is None or added is old
        if not in_step:
            raise ValueError("A new agent's truth must be fixed, or change at the same steps as the model's.")
        phases = map(Assignment.extended, self.phases, new.phases * (count // len(new.phases)))
        labels = np.hstack([self.labels, np.broadcast_to(new.labels, (count, new.labels.shape[1]))])
        return Truth(tuple(phases), labels, old)


def read_truth(graph: Graph, truth: object, likelihood: Assignment, hypotheses: list[Label]) -> Truth:
    """Return what generates the observations. A label stands for the agent's own likelihood under it."""
    changes = truth if isinstance(truth, Schedule | MarkovChain) else None
    values = truth.values if isinstance(truth, Schedule) else [truth]
    if isinstance(truth, MarkovChain):
        check_transition_size(truth.transition, len(hypotheses))
        values = hypotheses
    positions = {label: position for position, label in enumerate(hypotheses)}
    phases, labels = zip(*(_truth_phase(graph, value, likelihood, positions) for value in values), strict=True)
    return Truth(phases, np.array(labels), changes)


def _truth_phase(
    graph: Graph, truth: object, likelihood: Assignment, positions: dict[Label, int]
) -> tuple[Assignment, IntArray]:
    def is_single(value: object) -> bool:
        is_label = isinstance(value, Hashable) and (not isinstance(value, tuple) or value in positions)
        return (is_label and not isinstance(value, range)) or not hasattr(value, "__len__")

    labels, parts = np.full(len(graph), -1), []
    if isinstance(truth, np.ndarray | list) and np.ndim(truth) == 1 and len(truth) == len(graph):
        # A million labels are looked up at once; whatever is not a label goes the long way.
        found = [positions.get(value, -1) for value in (truth.tolist() if isinstance(truth, np.ndarray) else truth)]
        labels = np.array(found)
    for rows, value in entries(graph, "truth", truth, is_single) if (labels < 0).any() else ():
        if is_distribution(value):
            parts.append(Cohort(rows, _truth_distribution(value, len(rows))))
        else:
            labels[rows] = look_up("hypothesis", value, positions)
    for rows, family in likelihood.parts:
        named = np.flatnonzero(labels[rows] >= 0)
        parts.append(Cohort(rows[named], family[named, labels[rows[named]]]))
    return Assignment.merge(parts), labels


def _truth_distribution(value: object, agents: int) -> Distribution:
    family = as_distribution(value, "truth")
    if not family.parameters:
        family = family.with_parameters([np.zeros(())])
    if family.shape not in ((), (1,), (agents,)):
        raise ValueError(
            f"The parameters of truth have shape {family.shape}; each must be one number, or one for each of the "
            f"{agents:,} agents."
        )
    return family.broadcast_to((agents,))
