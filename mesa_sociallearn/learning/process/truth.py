"""What generates the observations: the one form that every way of giving ``truth`` is read into."""

import copy
import dataclasses
from collections.abc import Hashable

import numpy as np

from ...core.errors import look_up
from ...core.types import IntArray, Label
from ...graphs.frozen import freeze
from ...graphs.graph import Graph
from ...graphs.labels import Axis
from ..distribution import Distribution
from ..likelihoods import as_distribution, is_distribution
from ..schedules import MarkovChain, Schedule, transition_matrix
from .arguments import axis_of, entries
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

    def phase_at(self, tick: int, hypotheses: list[Label]) -> int:
        """Return the phase that this truth starts in, after so many steps; −1 for a chain that has no start."""
        if isinstance(self.changes, Schedule):
            return int(self.changes.phases(np.array([tick]))[0])
        if self.changes is None or self.changes.start is None:
            return 0 if self.changes is None else -1
        return look_up("hypothesis", self.changes.start, {label: place for place, label in enumerate(hypotheses)})

    def as_argument(self, nodes: list[Label], hypotheses: list[Label]) -> object:
        """Return a ``truth`` argument that gives this."""
        if isinstance(self.changes, MarkovChain):
            return self.changes
        values = []
        for phase, labels in zip(self.phases, self.labels.tolist(), strict=True):
            own = phase.by_node(nodes) if -1 in labels else {}
            values.append(
                freeze({node: own[node] if at < 0 else hypotheses[at] for node, at in zip(nodes, labels, strict=True)})
            )
        if self.changes is None:
            return values[0]
        return Schedule(dict(zip(self.changes.starts.tolist(), values, strict=True)), self.changes.period)

    def relabelled(self, likelihood: Assignment) -> "Truth":
        """Return this truth with each label standing for another likelihood under it."""
        phases = []
        for phase, labels in zip(self.phases, self.labels, strict=True):
            own = [Cohort(rows[labels[rows] < 0], family[labels[rows] < 0]) for rows, family in phase.parts]
            phases.append(Assignment.merge(own + _under_labels(likelihood, labels)))
        return Truth(tuple(phases), self.labels, self.changes)

    def take(self, rows: IntArray) -> "Truth":
        """Return the truth of these agents alone."""
        return Truth(tuple(phase.take(rows) for phase in self.phases), self.labels[:, rows], self.changes)

    def extended(self, new: "Truth") -> "Truth":
        """Return this truth followed by that of some newcomers."""
        old, added, count = self.changes, new.changes, len(self.phases)
        if isinstance(old, Schedule) and isinstance(added, Schedule):
            in_step = np.array_equal(old.starts, added.starts) and old.period == added.period
        elif isinstance(old, MarkovChain) and isinstance(added, MarkovChain):
            in_step = np.array_equal(old.transition, added.transition)
        else:
            in_step = added is None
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
        changes, values = copy.copy(truth), hypotheses
        vars(changes)["transition"] = freeze(transition_matrix(truth.transition, hypotheses))
    positions = {label: position for position, label in enumerate(hypotheses)}
    phases, labels = zip(*(_truth_phase(graph, value, likelihood, positions) for value in values), strict=True)
    return Truth(phases, freeze(np.array(labels)), changes)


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
            parts.append(Cohort(rows, _truth_distribution(value, axis_of(graph, rows))))
        else:
            labels[rows] = look_up("hypothesis", value, positions)
    return Assignment.merge(parts + _under_labels(likelihood, labels)), labels


def _under_labels(likelihood: Assignment, labels: IntArray) -> list[Cohort]:
    parts = []
    for rows, family in likelihood.parts:
        named = np.flatnonzero(labels[rows] >= 0)
        parts.append(Cohort(rows[named], family[named, labels[rows[named]]]))
    return parts


def _truth_distribution(value: object, nodes: Axis) -> Distribution:
    family, agents = as_distribution(value, "truth")._ordered("truth", nodes), len(nodes.labels)
    if not family.parameters:
        family = family.with_parameters([np.zeros(())])
    if family.shape not in ((), (1,), (agents,)):
        raise ValueError(
            f"The parameters of truth have shape {family.shape}; each must be one number, or one for each of the "
            f"{agents:,} agents."
        )
    return family.broadcast_to((agents,))
