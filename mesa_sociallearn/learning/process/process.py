"""Everything that defines a social-learning process, checked and in arrays, without Mesa."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ...core.types import Array, BoolArray, FloatArray, IntArray, Label, Saved, Sparse
from ...graphs.frozen import freeze
from ...graphs.graph import Graph
from ..rules import Rule
from ..schedules import Schedule
from ..trust import BoundedConfidence
from .assignment import Assignment, check_alike
from .data import DataForm, DataFunction
from .truth import Truth


@dataclasses.dataclass(frozen=True, eq=False)
class LearningProcess:
    """A social-learning process.

    Attributes:
        graphs: The graph in each phase of ``switching``, all with the same nodes in the same order.
        matrices: The combination matrix A of each graph, as a CSC array. A stubborn agent listens only to itself.
        hypotheses: Their labels.
        likelihood: What each agent updates with, forged or not, of shape (agents, hypotheses).
        truth: What generates observations, unless ``observations`` supplies them.
        observations: Recorded data (steps, agents), or the user's ``function(rng, step)``.
        rule: How agents update, share and pool.
        stubborn: Which agents keep their belief, whatever they see or hear.
        link_loss: The probability that a link is down at a step, when its listener keeps that weight.
        switching: The schedule of the graphs, if there are several.
        forged: Which agents update with a forged likelihood.
        evidence: Whether ``observations`` are log-likelihoods, which ``likelihood`` only passes on.
        honest: The likelihood without forgeries. A model saved with some by version 0.1.0 has lost it.
        trust: What decides in each step how far agents trust their sources, unless they have their own method.
        gossip: Whether each agent hears just one source in a step.
        activity: Each agent's probability of taking part in a step, unless all always do.
        delta: Each agent's share of forgetting, if the rule's differs between them.
    """

    graphs: tuple[Graph, ...]
    matrices: Sequence[Sparse]
    hypotheses: list[Label]
    likelihood: Assignment
    truth: Truth | None
    observations: FloatArray | DataFunction | None
    rule: Rule
    stubborn: BoolArray
    link_loss: float = 0.0
    switching: Schedule | None = None
    forged: BoolArray | None = None
    honest: Assignment | None = None
    evidence: bool = False
    trust: BoundedConfidence | None = None
    gossip: bool = False
    activity: FloatArray | None = None
    delta: FloatArray | None = None

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))
        assignments = (self.likelihood, *(self.truth.phases if self.truth else ()))
        check_alike(family for assignment in assignments for _, family in assignment.parts)

    def __setstate__(self, state: Saved) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})
        for matrix in self.matrices:
            freeze(matrix)

    @property
    def graph(self) -> Graph:
        """The graph, or the first of several."""
        return self.graphs[0]

    @property
    def matrix(self) -> Sparse:
        """The combination matrix A, or the first of several."""
        return self.matrices[0]

    @property
    def nodes(self) -> list[Label]:
        """The agents' labels."""
        return self.graph.nodes

    @property
    def weights_vary(self) -> bool:
        """Whether the weights that agents pool with differ from run to run."""
        return bool(self.link_loss or self.trust or self.gossip)

    @property
    def forgetting(self) -> FloatArray:
        """Where ``delta`` differs by agent, two rows: the weights of each agent's log-belief and of its evidence."""
        assert self.delta is not None
        return np.array(
            [1 - self.delta, np.broadcast_to(getattr(self.rule, "gain", None) or self.delta, len(self.delta))]
        )

    @property
    def data(self) -> DataForm:
        """What the agents' observations look like."""
        return DataForm.of(self.nodes, self.likelihood, self.hypotheses, self.evidence)

    def rewired(self, graph: Graph, matrices: Sequence[Sparse]) -> "LearningProcess":
        """Return this process on a graph with other links, without reading that graph's matrix."""
        process = object.__new__(LearningProcess)
        vars(process).update(vars(self), graphs=(graph,), matrices=matrices)
        return process

    def graph_phases(self, steps: IntArray) -> IntArray:
        """Return which of the graphs holds at each step."""
        return self.switching.phases(steps) if self.switching else np.zeros(len(steps), np.intp)


def label_array(labels: list[Label]) -> Array:
    """Return labels as a one-dimensional array, each of the type it had."""
    if set(map(type, labels)) == {int} and max(max(labels), -min(labels)) < 2**63:
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))
